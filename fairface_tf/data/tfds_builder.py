"""Loads a prepared store through TensorFlow Datasets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from fairface_tf.data.readers import prepared
from fairface_tf.errors import InputError
from fairface_tf.storage.cache import digest
from fairface_tf.tabular.tables import column_key


class FairfaceTfStore(tfds.core.GeneratorBasedBuilder):
    """Features are `image`, `label`, `file`, `identity` and the store's group columns.

        builder = FairfaceTfStore("faces")
        builder.download_and_prepare()
        train = builder.as_dataset("train")

    A store without splits is all `train`.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, store: str | Path, data_dir: str | Path | None = None) -> None:
        listing = prepared.read(Path(store))
        if listing is None or listing.pixels is None:
            raise InputError(f"{store} is not a prepared store: it has no {prepared.MANIFEST}.")
        self._listing, self._crops = listing, listing.pixels
        self._texts = ["file", "identity", *map(column_key, listing.groups or ())]
        # Named for its contents, so that a store prepared again is never mistaken for the old one.
        name = digest(listing.rows.to_csv(), *self._crops)
        super().__init__(data_dir=data_dir, config=tfds.core.BuilderConfig(name=name))

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Image(shape=np.shape(self._crops[0])),
            "label": tfds.features.ClassLabel(names=list(self._listing.class_order)),
            **{name: tfds.features.Text() for name in self._texts},
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self._listing.credit,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        splits = self._listing.rows["split"].replace("", "train").to_numpy()
        labelled = (self._listing.rows["label"] != "").to_numpy()  # Votes may have no majority.
        return {
            name: self._generate_examples(np.flatnonzero(labelled & (splits == name)))
            for name in set(splits[labelled])
        }

    def _generate_examples(self, rows: np.ndarray) -> Iterator[tuple[int, dict[str, Any]]]:
        records = self._listing.rows[["label", *self._texts]].iloc[rows].to_dict("records")
        for row, record in zip(rows.tolist(), records, strict=True):
            yield row, {"image": np.asarray(self._crops[row]), **record}
