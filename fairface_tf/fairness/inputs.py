"""Checks what callers hand in, and turns it into integer codes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError, suggestion

MAX_CLASSES = 100
KNOWN_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")]
KNOWN_PAIRS += [("not_smiling", "smiling"), ("negative", "positive")]


@dataclass(frozen=True)
class Outcomes:
    """Labels and predictions as indices into `classes`; `positive` is None unless there are two."""

    classes: list[str]
    labels: np.ndarray
    predictions: np.ndarray
    positive: int | None
    scores: np.ndarray | None = None  # (faces,) for the positive class, else (faces, classes)

    @property
    def correct(self) -> np.ndarray:
        return self.labels == self.predictions


def factorize(values: Any, what: str, length: int | None = None) -> tuple[np.ndarray, list[Any]]:
    """Codes and distinct values of a column. Missing values become the empty string."""
    if not isinstance(values, pd.Series):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"Expected one value per face in {what}, but got shape {values.shape}.")
    if length is not None and len(values) != length:
        raise InputError(f"There are {length} labels but {len(values)} values in {what}.")
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, ["" if pd.isna(value) else value for value in distinct.tolist()]


def as_name(value: Any) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted so that 'Subgroup 2' comes before 'Subgroup 10', and '3-9' before '10-19'."""

    def key(name: str) -> tuple[list[Any], str]:
        parts = re.split(r"(\d{1,18})", name.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(names, key=key)


def encode_identities(identities: Any, length: int) -> np.ndarray | None:
    """A code per person, where an unknown identity is a person of its own. None if none repeats."""
    if identities is None:
        return None
    codes, values = factorize(identities, "identities", length)
    unknown = np.array([value == "" for value in values])[codes]
    codes, people = pd.factorize(np.where(unknown, len(values) + np.arange(length), codes))
    return codes if len(people) < length else None


def check_afr_weights(weights: Sequence[float]) -> tuple[float, float]:
    if len(weights) != 2 or not (min(weights) >= 0 and 0 < sum(weights) < np.inf):
        raise InputError(
            f"AFR weights are two numbers, for FNR and FPR, not negative and not both 0: {weights}."
        )
    return float(weights[0]), float(weights[1])


def encode_outcomes(
    labels: Any,
    predictions: Any = None,
    scores: Any = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
) -> Outcomes:
    if predictions is None and scores is None:
        raise InputError("Give predictions, scores or both.")
    label_codes, label_names = _class_column(labels, "labels")
    faces = len(label_codes)
    if faces == 0:
        raise InputError("There are no faces to evaluate.")
    predicted_codes, predicted_names = _class_column(
        labels if predictions is None else predictions, "predictions", faces
    )
    if classes is None:
        names = _infer_classes(label_names, predicted_names)
    else:
        names = [_class_name(each) for each in classes]
        if len(set(names)) < len(names):
            raise InputError(f"A class is named twice in: {_some(names)}.")
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"There are {len(names)} classes ({_some(names)}); the limit is {MAX_CLASSES}. "
            "Labels and predictions are class names; probabilities go in as scores."
        )
    checked = None if scores is None else _check_scores(scores, faces, names)
    must_know = classes is None and checked is not None and checked.ndim == 1
    chosen = _positive(names, positive, must_know, ordered=classes is not None)
    if predictions is None and checked is not None:
        predicted = _predict(checked, chosen)
    else:
        predicted = _indices(predicted_names, names, "prediction")[predicted_codes]
    if checked is not None and checked.ndim == 2 and chosen is not None:
        checked = checked[:, chosen]
    return Outcomes(
        names, _indices(label_names, names, "label")[label_codes], predicted, chosen, checked
    )


def _class_name(value: Any) -> str:
    # True, 1 and 1.0 are one class, so that `scores > 0.5` can be judged against 0/1 labels.
    return as_name(int(value) if isinstance(value, bool | np.bool_) else value)


def _class_column(values: Any, what: str, faces: int | None = None) -> tuple[np.ndarray, list[str]]:
    codes, distinct = factorize(values, what, faces)
    if "" in distinct:
        first = int(np.argmax(codes == distinct.index("")))
        raise InputError(f"The {what} have a missing value, first at position {first}.")
    return codes, [_class_name(value) for value in distinct]


def _infer_classes(labels: list[str], predictions: list[str]) -> list[str]:
    found = {*labels, *predictions}
    for pair in KNOWN_PAIRS:
        if found <= set(pair):  # A test set may hold only one of the two.
            return list(pair)
    if not set(labels) & set(predictions):
        raise InputError(
            f"Labels and predictions share no value: the labels are {_some(labels)} "
            f"and the predictions are {_some(predictions)}."
        )
    return natural_order(found) if len(found) <= MAX_CLASSES else list(found)


def _positive(classes: list[str], given: Any, must_know: bool, ordered: bool) -> int | None:
    if given is not None:
        name = _class_name(given)
        if name not in classes:
            raise InputError(f"The positive class '{name}' is unknown. {suggestion(name, classes)}")
        if len(classes) > 2:
            raise InputError(
                f"A positive class needs two classes, but there are {len(classes)}: "
                f"{_some(classes)}."
            )
        return classes.index(name) if len(classes) == 2 else None
    if len(classes) != 2:
        return None
    if ordered:
        return 1
    keys = [name.casefold() for name in classes]
    for index, (this, other) in enumerate([keys, keys[::-1]]):
        if (other, this) in KNOWN_PAIRS or re.fullmatch(f"no[nt]?[ _-]{re.escape(this)}", other):
            return index
    if must_know:
        raise InputError(
            f"Name the positive class, the one that the score is for: {_some(classes)}."
        )
    return 1


def _check_scores(scores: Any, faces: int, classes: list[str]) -> np.ndarray:
    try:
        values = np.asarray(scores, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Scores must be numbers: {error}.") from None
    if values.shape == (faces, 1) and len(classes) == 2:
        values = values[:, 0]
    if values.shape == (faces,) and len(classes) != 2:
        raise InputError(
            f"One score per face suits two classes, but there are {len(classes)}: "
            f"{_some(classes)}. Correct the stray ones, or give a score for each class."
        )
    if values.shape not in [(faces,), (faces, len(classes))]:
        raise InputError(
            f"Expected a score per face and class, shape {(faces, len(classes))}, but got "
            f"{values.shape}. The classes are {_some(classes)}."
        )
    if not np.isfinite(values).all():
        raise InputError(
            f"The score at position {np.argwhere(~np.isfinite(values))[0, 0]} is NaN or infinite."
        )
    return values


def _predict(scores: np.ndarray, positive: int | None) -> np.ndarray:
    if scores.ndim == 2 or positive is None:
        return scores.argmax(axis=1)
    if scores.min() < 0 or scores.max() > 1:
        raise InputError("Scores outside 0 to 1 have no natural threshold. Give predictions too.")
    return np.where(scores >= 0.5, positive, 1 - positive)


def _indices(names: list[str], classes: list[str], what: str) -> np.ndarray:
    for name in names:
        if name not in classes:
            raise InputError(f"The {what} '{name}' is not a class. {suggestion(name, classes)}")
    return np.array([classes.index(name) for name in names])


def _some(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:5]) + (", ..." if len(names) > 5 else "")
