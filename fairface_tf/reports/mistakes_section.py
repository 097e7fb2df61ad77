"""Galleries of the faces that a model got wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.page import Section

_MOST_FACES, _MOST_CLASSES = 12, 12


def mistakes_section(
    crops: Any, rows: np.ndarray, labels: np.ndarray, scores: np.ndarray, classes: Sequence[str]
) -> Section:
    """`crops[rows]` are the test faces, `labels` their class numbers, `scores` (faces, classes)."""
    said, confidence = scores.argmax(axis=1), scores.max(axis=1)
    # A model without a mistake still shows something: the answers that it was least sure of.
    wrong = said != labels
    order = np.argsort(-confidence if wrong.any() else confidence, kind="stable")
    eligible = wrong if wrong.any() else ~wrong
    figures = {}
    for number in np.argsort(-np.bincount(labels[eligible]), kind="stable")[:_MOST_CLASSES]:
        own = order[(eligible & (labels == number))[order]]
        if len(shown := own[:_MOST_FACES]):
            captions = [f"said {classes[said[n]]}\n{confidence[n]:.0%}" for n in shown]
            count = f"{len(own):,} wrong" if wrong.any() else "least sure"
            figures[f"Labelled {classes[number]}: {count}"] = face_gallery(
                crops[rows[shown]], captions
            )
    text = (
        "Test faces that the model got wrong, its surest answers first. Some may be wrong labels."
        if wrong.any()
        else "The model got no test face wrong. These are the ones that it was least sure of."
    )
    return Section("Faces", text, figures=figures)
