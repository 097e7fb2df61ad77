"""A data set that is ready to train on: its table joined to its store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.copies import linked
from fairface_tf.data.label import Label
from fairface_tf.data.readers.listing import Listing
from fairface_tf.data.store import Image, Store, open_store
from fairface_tf.data.table import MOST_STRAY_ROWS, Table
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import MISSES, CropSettings
from fairface_tf.faces.images import file_problem
from fairface_tf.storage.cache import digest
from fairface_tf.tabular.labels import order_classes, positive_class


@dataclass
class Faces:
    """Row numbers here are the indices used everywhere; `usable` says which rows count."""

    rows: pd.DataFrame  # file, label, split, identity, reason, found
    groups: pd.DataFrame
    classes: list[str]
    shares: np.ndarray | None
    store: Store
    crop: CropSettings  # what to do to a new image so that it looks like these
    credit: str
    demographic: list[str]
    rejected: pd.DataFrame  # file and reason, for every listed row that is not usable
    losses: pd.DataFrame  # rejected rows and detector misses: overall, by label and by group
    framing: Mapping[str, Any] | None  # see Listing
    # The group columns that training balances on unless told otherwise: those that the user named,
    # a known set's own, or else the ones that are plainly about people.
    balanced_groups: list[str]
    votes: pd.DataFrame | None  # a count per class, if voters gave the label
    undecided: np.ndarray  # True where the votes gave no majority: never scored or validated on
    notes: list[str]  # what the user should know about how the source was read
    label_name: str
    # Every label, if there is more than one. `classes` and `labels` are then the first's.
    several: list[Label]
    # `store` with further photos after its own, which have no label.
    wider: Store | None = None

    @cached_property
    def usable(self) -> np.ndarray:
        return np.flatnonzero(self.rows["reason"] == "")

    @cached_property
    def labels(self) -> np.ndarray:
        """Positions in `classes`; -1 without a label."""
        return pd.Index(self.classes).get_indexer(self.rows["label"])

    @cached_property
    def each_label(self) -> list[Label]:
        return self.several or [Label(self.label_name, self.classes, self.labels)]

    def targets(self, label: Label) -> np.ndarray:
        """What a model should say, (faces, classes): vote shares if asked for, else one-hot."""
        return label.one_hot() if self.shares is None else self.shares

    @cached_property
    def strata(self) -> np.ndarray:
        """What a split spreads evenly: a face's class or, of several, its rarest."""
        strata, rarity, first = self.labels, np.full(len(self.rows), np.inf), 0
        for label in self.several:
            sizes = np.append(label.one_hot()[self.usable].sum(axis=0), np.inf)[label.codes]
            strata = np.where(sizes < rarity, first + label.codes, strata)
            rarity, first = np.minimum(rarity, sizes), first + len(label.classes)
        return strata

    @cached_property
    def units(self) -> np.ndarray:
        """A number shared by rows that must stay on one side of a split: one person or image."""
        links = []
        for keys in (self.rows["identity"].replace("", None), pd.Series(self.store.copies)):
            members = keys.iloc[self.usable].dropna()
            rows = members.index.to_series()
            links.append(np.stack([rows, rows.groupby(members).transform("first")], axis=1))
        return linked(len(self.rows), np.concatenate(links).astype(int))

    @cached_property
    def key(self) -> str:
        """Changes with any image, label, group or split."""
        labels = [part for each in self.several for part in (each.name, each.classes, each.codes)]
        tables = self.rows.to_csv(), self.groups.to_csv()
        return digest((self.wider or self.store).key, *tables, self.shares, *labels)


def load_faces(listing: Listing, table: Table, settings: CropSettings) -> Faces:
    listed = table.rows.assign(found="")
    sources: list[Image]
    if listing.pixels is None:
        paths = [listing.root / file for file in listed["file"]]
        sources, problems = list(paths), np.array([file_problem(path) for path in paths], object)
    else:
        sources, problems = list(listing.pixels), np.full(len(listed), "", object)
    # Absent files get no place in the store: many users hold a small part of a large set.
    kept = np.flatnonzero(problems == "")
    store = open_store([sources[row] for row in kept], table.boxes[kept], settings)
    problems[kept] = store.problems
    listed["reason"] = listed["reason"].where(listed["reason"] != "", problems)
    # A prepared store remembers how its crops were first found.
    listed.loc[kept, "found"] = (
        listing.rows["found"].to_numpy() if listing.from_photos else store.found
    )
    classes, notes = table.classes, list(table.notes)
    if table.shares is None and not table.several and (stray := _stray_labels(listed)):
        classes = [name for name in classes if name not in stray]
        classes = order_classes(classes) if positive_class(classes) else classes
        notes.append(f"No usable face has the label {', '.join(stray[:10])}, so it is no class.")
    return Faces(
        listed.iloc[kept].reset_index(drop=True),
        table.groups.iloc[kept].reset_index(drop=True),
        classes,
        None if table.shares is None else table.shares[kept],
        store,
        replace(settings, aligned=settings.aligned and not listing.from_photos),
        listing.credit,
        list(listing.demographic),
        listed.loc[listed["reason"] != "", ["file", "reason"]],
        _losses(listed, table),
        listing.framing,
        table.balanced_groups,
        None if table.votes is None else table.votes.iloc[kept].reset_index(drop=True),
        table.undecided[kept],
        notes,
        table.label_name,
        [label.take(kept) for label in table.several],
    )


def _stray_labels(listed: pd.DataFrame) -> list[str]:
    """Rare labels that only unusable rows have: they can be neither learnt nor scored."""
    usable = (listed["reason"] == "").groupby(listed["label"]).agg(["any", "size"])
    usable = usable.drop("", errors="ignore")
    stray = usable.index[~usable["any"] & (usable["size"] <= MOST_STRAY_ROWS)]
    return list(stray) if usable["any"].sum() >= 2 else []


def _losses(listed: pd.DataFrame, table: Table) -> pd.DataFrame:
    rejected = listed["reason"] != ""
    missed = listed["found"].isin(MISSES) & ~rejected
    flags = pd.DataFrame({"listed": 1, "rejected": rejected, "no face found": missed})
    labels = {each.name: pd.Series(each.names()) for each in table.several}
    keys = {"all": pd.Series("faces", flags.index)} | (labels or {"label": listed["label"]})
    keys |= dict(table.groups.items())
    counts = {
        column: flags.groupby(values.replace("", "(missing)")).sum()
        for column, values in keys.items()
    }
    return pd.concat(counts, names=["column", "value"]).reset_index()


def require_usable(faces: Faces) -> None:
    if not len(faces.usable):
        counts = faces.rejected["reason"].value_counts()
        reasons = ", ".join(f"{reason} ({count})" for reason, count in counts.items())
        first = faces.rejected["file"].iloc[0]
        raise InputError(f"No face is usable: {reasons}. The first is '{first}'.")
