"""The loss under which a model learns a label without its shortcuts."""

from typing import Any

import keras
from keras import ops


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
    gaps = logits - teacher
    gaps -= ops.mean(gaps, axis=1, keepdims=True)
    return (1 - taught) * by_label + taught * ops.mean(ops.square(gaps), axis=1)


def accuracy(packed: Any, probabilities: Any) -> Any:
    """Keras's own metric would take the offsets for classes."""
    targets = packed[:, : probabilities.shape[1]]
    return ops.cast(ops.argmax(targets, axis=1) == ops.argmax(probabilities, axis=1), "float32")
