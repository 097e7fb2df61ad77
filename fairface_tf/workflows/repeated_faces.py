"""Finds which rows of a table of predictions are the same person or the same photo."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.tabular.labels import read_flags, read_identities
from fairface_tf.tabular.roles import names_person, names_photo

NOBODY = "none"
# Columns that tell one face from another within a file.
_WITHIN_A_FILE = re.compile(
    r"(face_?)?(b?box|rect).*|(face|frame)(_?(id|idx|index|no|num|number))?|time(stamp)?"
    r"|(face_)?([xy]_?([012]|min|max)?|left|top|right|bottom)"
)


def find_units(
    rows: pd.DataFrame, identity: str | None, groups: Sequence[str]
) -> tuple[np.ndarray | None, list[str]]:
    """A number per row, shared by a person and all repeats of their photos; and notes that say so.

    `rows` holds every column but the labels, predictions and scores. `identity` is the person
    column, or NOBODY; without it, one that is evident from its name is used. -1 is no one known.
    """
    notes, links = [], []
    if identity is None and (evident := _evident_person(rows, groups)):
        links.append(evident[1])
        notes.append(
            f"The column {evident[0]} was taken to say who is in each face, so one person's faces "
            f"count together. If it does not, pass --identity {NOBODY}."
        )
    elif identity in rows:
        links.append(read_identities(rows[identity]))
    files = [name for name in rows if _names_file(name)]
    if files:
        parts = [name for name in rows if _WITHIN_A_FILE.fullmatch(name)]
        photos = rows.groupby([*files, *parts], sort=False).ngroup().to_numpy()
        photos = np.where((rows[files] == "").all(axis=1), -1, photos)
        if repeats := _repeats(photos):
            links.append(photos)
            notes.append(
                f"Rows that repeat a photo in {' and '.join(files)} count as one piece of "
                f"evidence with it: {repeats:,}."
            )
    return join_units(*links) if len(links) == 2 else next(iter(links), None), notes


def _evident_person(rows: pd.DataFrame, groups: Sequence[str]) -> tuple[str, np.ndarray] | None:
    """The name of the column that says who is in each face, and a number per person."""
    found = {
        name: people
        for name in rows
        if names_person(name)
        and _repeats(people := read_identities(rows[name]))
        and not (people.max() < 2 and read_flags(filter(None, rows[name].unique())))
    }
    if not found:
        return None
    name, first = next(iter(found.items()))
    # A name beside its number is one column. As a group, `client` may as well be a company.
    if all(np.array_equal(first, each) for each in found.values()) and not set(found) & set(groups):
        return name, first
    raise InputError(
        f"Does {' or '.join(found)} say who is in each face? One person's faces are not separate "
        f"evidence. Pass --identity {name} if so, and --identity {NOBODY} if not."
    )


def _names_file(name: str) -> bool:
    return names_photo(re.sub("_?(id|url|uri|hash)$", "", name)) and not _WITHIN_A_FILE.fullmatch(
        name
    )


def _repeats(codes: np.ndarray) -> int:
    counts = np.bincount(codes[codes >= 0])
    return int(counts.sum() - np.count_nonzero(counts))


def join_units(people: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """One number for rows that share either code. A code of -1 is shared with none."""
    from fairface_tf.data.copies import linked

    # Rows, people and photos are all items, and each row is paired with its person and its photo.
    rows = np.arange(len(people))
    pairs = [
        np.column_stack([rows, codes + n * len(rows)])[codes >= 0]
        for n, codes in enumerate([people, photos], 1)
    ]
    return linked(3 * len(rows), np.concatenate(pairs))[rows]
