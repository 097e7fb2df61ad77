"""Sets a repaired model beside the same model without the repair, on the same held-out faces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairface_tf.fairness.attribution import Lead
from fairface_tf.fairness.blind_spots import Searcher, class_words, level_of
from fairface_tf.fairness.intervals import ALPHA
from fairface_tf.fairness.outcomes import Outcomes
from fairface_tf.fairness.paired import faces_margin

Entry = dict[str, Any]


def prove(searcher: Searcher, before: Outcomes, after: Outcomes, alpha: float) -> Entry:
    """The key `repair` of a metrics.json. A change is in the error rate, so a gain is negative."""
    wrong = ~before.correct, ~after.correct

    def spots(errors: np.ndarray) -> list[Entry]:
        classes = range(len(after.classes))
        scans = searcher.scans([(after.labels == k, errors) for k in classes], alpha)
        return [entry(lead, scans.index(lead.scan)) for lead in searcher.leads(scans)]

    def entry(lead: Lead, code: int) -> Entry:
        name, rows = after.classes[code], lead.scan.rows[lead.slice.faces]
        words = class_words(searcher.table.label, name)
        # The slice was picked for one model's errors, which flatters the other. The level that it
        # had to meet allows for that.
        change = _change(wrong, searcher.people, rows, level_of(lead))
        spot = {"trait": lead.slice.name, "label": name, "words": words, "whom": lead.slice.whom}
        return spot | change

    return {
        "overall": _change(wrong, searcher.people, np.arange(len(after.labels)), ALPHA),
        "blind_spots": spots(wrong[0]),
        "new_blind_spots": [spot for spot in spots(wrong[1]) if spot["interval"][0] > 0],
    }


def _change(
    wrong: Sequence[np.ndarray], people: np.ndarray, rows: np.ndarray, alpha: float
) -> Entry:
    before, after = (each[rows].astype(float) for each in wrong)
    changes, who = after - before, np.unique(people[rows], return_inverse=True)[1]
    pulls, stakes = np.bincount(who, changes - changes.mean()), np.bincount(who)
    margin = faces_margin(pulls / len(rows), stakes / len(rows), 1, alpha)
    low, high = np.clip(changes.mean() + np.array([-margin, margin]), -1, 1)
    return {
        "n": len(rows),
        "before": float(before.mean()),
        "after": float(after.mean()),
        "change": float(changes.mean()),
        "interval": [float(low), float(high)],
    }


def is_proved(spot: Entry) -> bool:
    return bool(spot["interval"][1] < 0)


def state_change(spot: Entry) -> str:
    """'misses of "smiling" on ... from 62% to 21% (-55 to -25 points)'."""
    low, high = (f"{100 * end:+.0f}" for end in spot["interval"])
    return (
        f"misses of {spot['words']} on {spot['whom']} from {spot['before']:.0%} to "
        f"{spot['after']:.0%} ({low} to {high} points)"
    )


def state_cost(overall: Entry) -> str:
    low, high = (f"{-100 * end:+.1f}" for end in reversed(overall["interval"]))
    return (
        f"Accuracy over all faces went from {1 - overall['before']:.1%} to "
        f"{1 - overall['after']:.1%} ({low} to {high} points)."
    )


def state_repair(repair: Entry) -> str:
    """The repair's verdict in one sentence."""
    if repair["new_blind_spots"]:
        return (
            f"The repair made a blind spot: it took {state_change(repair['new_blind_spots'][0])}."
        )
    if proved := list(filter(is_proved, repair["blind_spots"])):
        return f"The repair took {state_change(proved[0])}."
    advice = next(iter(repair["collect"]), "test on the faces of more people")
    return f"These faces do not prove the repair: {advice}."
