"""A data set that is ready to train on: its table joined to its store."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairface_tf.cache import digest
from fairface_tf.data.alignment import MISSES, CropSettings
from fairface_tf.data.copies import linked
from fairface_tf.data.readers.listing import Listing
from fairface_tf.data.store import Store, open_store
from fairface_tf.data.table import Table
from fairface_tf.errors import InputError


@dataclass
class Faces:
    """Every array has an entry for every listed row; `usable` says which rows count."""

    rows: pd.DataFrame  # file, label, split, identity, reason, found
    groups: pd.DataFrame
    classes: list[str]
    shares: np.ndarray | None
    store: Store
    crop: CropSettings  # what to do to a new image so that it looks like these
    credit: str
    demographic: list[str]

    @cached_property
    def usable(self) -> np.ndarray:
        return np.flatnonzero(self.rows["reason"] == "")

    @cached_property
    def labels(self) -> np.ndarray:
        """Positions in `classes`; -1 without a label."""
        return pd.Index(self.classes).get_indexer(self.rows["label"])

    @cached_property
    def clusters(self) -> np.ndarray:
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
        return digest(self.store.key, self.rows.to_csv(), self.groups.to_csv(), self.shares)

    def rejected(self) -> pd.DataFrame:
        return self.rows.loc[self.rows["reason"] != "", ["file", "reason"]]

    def losses(self) -> pd.DataFrame:
        """Rejected rows and detector misses, overall, by label and by group."""
        flags = pd.DataFrame(
            {
                "listed": 1,
                "rejected": self.rows["reason"] != "",
                "no face found": self.rows["found"].isin(MISSES) & (self.rows["reason"] == ""),
            }
        )
        keys = {"all": pd.Series("faces", flags.index), "label": self.rows["label"], **self.groups}
        counts = {
            column: flags.groupby(values.replace("", "(missing)")).sum()
            for column, values in keys.items()
        }
        return pd.concat(counts, names=["column", "value"]).reset_index()


def load_faces(listing: Listing, table: Table, settings: CropSettings) -> Faces:
    store = open_store(listing, table, settings)
    rows = table.rows.copy()
    rows["reason"] = rows["reason"].where(rows["reason"] != "", store.problems)
    # A prepared store remembers how its crops were first found.
    rows["found"] = listing.rows["found"].to_numpy() if listing.from_photos else store.found
    crop = CropSettings(settings.size, settings.grey, settings.aligned and not listing.from_photos)
    demographic = list(listing.demographic)
    return Faces(
        rows, table.groups, table.classes, table.shares, store, crop, listing.credit, demographic
    )


def require_usable(faces: Faces) -> None:
    if not len(faces.usable):
        first = faces.rows.iloc[0]
        reasons = ", ".join(f"{n} {why}" for why, n in faces.rows["reason"].value_counts().items())
        raise InputError(f"No face is usable: {reasons}. The first is '{first['file']}'.")
