"""Of the slices that are beyond chance, picks those that explain the others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from fairface_tf.fairness.scan import Scan
from fairface_tf.fairness.slices import Slice
from fairface_tf.fairness.traits import Trait

_MOST_PER_CLASS, _MOST_RELATED = 4, 4
# A slice is explained by others if it keeps less than this share of its evidence beside them.
_KEPT = 0.5
# About the evidence that the best of a trait's slices has by chance.
_BY_CHANCE = 2.0
# What the user gave outranks an estimate that fits as well. A cluster must fit far better.
_TRUST = {"given": 1.2, "typed": 1.2, "cluster": 0.6}


@dataclass
class Lead:
    """A slice whose errors are beyond chance, and those that it explains."""

    scan: Scan
    slice: Slice
    evidence: float
    threshold: float
    rank: tuple[bool, float]  # the highest is named first
    related: list["Lead"] = field(default_factory=list)


def find_leads(
    scans: Sequence[Scan],
    may_pair: Callable[[Trait, Trait], bool],
    may_name: Callable[[Scan, Slice], bool],
    suspects: Collection[str] = (),
) -> list[Lead]:
    """Clearest first. Traits named in `suspects` come after all others."""
    best = [_best_by_trait(scan) for scan in scans]
    leads = []
    for number, scan in enumerate(scans):
        singles = zip(scan.slices, scan.evidence.tolist(), strict=True)
        clear = [(*each, scan.threshold) for each in singles if each[1] >= scan.threshold]
        candidates = []
        for each, evidence, threshold in clear + scan.pairs(may_pair):
            # A shortcut helps one class where it harms another, so other classes bear witness.
            others = best[:number] + best[number + 1 :]
            support = sum(other.get(each.name, 0) for other in others)
            trust = min(_TRUST.get(trait.source, 1) for trait in each.traits)
            worth = trust * (evidence + support) - threshold
            plain = not any(trait.name in suspects for trait in each.traits)
            if may_name(scan, each):
                candidates.append(Lead(scan, each, evidence, threshold, (plain, worth)))
        leads += _explaining(scan, candidates)

    def order(lead: Lead) -> tuple[tuple[bool, float], float]:
        """A trait's classes share their evidence, so among them a class's own decides."""
        return max(each.rank for each in leads if each.slice.name == lead.slice.name), lead.evidence

    return sorted(leads, key=order, reverse=True)


def _best_by_trait(scan: Scan) -> dict[str, float]:
    best: dict[str, float] = {}
    for each, evidence in zip(scan.slices, np.abs(scan.evidence), strict=True):
        best[each.name] = max(best.get(each.name, 0), evidence - _BY_CHANCE)
    return best


def _explaining(scan: Scan, candidates: list[Lead]) -> list[Lead]:
    # Only the best cut of each trait's end goes on.
    ranked = sorted(candidates, key=lambda lead: lead.rank, reverse=True)
    waiting = [
        lead for n, lead in enumerate(ranked) if not any(_same(lead, old) for old in ranked[:n])
    ]
    leads: list[Lead] = []
    known = np.zeros(len(scan.rows), bool)
    while waiting and len(leads) < _MOST_PER_CLASS:
        lead, *others = waiting
        leads.append(lead)
        known |= lead.slice.faces
        left = scan.evidence_given([each.slice for each in others], known)
        waiting = []
        for other, evidence in zip(others, left, strict=True):
            if evidence >= _KEPT * other.evidence:
                waiting.append(other)
            elif len(other.slice.traits) == 1 and len(lead.related) < _MOST_RELATED:
                lead.related.append(other)
    return leads


def _same(lead: Lead, other: Lead) -> bool:
    """The same traits, and the same ends of them."""
    first, second = lead.slice, other.slice
    return set(first.traits) == set(second.traits) and bool((first.faces & second.faces).any())
