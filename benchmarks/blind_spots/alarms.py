"""False alarms and interval coverage, with real faces' traits and synthetic errors."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.blind_spots.faces import PARTS, looks_of, scored
from benchmarks.blind_spots.naming import share_of
from fairface_tf.data.label import Label
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.slices import slices_of
from fairface_tf.fairness.summary import failure_of
from fairface_tf.fairness.traits import TraitTable

RUNS = 400
TOGETHER = 0.8  # the share of a person's faces that are all right or all wrong
FRAMES = (400, 3), (150, 30)


def alarms(part: str, out: Path) -> dict[str, pd.DataFrame]:
    """An alarm is any failure that the report's opening names."""
    faces, rng = scored("mtfl", part), np.random.default_rng(PARTS.index(part))
    labels, people = faces.known["smile"].to_numpy(), faces.people
    table = looks_of("mtfl", part).table_for(Label("smile", ["no", "yes"], labels.astype(int)))
    once, gender = np.unique(people, return_index=True)[1], faces.known["gender"].to_numpy()
    few, many = (np.repeat(once[:n], rng.integers(1, most + 1, n)) for n, most in FRAMES)
    # The faces, who each is taken to be, and whether there is a group column.
    settings = {
        "one face a person": (once, once, False),
        "the same, with a gender column": (once, once, True),
        "200 people": (once[:200], once[:200], False),
        "four photos a person": (once, np.arange(len(once)) // 4, False),
        "{} people in up to {} frames".format(*FRAMES[0]): (few, few, True),
        "{} people in up to {} frames".format(*FRAMES[1]): (many, many, False),
    }
    rows = []
    for name, (own, who, grouped) in settings.items():
        arguments: dict[str, Any] = {
            "identities": who,
            "groups": {"gender": gender[own]} if grouped else None,
        }
        traits, raised = table.take(own), []
        for _ in range(RUNS):
            shared = rng.random(who.max() + 1)[who]
            draws = np.where(rng.random(len(own)) < TOGETHER, shared, rng.random(len(own)))
            wrong = draws < rng.uniform(0.03, 0.25)
            report = FairnessReport(labels[own], labels[own] ^ wrong, traits=traits, **arguments)
            raised.append(bool(failure_of(report.to_dict())))
        rows.append((name, len(own), share_of(raised)))
    return {
        "false alarms": pd.DataFrame(rows, columns=["errors at random", "faces", "false alarms"]),
        "coverage": _coverage(table.take(once), labels[once], rng),
    }


def _coverage(table: TraitTable, labels: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Of weak blind spots, which are found only when chance has made them look worse."""
    traits = [each for each in table.traits if each.source in ("measured", "described")]
    table, covered = replace(table, traits=traits), []
    for _ in range(RUNS):
        scores = traits[rng.integers(len(traits))].scores
        rates = np.where(scores > np.nanquantile(scores, 0.8), 0.2, 0.07)
        report = FairnessReport(labels, labels ^ (rng.random(len(labels)) < rates), traits=table)
        for spot in report.to_dict()["blind_spots"][:1]:
            truths = _rates_of_slices(table, labels == (spot["label"] == "1"), spot, rates)
            covered += [spot["interval"][0] <= truth <= spot["interval"][1] for truth in truths[:1]]
    return pd.DataFrame({"blind spots": [len(covered)], "interval holds": [share_of(covered)]})


def _rates_of_slices(
    table: TraitTable, among: np.ndarray, spot: dict, rates: np.ndarray
) -> list[float]:
    """The true error rate of the slices that the words and size of a blind spot stand for."""
    slices = slices_of(table.traits, np.flatnonzero(among))
    same = [s for s in slices if (s.whom, s.faces.sum()) == (spot["whom"], spot["n"])]
    return [rates[among][each.faces].mean() for each in same]
