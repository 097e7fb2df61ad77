"""Checks the shapes of what callers hand in, and turns columns into integer codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.tabular.labels import read_identities


def as_column(values: Any, what: str, length: int | None = None) -> pd.Series | np.ndarray:
    """`values` with shape (length,)."""
    if not isinstance(values, pd.Series):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"Expected one value per face in {what}, but got shape {values.shape}.")
    if length is not None and len(values) != length:
        raise InputError(f"There are {length} labels but {len(values)} values in {what}.")
    return values


def group_columns(groups: Mapping[str, Any] | pd.DataFrame | None, faces: int) -> dict[str, Any]:
    """Each group column by name, with shape (faces,)."""
    if groups is None:
        return {}
    if not isinstance(groups, Mapping | pd.DataFrame):
        raise InputError("Groups are a DataFrame or a mapping, such as {'gender': values}.")
    return {
        str(name): as_column(values, f"the group column '{name}'", faces)
        for name, values in groups.items()
    }


def check_same_index(columns: Mapping[str, Any]) -> None:
    """Refuses pandas objects whose indexes differ.

    Either way of pairing them can be wrong: a fresh 0, 1, 2 index on predictions means by position,
    and the same index on a table that was never shuffled means by label.
    """
    indexed = [(k, v.index) for k, v in columns.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        first, reference = indexed[0]
        if len(index) == len(reference) and not index.equals(reference):
            raise InputError(
                f"The pandas indexes of {first} and {name} differ, so their rows cannot be paired. "
                "Reorder one with .loc[other.index], or use .to_numpy() to pair them by position."
            )


def encode_identities(identities: Any, length: int) -> np.ndarray | None:
    """A code per person, where an unknown identity is a person of its own. None if none repeats."""
    if identities is None:
        return None
    codes = read_identities(as_column(identities, "identities", length))
    if (unknown := codes < 0).any():
        codes = pd.factorize(np.where(unknown, length + np.arange(length), codes))[0]
    return codes if codes.max() + 1 < length else None


def check_afr_weights(weights: Sequence[float]) -> tuple[float, float]:
    if len(weights) != 2 or not (min(weights) >= 0 and 0 < sum(weights) < np.inf):
        raise InputError(
            f"AFR weights are two numbers, for FNR and FPR, not negative and not both 0: {weights}."
        )
    return float(weights[0]), float(weights[1])
