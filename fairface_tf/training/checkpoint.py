"""The state of a training run between epochs: what resuming and early stopping need."""

import json
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fairface_tf.errors import DivergedError
from fairface_tf.models.precision import leaves
from fairface_tf.runtime.devices import is_chief
from fairface_tf.storage.files import atomic

CHECKPOINT = "checkpoint.npz"


class Checkpoint(keras.callbacks.Callback):
    """Keeps the history, stops early or on a non-finite loss, and saves after each good epoch.

    Saved are the layers that train, the optimiser and the random states, as plain arrays, so a run
    that resumes on a CPU ends with the weights of an unbroken one.
    """

    def __init__(self, model: keras.Model, path: Path | None, patience: int | None) -> None:
        super().__init__()
        self.path, self.patience = path, patience
        self.history: dict[str, list[float]] = {}
        self.best: list[np.ndarray] = []
        model.optimizer.build(model.trainable_variables)
        frozen = {id(w) for layer in leaves(model) if not layer.trainable for w in layer.weights}
        self.changing = [each for each in model.weights if id(each) not in frozen]
        self.variables = [each for each in model.variables if id(each) not in frozen]
        self.variables += model.optimizer.variables
        if path and path.is_file():
            with np.load(path) as saved:
                self.history = json.loads(str(saved["history"]))
                arrays = [saved[f"arr_{n}"] for n in range(len(saved) - 1)]
            for variable, value in zip(self.variables, arrays, strict=False):
                variable.assign(value)
            self.best = arrays[len(self.variables) :]

    @property
    def epochs_done(self) -> int:
        return len(self.history.get("loss", []))

    @property
    def epochs_since_best(self) -> int:
        return self.epochs_done - 1 - int(np.argmin(self.history["val_loss"]))

    @property
    def out_of_patience(self) -> bool:
        return bool(self.patience and self.history and self.epochs_since_best >= self.patience)

    def restore_best(self) -> None:
        for weight, value in zip(self.changing, self.best, strict=False):
            weight.assign(value)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._require_finite(logs["loss"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # The last step's loss is from before its update, so look at the weights too.
        weights = [keras.ops.convert_to_numpy(each) for each in self.changing]
        self._require_finite(logs.get("val_loss", 0) + sum(float(each.sum()) for each in weights))
        for name, value in logs.items():
            self.history.setdefault(name, []).append(float(value))
        if self.patience and not self.epochs_since_best:
            self.best = weights
        if self.path and is_chief():
            arrays = [*map(keras.ops.convert_to_numpy, self.variables), *self.best]
            with atomic(self.path) as scratch:
                np.savez(scratch, *arrays, history=json.dumps(self.history))
        self.model.stop_training = self.out_of_patience

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            kept = self.path and self.history
            where = f" The last good epoch is kept in {self.path}." if kept else ""
            raise DivergedError(f"The loss is not finite in epoch {self.epochs_done + 1}.{where}")
