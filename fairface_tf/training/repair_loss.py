"""The loss under which a model learns a label without its shortcuts."""

from typing import Any

import keras
from keras import ops

_RIDGE = 0.25  # Offsets that hardly vary explain nothing.


@keras.saving.register_keras_serializable("fairface_tf")
def repair_loss(packed: Any, probabilities: Any) -> Any:
    """For a model that gives class probabilities, with `Repair.packed` as its targets.

    What the shortcuts say is added to the logits, so the model gains nothing by learning it. The
    logits are also drawn towards the teacher's.
    """
    targets, offsets, teacher = ops.split(packed[:, :-1], 3, axis=1)
    taught = packed[:, -1]
    logits = ops.log(probabilities + 1e-30)
    by_label = -ops.sum(targets * ops.log_softmax(logits + offsets), axis=1)
    # On skewed faces a shortcut predicts the teacher too. So the part of the gap that the offsets
    # explain within the batch is forgiven, and the shortcut earns nothing here either.
    labelled = ops.sum(targets, axis=1, keepdims=True)
    mean = ops.sum(labelled * offsets, axis=0) / ops.maximum(ops.sum(labelled), 1)
    gaps, ties = _centred(logits - teacher), labelled * _centred(offsets - mean)
    gaps -= ties * ops.sum(ties * gaps, axis=0) / (ops.sum(ties**2, axis=0) + _RIDGE)
    return (1 - taught) * by_label + taught * ops.mean(ops.square(gaps), axis=1)


def _centred(logits: Any) -> Any:
    """Adding the same to every class changes no probability."""
    return logits - ops.mean(logits, axis=1, keepdims=True)


def accuracy(packed: Any, probabilities: Any) -> Any:
    """Keras's own metric would take the offsets for classes."""
    targets = packed[:, : probabilities.shape[1]]
    return ops.cast(ops.argmax(targets, axis=1) == ops.argmax(probabilities, axis=1), "float32")
