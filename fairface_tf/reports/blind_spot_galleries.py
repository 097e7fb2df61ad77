"""The faces that a model got wrong in each blind spot."""

from collections.abc import Callable

import numpy as np

from fairface_tf.data.samplers import spread
from fairface_tf.fairness import FairnessReport
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.page import Section

_MOST_FACES = 12


def blind_spot_galleries(
    report: FairnessReport, crops: Callable[[np.ndarray], np.ndarray], label: str = ""
) -> list[Section]:
    """`crops` gives the faces at some of the report's rows. `label` is one of several."""
    spots, figures = report.to_dict()["blind_spots"] or [], {}
    for spot, rows in zip(spots, report.blind_spot_errors, strict=False):
        if rows is not None:
            shown = crops(spread(rows, _MOST_FACES))
            caption = f"Missed {spot['words']} on {spot['whom']}: {len(shown)} of {len(rows):,}"
            figures[caption] = face_gallery(shown, [""] * len(shown))
    text = "Check that they show what the words say."
    if len(figures) < len(spots):
        text = "A blind spot of race, gender or skin tone has none, as that would label each face."
    title = "Errors in the blind spots" + f": {label}" * bool(label)
    return [Section(title, text, figures=figures)] if spots else []
