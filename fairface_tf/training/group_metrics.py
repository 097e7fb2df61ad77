"""A Keras callback that adds validation accuracy by group to each epoch's logs."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import pandas as pd

from fairface_tf.debiasing.arrays import one_per_face
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport


class GroupMetrics(keras.callbacks.Callback):
    """Logs `val_accuracy/<column>=<value>`, `val_worst_group` and `val_worst_cell`.

    List it before the callbacks that read the logs, such as TensorBoard or EarlyStopping.
    `report` is the latest epoch's FairnessReport. A rate with too few faces is logged as NaN.

    Args:
        images: held-out inputs, as `model.predict` takes them. The model gives a score per class,
            one sigmoid probability, or a dict with `probabilities`.
        labels: class numbers, or rows of class shares.
        groups: a dict or DataFrame of group columns.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        groups: Mapping[str, Any] | pd.DataFrame,
        batch_size: int = 128,
    ) -> None:
        super().__init__()
        self.images, self.groups, self.batch_size = images, groups, batch_size
        self.labels = one_per_face(labels).astype(int)
        # Finds columns of the wrong length now, not after an epoch of training.
        FairnessReport(
            self.labels, self.labels, groups=groups, classes=range(max(2, self.labels.max() + 1))
        )
        self.report: FairnessReport | None = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        scores = self.model.predict(self.images, batch_size=self.batch_size, verbose=0)
        scores = scores["probabilities"] if isinstance(scores, dict) else scores
        scores = np.asarray(scores, float).reshape(len(scores), -1)
        if scores.shape[1] == 1:
            if scores.min() < 0 or scores.max() > 1:
                raise InputError("GroupMetrics needs a single output to be a probability.")
            scores = np.hstack([1 - scores, scores])
        self.report = FairnessReport(
            self.labels, scores.argmax(axis=1), groups=self.groups, classes=range(scores.shape[1])
        )
        result = self.report.to_dict()
        for entry in result["groups"]:
            name = ",".join(f"{column}={value}" for column, value in entry["group"].items())
            logs[f"val_accuracy/{name}"] = entry["accuracy"]
        for name, rate in (("worst_group", "accuracy"), ("worst_cell", "recall")):
            logs[f"val_{name}"] = result[name][rate] if result[name] else np.nan
