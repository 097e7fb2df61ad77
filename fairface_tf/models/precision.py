"""Runs a float32 model in bfloat16 for a while. Its weights stay float32 throughout."""

import math
import os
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
    """Only large convolutions gain enough from bfloat16."""
    kernels = [weight.shape for weight in model.trainable_weights if len(weight.shape) == 4]
    return "bfloat16" if sum(map(math.prod, kernels)) >= 2e6 and bfloat16_is_fast() else "float32"


def bfloat16_is_fast() -> bool:
    """Where that was measured: oneDNN on a CPU with the instructions. Emulation is far slower."""
    if keras.backend.backend() != "tensorflow" or os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0":
        return False
    if "AVX2" in os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper():
        return False
    import tensorflow as tf

    info = Path("/proc/cpuinfo")
    flags = set(info.read_text().split()) if info.is_file() else set()
    on_cpu = all(device.device_type == "CPU" for device in tf.config.list_logical_devices())
    return on_cpu and bool({"avx512_bf16", "amx_bf16"} & flags)


def leaves(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        yield from leaves(layer) if isinstance(layer, keras.Model) else [layer]


def _is_softmax(layer: keras.Layer) -> bool:
    return getattr(layer, "activation", None) is keras.activations.softmax
