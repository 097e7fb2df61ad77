"""Reads a safetensors file one tensor at a time, and refuses one of another model."""

from pathlib import Path

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, in which many checkpoints are saved.
import numpy as np
from safetensors import SafetensorError, safe_open

from fairface_tf.errors import InputError


class Tensors:
    """`model` names what the file should hold, for errors."""

    def __init__(self, file: Path, model: str) -> None:
        self.file, self.model = file, model
        try:
            self._opened = safe_open(file, "numpy")
        except SafetensorError as error:
            raise InputError(
                f"{file} is not a whole safetensors file; was its download cut short?"
            ) from error
        self.names = set(self._opened.keys())

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self.names:
            raise self._refusal(f"it has no tensor {name}")
        return tuple(self._opened.get_slice(name).get_shape())

    def read(self, name: str, *shape: int) -> np.ndarray:
        """The tensor as float32. It must have this shape."""
        if self.shape(name) != shape:
            raise self._refusal(f"its {name} is shaped {self.shape(name)}, not {shape}")
        return self._opened.get_tensor(name).astype(np.float32, copy=False)

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self.file} is not a model like {self.model}: {cause}.")
