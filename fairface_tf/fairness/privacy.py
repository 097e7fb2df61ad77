"""Keeps a model's estimates about people to totals over at least ten of them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairface_tf.tabular.negation import words
from fairface_tf.tabular.roles import describes_people, names_person, names_photo

MIN_ESTIMATED_CELL = 10  # People.
_MOST_CATEGORIES = 12  # Beyond this, a column such as age can single someone out.
_ONE_SITTING = {"id", "name", "video", "clip", "session", "track", "sequence", "take", "email"}
_NUMBERED = re.compile(r"([^\W\d_]+)[ _-]?\d+")


class Headcount:
    """Counts the people in cells.

    `people` holds every known way to tell who is in a face, each of shape (faces,). `batches`
    numbers the test sets where several are stacked. A count is the least over all of both.
    """

    def __init__(self, people: Sequence[np.ndarray], batches: np.ndarray) -> None:
        self._people, self._batches = people, batches

    def of(self, codes: np.ndarray, cells: int) -> np.ndarray:
        """People per cell, shape (cells,), from each face's cell."""
        keys, size = self._batches * cells + codes, (self._batches.max() + 1) * cells
        counts = np.bincount(keys, minlength=size)
        for people in self._people:
            distinct = pd.unique(people.astype(np.int64) * size + keys) % size
            counts = np.minimum(counts, np.bincount(distinct, minlength=size))
        return counts.reshape(-1, cells).min(axis=0)

    def to_pool(self, codes: np.ndarray, cells: int, also: np.ndarray) -> np.ndarray:
        """A mask of the small cells, then of the next smallest until together they are not small.

        The cells marked in `also` join the pool if there is one.
        """
        counts = self.of(codes, cells)
        pooled = counts < MIN_ESTIMATED_CELL
        if pooled.any():
            pooled |= also
            if not pooled.all() and self.of(pooled[codes], 2)[1] < MIN_ESTIMATED_CELL:
                pooled[np.where(pooled, np.inf, counts).argmin()] = True
        return pooled


def lists_people(
    name: str, values: Sequence[str], codes: np.ndarray, estimates: Sequence[np.ndarray]
) -> bool:
    """Whether a given column has a value per person, by its name or by how it behaves.

    `codes` are positions in `values`, and each of `estimates` is an estimated column's codes; all
    have shape (faces,).
    """
    if names_person(name):
        return True
    if _is_category(name, values):
        return False
    stems = {match[1].lower() if (match := _NUMBERED.fullmatch(v)) else "" for v in values}
    if all(stem in ("p", "id") or names_person(stem) for stem in stems):
        return True
    # One person's faces share every estimate. A place's may share one, but places are few.
    alike = np.all([_share_an_estimate(codes, each) for each in estimates], axis=0)
    many = len(values) > (3 if len(estimates) > 1 else max(3, estimates[0].max() + 1))
    return bool(many and alike[codes].mean() >= 0.8)


def could_name_someone(
    name: str, values: Sequence[str], codes: np.ndarray, estimates: Sequence[np.ndarray]
) -> bool:
    """Whether any one value of a given column might stand for a person. Arguments are as above."""
    if lists_people(name, values, codes, estimates):
        return True
    if _is_category(name, values):
        return False
    if names_photo(name) or _ONE_SITTING.intersection(words(name)):
        return True
    shown = np.bincount(codes) >= MIN_ESTIMATED_CELL  # Smaller ones are pooled anyway.
    return any((shown & _share_an_estimate(codes, each)).any() for each in estimates)


def _is_category(name: str, values: Sequence[str]) -> bool:
    return len(values) <= _MOST_CATEGORIES and describes_people(name, values)


def _share_an_estimate(codes: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """Per value: whether one estimate's share is at least halfway from its usual share to all."""
    width = estimate.max() + 1
    counts = np.bincount(codes * width + estimate, minlength=(codes.max() + 1) * width)
    counts = counts.reshape(-1, width)
    usual = counts.sum(axis=0) / len(codes)
    return (counts >= counts.sum(axis=1, keepdims=True) * (1 + usual) / 2).any(axis=1)
