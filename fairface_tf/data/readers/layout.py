"""Tells which level of a tree of folders is the class, and which the split, person or group."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.listing import split_name
from fairface_tf.errors import InputError
from fairface_tf.tabular.labels import natural_order, positive_class, smile_class
from fairface_tf.tabular.negation import words
from fairface_tf.tabular.roles import holds_race_or_gender, names_person

_EXPRESSION = re.compile(
    r"neutral|happy|happiness|joy|sad|sadness|angry|anger|disgust(ed)?|fear(ful)?|afraid"
    r"|surprised?|contempt"
)
# Names that say where photos are kept, not what they show.
_STORAGE = re.compile(
    r"(batch|shard|chunk|folder|dir|subset|image|img|file|thumb|thumbnail|data|dataset|archive"
    r"|download|upload|export|backup|dcim|output|result|duplicate)(e?s)?"
    r"|photos|pictures|misc|unsorted|trash|tmp|temp|todo"
)
# These may also be a class, as `original` is beside `fake`.
_PERHAPS_STORAGE = re.compile(
    r"(part|set|fold|session|day|camera|cam|video|clip|take|photo|picture|pic|frame|crop|original"
    r"|new|copy|raw|cropped|aligned|of|all|my|v)s?"
)
_FEWEST_PEOPLE = 3  # With fewer there is none each for training, validation and test.


def evident_classes(names: Collection[str]) -> bool:
    """Whether folders are named as only classes are: `mask` and `no_mask`, or expressions."""
    known = sum(bool(_EXPRESSION.fullmatch(n.casefold()) or smile_class(n)) for n in names)
    return bool(positive_class(list(names))) or (known >= 2 and 2 * known > len(names))


def read_layout(root: Path, parents: Sequence[tuple[str, ...]]) -> tuple[pd.DataFrame, list[str]]:
    """For each distinct path of folders: `split`, `label`, `identity` and any `folder` group.

    Also gives notes on what was taken for what. Raises if the classes cannot be told.
    """
    splits, levels = _levels(parents)
    table = pd.DataFrame({"split": splits, "label": "", "identity": ""}, dtype=str)
    if not levels:
        return table, []
    label = _class_level(root, levels)
    table["label"], notes = levels[label], []
    for depth, level in enumerate(levels):
        names = _names(level[table["label"] != ""])
        if depth == label or len(names) < 2 or _is_storage(names, depth):
            continue
        if holds_race_or_gender(names) or not (_is_people(names) or len(names) >= _FEWEST_PEOPLE):
            table[f"folder_{depth + 1}" if "folder" in table else "folder"] = level
            notes.append(f"The folders {_some(names)} are taken as groups.")
        elif not table["identity"].any():
            table["identity"] = level
            notes.append(
                f"The folders {_some(names)} are taken as people: each stays on one side of a "
                "split. If they are not, list the photos in a table."
            )
    return table, notes


def _levels(parents: Sequence[tuple[str, ...]]) -> tuple[list[str], list[pd.Series]]:
    """Each path's split, and the other levels of folders that tell any photos apart."""
    paths = [[name for n, name in enumerate(path) if name not in path[:n]] for path in parents]
    splits, levels = [""] * len(paths), list[pd.Series]()
    while any(paths):
        names = {path[0] for path in paths if path}
        parts = {name for name in names if split_name(name)}
        # Beside other names, `val` and `dev` may be people.
        people = levels or (parts <= {"val", "dev"} and all(len(path) != 1 for path in paths))
        if parts and (parts == names or not people):
            for n, path in enumerate(paths):
                if path and path[0] in parts:
                    splits[n] = path.pop(0)
                elif "train" in map(split_name, parts):  # Such as `unlabelled` beside the splits.
                    path.clear()
            continue
        level = pd.Series([path.pop(0) if path else "" for path in paths], dtype=str)
        if len(names) > 1 or not (levels or any(paths)):
            levels.append(level)
    return splits, levels


def _class_level(root: Path, levels: list[pd.Series]) -> int:
    names = [_names(level) for level in levels]
    evident = [depth for depth, each in enumerate(names) if evident_classes(each)]
    possible = [
        depth
        for depth, each in enumerate(names)
        if not (_is_storage(each, depth) or _is_people(each))
    ]
    # Men and women divided by something else are groups, since no model may learn them.
    possible = [depth for depth in possible if not holds_race_or_gender(names[depth])] or possible
    choices = [depth for depth in possible if depth in evident] or possible
    if not choices:
        odd = [name for name in names[0] if _is_storage([name], 0)] or names[0]
        raise InputError(
            f"{root} has folders that do not look like classes: {_some(odd)}. Keep a folder per "
            "class there and nothing else, or name a table of labels as the source."
        )
    upper = levels[choices[0]]
    for depth in choices[1:]:
        inner = levels[depth] != ""
        # Subfolders that one parent alone has belong to it, as a class's people do.
        shared = (upper[inner].groupby(levels[depth][inner]).nunique() > 1).mean() > 0.5
        wrapped = upper[inner].nunique() == 1 and inner[upper == upper[inner].iloc[0]].all()
        if shared or wrapped or len(evident) > 1:
            raise InputError(
                f"In {root} the classes could be {_some(names[choices[0]])} or "
                f"{_some(names[depth])}. Name the folder that holds one folder per class, or a "
                "table of labels, as the source."
            )
    return choices[0]


def _is_storage(names: list[str], depth: int) -> bool:
    """Whether any of a level's folders plainly only stores photos, or all of them may."""
    perhaps = 0
    for name in names:
        # Dates, and numbered takes below a person. `0` and `1` are classes.
        if re.match(r"(19|20)\d\d[-_.]?\d\d", name) or (depth and re.fullmatch(r"0\d+", name)):
            return True
        text = [word for word in words(name) if not word.isdigit()]
        rest = [word for word in text if not _PERHAPS_STORAGE.fullmatch(word)]
        if rest and all(map(_STORAGE.fullmatch, rest)):
            return True
        perhaps += bool(text) and not rest
    return perhaps == len(names)


def _is_people(names: list[str]) -> bool:
    """`p1`, `S005`, `subject_12`."""
    numbered = [re.fullmatch(r"(\D+?)[ _-]?\d+", name) for name in names]
    return all(
        m and (m[1].lower() in ("p", "s", "n", "id") or names_person(m[1])) for m in numbered
    )


def _names(level: pd.Series) -> list[str]:
    return natural_order(set(level) - {""})


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:3])) + (", ..." if len(names) > 3 else "")
