"""The tf.distribute strategy that `hardware.strategy` names, and this process's part in it."""

import json
import os
from functools import cache
from typing import Any

from fairface_tf.errors import InputError

# Set once this process has joined other workers. TensorFlow allows that once per process.
_workers: Any = None


@cache
def connect(name: str) -> Any:
    """The strategy, or None for one device. Call it before TensorFlow runs anything."""
    global _workers
    if name == "one_device":
        return None
    if name == "multi_worker":
        _require_tf_config()
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(f"hardware.strategy={name} needs Keras's TensorFlow back end.")
    import tensorflow as tf

    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(devices)
    if name == "multi_worker":
        _workers = tf.distribute.MultiWorkerMirroredStrategy()
        return _workers
    if not tf.config.list_physical_devices("TPU"):
        raise InputError("hardware.strategy=tpu, but TensorFlow finds no TPU on this machine.")
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
    tf.tpu.experimental.initialize_tpu_system(resolver)
    return tf.distribute.TPUStrategy(resolver)


def is_chief() -> bool:
    """Whether this process is the one that writes."""
    return _workers is None or bool(_workers.extended.should_checkpoint)


def meet(number: int = 0) -> bool:
    """Waits for every worker, and says whether all came with the same number."""
    if _workers is None:
        return True
    import tensorflow as tf

    values = _workers.experimental_distribute_values_from_function(lambda _: tf.constant([number]))
    return len(set(_workers.gather(values, axis=0).numpy())) == 1


def _require_tf_config() -> None:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        config["cluster"][config["task"]["type"]][config["task"]["index"]]
    except (LookupError, TypeError, ValueError):
        raise InputError(
            "hardware.strategy=multi_worker needs TF_CONFIG, with a cluster and this worker's "
            "task in it. See docs/scaling.md."
        ) from None


def has_accelerator() -> bool:
    """Whether TensorFlow sees any device but the CPU."""
    import tensorflow as tf

    return any(device.device_type != "CPU" for device in tf.config.list_physical_devices())
