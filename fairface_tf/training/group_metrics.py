"""A Keras callback that adds validation accuracy by group to each epoch's logs."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import pandas as pd

from fairface_tf.debiasing.arrays import one_per_face
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.inputs import check_same_index, group_columns
from fairface_tf.runtime.batches import safe_batch_size


class GroupMetrics(keras.callbacks.Callback):
    """Logs `val_accuracy/<column>=<value>`, `val_worst_group` and `val_worst_cell`.

    List it before the callbacks that read the logs, such as TensorBoard or EarlyStopping.
    `report` is the latest epoch's FairnessReport. The worst cell is the class with the lowest
    recall in any group. A figure with too few faces to judge by is logged as NaN.

    Args:
        images: held-out inputs, as `model.predict` takes them. The model gives a score per class,
            one sigmoid probability, or a dict with `probabilities`.
        labels: class numbers, or rows of class shares.
        groups: a dict or DataFrame of group columns.
        identities: who is in each face, if people or photos repeat.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        groups: Mapping[str, Any] | pd.DataFrame,
        batch_size: int = 128,
        identities: Any = None,
    ) -> None:
        super().__init__()
        self.images, self.groups, self.batch_size = images, groups, batch_size
        self.labels, self.identities = one_per_face(labels).astype(int), identities
        check_same_index({"labels": labels, **group_columns(groups, len(self.labels))})
        # Finds columns of the wrong length now, not after an epoch of training.
        self._report(self.labels, max(2, self.labels.max() + 1))
        self.report: FairnessReport | None = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        size = safe_batch_size(len(self.labels), self.batch_size)
        scores = self.model.predict(self.images, batch_size=size, verbose=0)
        scores = scores["probabilities"] if isinstance(scores, dict) else scores
        scores = np.asarray(scores, float).reshape(len(scores), -1)
        if scores.shape[1] == 1:
            if scores.min() < 0 or scores.max() > 1:
                raise InputError("GroupMetrics needs a single output to be a probability.")
            scores = np.hstack([1 - scores, scores])
        self.report = self._report(scores.argmax(axis=1), scores.shape[1])
        result = self.report.to_dict()
        for entry in result["groups"]:
            name = ",".join(f"{column}={value}" for column, value in entry["group"].items())
            logs[f"val_accuracy/{name}"] = entry["accuracy"]
        for name, rate in (("worst_group", "accuracy"), ("worst_cell", "recall")):
            logs[f"val_{name}"] = result[name][rate] if result[name] else np.nan

    def _report(self, predictions: np.ndarray, classes: int) -> FairnessReport:
        about = {"groups": self.groups, "identities": self.identities}
        return FairnessReport(self.labels, predictions, classes=range(classes), **about)
