"""Runs a float32 model in bfloat16 for a while. Its weights stay float32 throughout."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
from keras import layers

# These see large values or give probabilities, and bfloat16 has three digits.
_KEPT = (layers.InputLayer, layers.Resizing, layers.Normalization, layers.Activation)


@contextmanager
def computing_in(precision: str, model: keras.Model) -> Iterator[None]:
    changed = {
        layer: layer.dtype_policy
        for layer in leaves(model)
        if precision != "float32" and not isinstance(layer, _KEPT) and not _is_softmax(layer)
    }
    for layer in changed:
        layer.dtype_policy = f"mixed_{precision}"
    try:
        yield
    finally:
        for layer, policy in changed.items():
            layer.dtype_policy = policy
        if changed:
            model.make_predict_function(force=True)


def fastest_for_training(model: keras.Model) -> str:
    """bfloat16 only where it has measured faster: large convolutions, on TensorFlow, on a CPU."""
    kernels = [weight.shape for weight in model.trainable_weights if len(weight.shape) == 4]
    if sum(map(math.prod, kernels)) < 2e6 or keras.backend.backend() != "tensorflow":
        return "float32"
    import tensorflow as tf

    on_cpu = all(device.device_type == "CPU" for device in tf.config.list_logical_devices())
    return "bfloat16" if on_cpu and cpu_has_bfloat16() else "float32"


def cpu_has_bfloat16() -> bool:
    """Without these instructions it is emulated, and far slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.is_file() and bool({"avx512_bf16", "amx_bf16"} & set(info.read_text().split()))


def leaves(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        yield from leaves(layer) if isinstance(layer, keras.Model) else [layer]


def _is_softmax(layer: keras.Layer) -> bool:
    return getattr(layer, "activation", None) is keras.activations.softmax
