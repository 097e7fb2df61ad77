"""Says in words on which kinds of face a model errs more than chance would give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fairface_tf.fairness.attribution import Lead, find_leads
from fairface_tf.fairness.counting import Tally
from fairface_tf.fairness.groupings import Grouper, Grouping
from fairface_tf.fairness.intervals import ALPHA, clopper_pearson
from fairface_tf.fairness.outcomes import Outcomes
from fairface_tf.fairness.privacy import Headcount
from fairface_tf.fairness.scan import LEAST_PEOPLE, Scan, evidence
from fairface_tf.fairness.slices import Slice
from fairface_tf.fairness.traits import Trait, TraitTable
from fairface_tf.tabular.labels import read_flags

# What could have been missed is worked out for a slice of this share, found nine times in ten.
_MISSED_SHARE, _POWER = 0.1, 0.9
_SURE = 0.9  # of a second model, that a label is wrong

Entry = dict[str, Any]


@dataclass(frozen=True)
class Searcher:
    """Looks for slices in which something, such as an error, is commoner than elsewhere."""

    table: TraitTable
    people: np.ndarray  # who is in each face
    headcount: Headcount  # for private traits, which counts people in every known way
    naming: Sequence[str]  # given columns that could name someone

    @classmethod
    def of(cls, table: TraitTable, grouper: Grouper, people: np.ndarray | None) -> "Searcher":
        """The grouper's columns join the table."""
        people = np.arange(len(table.seen)) if people is None else people
        table = table.with_groups(grouper.singles.values())
        return cls(table, people, grouper.headcount, grouper.naming)

    def scans(self, parts: Sequence[tuple[np.ndarray, np.ndarray]], alpha: float) -> list[Scan]:
        """A scan for each pair of masks: the faces to search, and those to count among them."""
        rows = [np.flatnonzero(among & self.table.seen) for among, _ in parts]
        flags = [counted[own] for own, (_, counted) in zip(rows, parts, strict=True)]
        # One that is all alike can raise no alarm, so it needs no share of the chance.
        share = alpha / max(1, sum(0 < each.sum() < len(each) for each in flags))
        return [
            Scan(self.table.traits, own, counted, self.people[own], share)
            for own, counted in zip(rows, flags, strict=True)
        ]

    def leads(self, scans: Sequence[Scan]) -> list[Lead]:
        varied = [scan for scan in scans if 0 < scan.wrong.sum() < len(scan.wrong)]
        return find_leads(varied, self._may_pair, self._may_name, self.table.suspects)

    def _may_pair(self, *pair: Trait) -> bool:
        names_someone = any(each.source == "given" and each.name in self.naming for each in pair)
        exposes = names_someone and any(each.private for each in pair)
        alike = pair[0].family == pair[1].family
        return not (exposes or alike or any(each.source == "cluster" for each in pair))

    def _may_name(self, scan: Scan, each: Slice) -> bool:
        # People count equally in the search and faces in the rates, which must tell the same story.
        if scan.wrong[each.faces].mean() <= scan.wrong[~each.faces].mean():
            return False
        if not each.private:
            return True
        cells = np.zeros(len(self.people), int)
        cells[scan.rows] = 1 + each.faces
        return bool(self.headcount.of(cells, 3)[1:].min() >= LEAST_PEOPLE)


def find_spots(
    searcher: Searcher, outcomes: Outcomes, alpha: float
) -> tuple[Entry, list[np.ndarray | None]]:
    """`blind_spots` and `search` for a metrics.json, and the errors of spots not private."""
    table, classes, wrong = searcher.table, outcomes.classes, ~outcomes.correct
    scans = searcher.scans([(outcomes.labels == k, wrong) for k in range(len(classes))], alpha)
    spots, errors, unexplained = [], [], wrong.copy()
    for lead in searcher.leads(scans):
        label = classes[scans.index(lead.scan)]
        spots.append(_entry(lead, label, class_words(table.label, label)))
        rows = lead.scan.rows[lead.slice.faces & lead.scan.wrong]
        # A cluster has no words of its own, so it would be read as whatever it explains.
        unnamed = lead.slice.traits[0].source == "cluster"
        private = lead.slice.private or (unnamed and any(r.slice.private for r in lead.related))
        errors.append(None if private else rows)
        # Faces that look like another class are just where wrong labels would be.
        unexplained[rows] &= lead.slice.name in table.suspects
    names: dict[str, list[str]] = {}
    for source, name in dict.fromkeys((trait.source, trait.name) for trait in table.traits):
        names.setdefault(source, []).append(name)
    missed = [
        {"label": name, "words": class_words(table.label, name), **_could_miss(scan)}
        for name, scan in zip(classes, scans, strict=True)
        if len(scan.rows)
    ]
    search = {
        "faces": int(table.seen.sum()),
        "traits": names,
        "left_out": list(table.left_out),
        "could_miss": missed,
        "notes": table.all_notes(),
        "likely_wrong_labels": _likely_wrong(table, outcomes, unexplained),
    }
    return {"blind_spots": spots, "search": search}, errors


def blind_spot_table(spots: list[Entry]) -> pd.DataFrame:
    rows = [
        spot
        | dict(zip(("low", "high"), spot["interval"], strict=True))
        | {"related": ", ".join(each["trait"] for each in spot["related"])}
        for spot in spots
    ]
    columns = ["trait", "label", "n", "errors", "error_rate", "low", "high", "rest_error_rate"]
    return pd.DataFrame(rows, columns=[*columns, "description", "related"])


def class_words(label: str, name: str) -> str:
    """A class such as `1` or `yes` says nothing without its label."""
    bare = name.lstrip("-").isdigit() or read_flags([name])
    return f'"{label} = {name}"' if bare and label != "label" else f'"{name}"'


def level_of(lead: Lead) -> float:
    """The chance level that one slice had to meet."""
    return min(ALPHA, float(2 * special.ndtr(-math.sqrt(2 * max(lead.threshold, 0)))))


def rates_of(lead: Lead) -> Entry:
    """The slice against the rest. Its interval is widened for its having been picked."""
    scan, faces = lead.scan, lead.slice.faces
    halves = Grouping(("slice",), [("out",), ("in",)], faces.astype(int))
    rate = Tally(halves, scan.people).rate(scan.wrong)
    inside, outside = rate.estimate(level_of(lead)), rate.estimate()
    return {
        "trait": lead.slice.name,
        "families": [trait.family for trait in lead.slice.traits],
        "sources": [trait.source for trait in lead.slice.traits],
        "whom": lead.slice.whom,
        "n": int(rate.total[1]),
        "errors": int(rate.count[1]),
        "error_rate": float(inside.value[1]),
        "interval": [float(inside.low[1]), float(inside.high[1])],
        "rest_n": int(rate.total[0]),
        "rest_error_rate": float(outside.value[0]),
        "rest_interval": [float(outside.low[0]), float(outside.high[0])],
    }


def _entry(lead: Lead, label: str, words: str) -> Entry:
    entry = rates_of(lead)
    low, high = (f"{100 * end:.0f}" for end in entry["interval"])
    description = (
        f"Misses {entry['error_rate']:.0%} of {words} on {entry['whom']} ({low} to {high}), "
        f"against {entry['rest_error_rate']:.0%} on others."
    )
    related = [rates_of(each) for each in lead.related]
    return {"description": description, "label": label, "words": words, **entry, "related": related}


def _likely_wrong(table: TraitTable, outcomes: Outcomes, errors: np.ndarray) -> list[Entry] | None:
    """`errors` lie outside every blind spot, since both models may have taken the same shortcut."""
    if table.doubts is None or table.files is None:
        return None
    rows = np.flatnonzero(errors & (table.doubts >= _SURE))
    return [
        {
            "file": table.files[row],
            "label": outcomes.classes[outcomes.labels[row]],
            "likely": outcomes.classes[outcomes.predictions[row]],
        }
        for row in rows[np.argsort(-table.doubts[rows], kind="stable")]
    ]


def _could_miss(scan: Scan) -> Entry:
    """The highest error rate that a small slice could have unnoticed; None if it could have any."""
    size = max(LEAST_PEOPLE, round(_MISSED_SHARE * scan.total))
    result: Entry = {"n": len(scan.rows), "share": min(1.0, size / scan.total), "error_rate": None}
    if scan.total < size + LEAST_PEOPLE:
        return result
    counts = np.arange(size + 1.0)
    elsewhere = scan.errors / scan.total * (scan.total - size)
    found = evidence(counts, np.array(size), counts + elsewhere, scan.total)
    # It cannot hold more errors than the whole class has.
    rate = float(clopper_pearson(np.array(min(scan.errors / size, 1)), np.array(size)).high)
    if scan.errors and len(enough := counts[found >= max(scan.threshold, 1)]):
        rate = min(rate, float(special.betaincinv(enough[0], size - enough[0] + 1, _POWER)))
    return result | {"error_rate": rate if rate < 1 else None}
