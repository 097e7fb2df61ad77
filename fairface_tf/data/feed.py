"""The one input pipeline: gathers, augments and batches whatever epoch plan it is handed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fairface_tf.data.augment import HIDING_DRAWS, Hiding, apply_changes, draw_changes
from fairface_tf.runtime.batches import at_least_two

Plan = Callable[[np.random.Generator], np.ndarray]


class Joined:
    """Two arrays indexed as one, without copying the first (which may be a large mapped file)."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        self.first, self.second = first, second

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        later = rows >= len(self.first)
        gathered = self.first[np.where(later, 0, rows)]
        gathered[later] = self.second[rows[later] - len(self.first)]
        return gathered


@dataclass
class Computed:
    """Stands for an array whose rows are made on demand."""

    rows_of: Callable[[np.ndarray], np.ndarray]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.rows_of(rows)


def gather(arrays: Any, rows: np.ndarray) -> Any:
    """The given rows of every array in a tuple or dict of arrays."""
    return keras.tree.map_structure(lambda array: np.asarray(array[rows]), arrays)


class Feed(keras.callbacks.Callback):
    """Batches for `model.fit(feed.dataset(), callbacks=[feed])`.

    As a callback it draws a plan before each epoch. All randomness comes from the seed and the
    epoch's number, so a resumed run sees what an unbroken one would. Every batch is full (the last
    wraps round), which gives compiled steps one shape.
    """

    def __init__(
        self,
        arrays: Sequence[Any],
        plan: Plan,
        batch_size: int,
        *,
        seed: int = 0,
        augmentation: np.ndarray | float = 0.0,
        mirror: bool = True,
        hiding: Hiding | None = None,
    ) -> None:
        """`arrays` are inputs, targets and perhaps sample weights; `plan` gives rows of them.

        `augmentation` is its strength, for all rows or for each. It applies to images (4-D uint8),
        and mirrors half of them unless `mirror` is False. `hiding` comes on top of it.
        """
        super().__init__()
        self.arrays, self.plan, self.seed = tuple(arrays), plan, seed
        self.augmentation, self.mirror = np.asarray(augmentation), mirror
        self.hiding = hiding or Hiding()
        rows = plan(np.random.default_rng(seed))
        self.batch_size = min(batch_size, len(rows))
        self.steps = -(-len(rows) // self.batch_size)
        self._set_epoch(0, rows)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._set_epoch(epoch, self.plan(np.random.default_rng([self.seed, epoch])))

    def _set_epoch(self, epoch: int, rows: np.ndarray) -> None:
        self.epoch, self.rows = epoch, np.resize(rows, (self.steps, self.batch_size))

    def batch(self, step: int, part: int = 0, parts: int = 1) -> tuple[Any, ...]:
        """A step's batch, or one of its equal `parts`."""
        rows, size = self.rows[step], self.batch_size // parts
        own = slice(part * size, (part + 1) * size)
        inputs, *rest = gather(self.arrays, rows[own])
        strength = self.augmentation[rows] if self.augmentation.ndim else self.augmentation
        rng = np.random.default_rng([self.seed, self.epoch, 1 + step])

        def varied(array: np.ndarray) -> np.ndarray:
            if array.ndim == 4 and array.dtype == np.uint8 and np.any(strength):
                changes = draw_changes(len(rows), rng, strength, self.mirror)[own]
                draws = rng.random((len(rows), HIDING_DRAWS))[own]
                return self.hiding.apply(apply_changes(array, changes), draws)
            return array

        batch = keras.tree.map_structure(varied, inputs), *rest
        has_images = any(each.ndim == 4 for each in keras.tree.flatten(inputs))
        return keras.tree.map_structure(at_least_two, batch) if has_images else batch

    def dataset(self, own: Sequence[int] = (0,), parts: int = 1) -> Any:
        """A finite `tf.data.Dataset`; on other back ends, a `keras.utils.PyDataset`.

        For a worker, each batch is cut into `parts`, and it gets its `own` ones in turn.
        """
        if keras.backend.backend() != "tensorflow":
            return _Batches(self)
        import tensorflow as tf

        example = self.batch(0, 0, parts)
        arrays = keras.tree.flatten(example)

        def flat_batch(number: int) -> list[np.ndarray]:
            step, turn = divmod(int(number), len(own))
            return keras.tree.flatten(self.batch(step, own[turn], parts))

        def load(number: tf.Tensor) -> Any:
            tensors = tf.numpy_function(flat_batch, [number], [each.dtype for each in arrays])
            shaped = [tf.ensure_shape(t, a.shape) for t, a in zip(tensors, arrays, strict=True)]
            return keras.tree.pack_sequence_as(example, shaped)

        # Nothing here is tuned, and the tuner's thread can hang when an iterator ends.
        options = tf.data.Options()
        options.autotune.enabled = False
        # No repeat(): only a data set that restarts each epoch sees that epoch's plan.
        batches = tf.data.Dataset.range(self.steps * len(own)).map(load)
        return batches.prefetch(2 * len(own)).with_options(options)


class _Batches(keras.utils.PyDataset):
    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed

    def __len__(self) -> int:
        return self.feed.steps

    def __getitem__(self, step: int) -> tuple[Any, ...]:
        return self.feed.batch(step)
