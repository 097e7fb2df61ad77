"""False alarms and interval coverage, with real faces' traits and synthetic errors."""

from dataclasses import replace
from pathlib import Path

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


def alarms(part: str, out: Path) -> dict[str, pd.DataFrame]:
    """An alarm is any failure that the report's opening names."""
    faces, rng = scored("mtfl", part), np.random.default_rng(PARTS.index(part))
    labels, people = faces.known["smile"].to_numpy(), faces.people
    table = looks_of("mtfl", part).table_for(Label("smile", ["no", "yes"], labels.astype(int)))
    once = np.unique(people, return_index=True)[1]
    frames = np.repeat(once[:150], rng.integers(1, 30, 150))
    everyone, gender = np.arange(len(labels)), faces.known[["gender"]].reset_index(drop=True)
    # The faces, how far a person's errors go together, and any group columns.
    settings = {
        "one face a person": (once, 0.0, None),
        "200 faces": (once[:200], 0.0, None),
        "repeated people, whose errors go together": (everyone, 0.7, None),
        "150 people in up to 30 frames, likewise": (frames, 0.9, None),
        "repeated people, and a gender column": (everyone, 0.7, gender),
    }
    rows = []
    for name, (own, together, groups) in settings.items():
        traits, raised = table.take(own), []
        for _ in range(RUNS):
            shared = rng.random(people.max() + 1)[people[own]]
            draws = np.where(rng.random(len(own)) < together, shared, rng.random(len(own)))
            wrong = draws < rng.uniform(0.03, 0.25)
            arguments = {"identities": people[own], "groups": groups, "traits": traits}
            report = FairnessReport(labels[own], labels[own] ^ wrong, **arguments)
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
