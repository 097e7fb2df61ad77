"""What was true and what the model answered, as positions in one list of classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError, suggestion
from fairface_tf.fairness.inputs import as_column
from fairface_tf.tabular.labels import (
    as_name,
    find_classes,
    match_classes,
    natural_order,
    positive_class,
    read_labels,
)

MAX_CLASSES = 100
NO_ANSWER = -1
# What pipelines write in place of an answer. Each is a class like any other if a label has it.
_ABSTENTION = re.compile(
    r"-1|none|unknown|unsure|uncertain|abstain(ed)?|reject(ed)?|skip(ped)?|error|fail(ed)?|timeout"
    r"|no[ _-]?(face|answer|prediction|detection)([ _-]?(found|detected))?",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"[+-]?(\d*[.,]\d+(e[+-]?\d+)?|\d+e-\d+|[\d.,]+ ?%)", re.IGNORECASE)
_NUMBER = re.compile(rf"[+-]?\d+|{_FRACTION.pattern}", re.IGNORECASE)


@dataclass(frozen=True)
class Outcomes:
    """Labels and predictions, shape (faces,), as indices into `classes`.

    A prediction may be NO_ANSWER, and a score NaN. `positive` is None unless there are two classes;
    `guessed` says that nothing but their order chose it.
    """

    classes: list[str]
    labels: np.ndarray
    predictions: np.ndarray
    positive: int | None
    guessed: bool = False
    scores: np.ndarray | None = None  # (faces,) for the positive class, else (faces, classes)

    @cached_property
    def correct(self) -> np.ndarray:
        return self.labels == self.predictions

    @cached_property
    def unanswered(self) -> np.ndarray:
        return self.predictions == NO_ANSWER

    def take(self, rows: np.ndarray) -> "Outcomes":
        scores = None if self.scores is None else self.scores[rows]
        return replace(
            self, labels=self.labels[rows], predictions=self.predictions[rows], scores=scores
        )


def encode_outcomes(
    labels: Any,
    predictions: Any = None,
    scores: Any = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
) -> tuple[Outcomes, np.ndarray]:
    """The outcomes of the rows that have a label, and a mask of those rows, shape (rows,)."""
    if predictions is None and scores is None:
        raise InputError("Give predictions, scores or both.")
    stated = None if classes is None else [as_name(each) for each in classes]
    if stated and len(set(stated)) < len(stated):
        raise InputError(f"A class is named twice in: {_some(stated)}.")
    positive = None if positive is None else as_name(positive)
    label_codes, label_names = _read(as_column(labels, "labels"), stated or [])
    labelled = label_codes >= 0
    if not labelled.any():
        raise InputError("There are no faces with a label to evaluate.")
    said_codes = None
    said_names: list[str] = []
    if predictions is not None:
        column = as_column(predictions, "predictions", len(labelled))[labelled]
        said_codes, said_names = _read(column, stated or label_names)
    known = stated or label_names
    answers = [name for name in said_names if not _abstains(name, known, said_names)]
    _refuse_scores(answers, known)
    names = stated or _infer_classes(label_names, answers, positive)
    _refuse_too_many(names)

    checked = None if scores is None else _check_scores(scores, len(labelled), names)[labelled]
    one_score = checked is not None and checked.ndim == 1
    chosen, guessed = _positive(names, positive, one_score, ordered=stated is not None)

    def indices(found: list[str], what: str) -> dict[str, int]:
        matched = match_classes(found, names, positive=positive, positions=stated is not None)
        for name in found:
            if name not in matched:
                raise InputError(f"The {what} '{name}' is not a class. {suggestion(name, names)}")
        return {name: names.index(matched[name]) for name in found}

    truth = np.array(list(indices(label_names, "label").values()))[label_codes[labelled]]
    if said_codes is not None:
        places = indices(answers, "prediction")
        said = np.array([*(places.get(name, NO_ANSWER) for name in said_names), NO_ANSWER])
        said = said[said_codes]
    elif checked is not None:
        said = _predict(checked, chosen)
    if checked is not None:
        checked = checked[:, chosen] if checked.ndim == 2 and chosen is not None else checked
        checked[said == NO_ANSWER] = np.nan
    return Outcomes(names, truth, said, chosen, guessed, checked), labelled


def _read(column: Any, classes: list[str]) -> tuple[np.ndarray, list[str]]:
    """As `read_labels`, but a value that is a known class is that class, even `NA` or `unknown`."""
    codes, distinct = pd.factorize(column)
    if len(distinct) > MAX_CLASSES:
        return read_labels(column)
    names = [as_name(value) for value in distinct.tolist()]
    if set(names) <= {*classes, ""}:
        found = sorted(set(names) - {""})
        return np.array([*(found.index(n) if n else -1 for n in names), -1])[codes], found
    codes, found = read_labels(column)
    spelled = {name.lower(): name for name in names}  # The caller's `Yes` stays `Yes`.
    return codes, [name if name in names else spelled.get(name, name) for name in found]


def _abstains(name: str, classes: list[str], predictions: list[str]) -> bool:
    if len(name) > 25 or not _ABSTENTION.fullmatch(name):
        return False
    if name.casefold() in map(str.casefold, classes):
        return False
    # -1 is "no" beside 1, and no answer beside 0 or among several classes.
    return name != "-1" or "0" in predictions or len(classes) > 2


def _refuse_scores(predictions: list[str], classes: list[str]) -> None:
    known = set(classes)
    strays = [name for name in predictions[:1000] if name not in known and _NUMBER.fullmatch(name)]
    fractions = any(map(_FRACTION.fullmatch, strays)) and not any(map(_FRACTION.fullmatch, classes))
    if fractions or len(strays) > 2 * len(classes) + 5:
        raise InputError(
            f"The predictions hold numbers that are not classes: {_some(strays[:3])}. If they are "
            "scores, name their column with --score, or pass them as scores= in Python."
        )


def _refuse_too_many(classes: Sequence[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes ({_some(classes)}); the limit is {MAX_CLASSES}. "
            "Labels and predictions are class names; probabilities go in as scores."
        )


def _infer_classes(labels: list[str], predictions: list[str], positive: str | None) -> list[str]:
    _refuse_too_many(labels)
    _refuse_too_many(predictions)
    classes = find_classes(labels, predictions, positive)
    # A test set may hold only one class of a pair, and the model may give only the other.
    apart = predictions and len(classes) >= len(labels) + len(predictions)
    if apart and not positive_class(classes):
        raise InputError(
            f"Labels and predictions share no value: the labels are {_some(labels)} "
            f"and the predictions are {_some(predictions)}."
        )
    return natural_order(classes)  # The order in which scikit-learn gives score columns.


def _positive(
    classes: list[str], given: str | None, one_score: bool, ordered: bool
) -> tuple[int | None, bool]:
    """The positive class's index, and whether it is a guess."""
    if given is not None:
        name = match_classes([given], classes, positions=ordered).get(given)
        if name is None:
            raise InputError(
                f"The positive class '{given}' is unknown. {suggestion(given, classes)}"
            )
        if len(classes) > 2:
            raise InputError(
                f"A positive class needs two classes, but there are {len(classes)}: "
                f"{_some(classes)}."
            )
        return classes.index(name) if len(classes) == 2 else None, False
    if len(classes) != 2:
        return None, False
    evident = positive_class(classes)
    if ordered:
        return 1, evident != classes[1]
    if evident is not None:
        return classes.index(evident), False
    if one_score:
        raise InputError(
            f"Name the positive class, the one that the score is for, with --positive (positive= "
            f"in Python): {_some(classes)}."
        )
    return 1, True


def _check_scores(scores: Any, faces: int, classes: list[str]) -> np.ndarray:
    if isinstance(scores, pd.DataFrame) and sorted(map(as_name, scores)) == sorted(classes):
        scores = scores.rename(columns=as_name)[classes]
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
    if np.isinf(values).any():
        first = np.argwhere(np.isinf(values))[0, 0]
        raise InputError(f"The score at position {first} is infinite.")
    return values


def _predict(scores: np.ndarray, positive: int | None) -> np.ndarray:
    if scores.ndim == 2 or positive is None:
        return np.where(np.isnan(scores).any(axis=1), NO_ANSWER, scores.argmax(axis=1))
    if ((scores < 0) | (scores > 1)).any():
        raise InputError("Scores outside 0 to 1 have no natural threshold. Give predictions too.")
    return np.where(np.isnan(scores), NO_ANSWER, np.where(scores >= 0.5, positive, 1 - positive))


def _some(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:5]) + (", ..." if len(names) > 5 else "")
