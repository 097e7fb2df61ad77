"""One of the things that a model learns to say about a face."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Label:
    name: str  # its column in the source
    classes: list[str]
    codes: np.ndarray  # each face's position in `classes`; -1 where its cell is empty
    output: str = ""  # its key among a model's outputs; "" where it is the model's only label

    def known(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that have this label."""
        return rows[self.codes[rows] >= 0]

    def one_hot(self) -> np.ndarray:
        """(faces, classes), with zeros where the label is missing."""
        return np.eye(len(self.classes) + 1, len(self.classes), dtype="float32")[self.codes]

    def names(self) -> np.ndarray:
        """Each face's class by name, or ""."""
        return np.array([*self.classes, ""], object)[self.codes]

    def take(self, rows: np.ndarray) -> "Label":
        return replace(self, codes=self.codes[rows])

    def part_of(self, outputs: Any) -> Any:
        """Its array among a model's outputs or targets."""
        return outputs[self.output] if self.output else outputs


def joined(labels: Sequence[Label], parts: Sequence[Any]) -> Any:
    """A part per label, in the form of a model's outputs: alone, or in a dict."""
    if not labels[0].output:
        return parts[0]
    return {label.output: part for label, part in zip(labels, parts, strict=True)}


def output_names(names: Sequence[str]) -> list[str]:
    """Keras and TensorFlow take only plain letters, digits and underscores in an output's name."""
    plain = ["_".join(re.findall("[a-z0-9]+", name.lower())) for name in names]
    if all(plain) and len(set(plain)) == len(plain):
        return plain
    return [f"label_{number}" for number in range(1, len(names) + 1)]
