"""For each figure that a gate can check: every group's reading of it, and what that proves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairface_tf.fairness.gaps import GAP_NAMES, GAP_RATES, Lags, classes_compared, lags_in
from fairface_tf.fairness.groupings import SMALL_TOGETHER, UNNAMED, group_name
from fairface_tf.fairness.intervals import Estimate
from fairface_tf.fairness.rates import GroupRates
from fairface_tf.fairness.worst import Ranking

_RATE_NAMES = {"recall": "recall of", "fpr": "FPR of", "selection_rate": "share predicted"}


class Reading(NamedTuple):
    """One measurement of a figure."""

    subject: str
    value: float
    # The value itself if there is enough evidence. Otherwise the better end of an interval that
    # allows for how many small groups are looked at.
    established: float
    worst_case: float  # The worse end of the 95% interval.
    judged: bool = True
    pooled: bool = False
    about: str = ""
    evidence: float | None = None  # Independent faces, for a plain fraction that may be shown.


@dataclass(frozen=True)
class Readings:
    """`checkable` says whether there is enough evidence for a pass to mean anything."""

    name: str
    each: list[Reading]
    checkable: bool
    both_classes: bool = False  # The figure depends on a positive class that is only a guess.


def read_figure(key: str, measured: Sequence[GroupRates]) -> Readings:
    """`key` is a threshold's name without min or max; `measured` is as `Ranking` takes it."""
    whole, *parts = measured
    if key in GAP_NAMES:
        return _gaps(key, parts)
    if key == "mafr":
        return _mafr(parts)
    if key == "worst_cell":
        return _worst("The worst cell's recall", Ranking(measured, by_class=True))
    if key == "worst_group":
        name = "The worst group's accuracy"
        return (
            _worst(name, Ranking(measured, by_class=False)) if parts else Readings(name, [], False)
        )
    name = key.replace("_", " ").capitalize()
    estimate = whole.accuracy.estimate() if key == "accuracy" else whole.balanced_accuracy
    value, low, _ = (float(end[0]) for end in estimate)
    evidence = float(whole.accuracy.evidence[0]) if key == "accuracy" else None
    each = [] if np.isnan(value) else [Reading(name, value, value, low, evidence=evidence)]
    return Readings(name, each, bool(each))


def _worst(name: str, ranking: Ranking) -> Readings:
    classes = ranking.measured[0].outcomes.classes

    def subject(group: dict[str, str], estimated: bool, k: int) -> str:
        rate = f"Recall of {classes[k]}" if ranking.by_class else "Accuracy"
        return f"{rate} for {group_name(group, estimated)}"

    places = [(each.grouping, g) for each in ranking.measured for g in range(each.tally.groups)]
    value, low, _ = ranking.rate.estimate()
    established = np.where(ranking.judged, value, ranking.ceiling)
    evidence, each = ranking.rate.evidence, []
    for row, k in np.argwhere(ranking.counted):
        (grouping, g), private = places[row], ranking.private[row, k]
        group = grouping.stand_in(UNNAMED) if private else grouping.group(g)
        each.append(
            Reading(
                subject(group, grouping.estimated, k),
                value[row, k],
                established[row, k],
                low[row, k],
                ranking.judged[row, k],
                evidence=None if private else evidence[row, k],
            )
        )
    pools = []
    for rates in ranking.measured[1:]:
        rate = ranking.rate_of(rates)
        small = (rate.total > 0) & ~rate.judged
        for k in np.flatnonzero(small.sum(axis=0) > 1).tolist():
            about = subject(rates.grouping.stand_in(SMALL_TOGETHER), rates.grouping.estimated, k)
            pools.append((about, rates.tally.pool(rate[:, k], small[:, k])))
    for about, pool in pools:
        alpha = ranking.measured[0].alpha / 2 / len(pools)
        share, floor, ceiling = (end[0] for end in pool.estimate(alpha))
        each.append(Reading(about, share, ceiling, floor, judged=False, pooled=True))
    return Readings(name, each, bool(ranking.judged.any()))


def _mafr(parts: Sequence[GroupRates]) -> Readings:
    if not parts:
        return Readings("MAFR", [], False)
    first = parts[0]
    both = first.outcomes.guessed and first.afr_weights[0] != first.afr_weights[1]
    choices = [first]
    if both:  # Swapping the weights is swapping the classes.
        identities, swapped = first.tally.identities, first.afr_weights[::-1]
        choices.append(GroupRates(first.outcomes, first.grouping, identities, swapped))
    each = []
    for n, rates in enumerate(choices):
        about = f"with {first.outcomes.classes[1 - n]} as positive" if both else ""
        each += [reading._replace(about=about) for reading in _mafr_readings(rates)]
    has_afr = ~np.isnan(first.afr.value)
    enough = has_afr.any() and first.tally.pool(first.accuracy, has_afr).judged[0]
    return Readings("MAFR", each, bool(enough), both)


def _mafr_readings(rates: GroupRates) -> Iterator[Reading]:
    def floats(estimate: Estimate) -> Iterator[float]:
        return map(float, estimate)

    has_afr, judged = ~np.isnan(rates.afr.value), rates.accuracy.judged
    if has_afr.any():
        value, low, high = floats(rates.mafr())
        all_judged = bool(judged[has_afr].all())
        yield Reading("MAFR", value, value if all_judged else low, high, all_judged)
        if not all_judged and judged[has_afr].any():
            value, _, high = floats(rates.mafr(judged))
            yield Reading("MAFR without the small groups", value, value, high)
    if not has_afr.all():  # A group that lacks a class has no AFR, but its errors still count.
        value, low, high = floats(rates.least_mafr())
        subject = "MAFR with the groups that lack a class"
        yield Reading(subject, value, low, high, judged=False, pooled=True)


def _gaps(key: str, parts: Sequence[GroupRates]) -> Readings:
    name = f"The {GAP_NAMES[key]}"
    both = key == "equal_opportunity_gap" and any(rates.outcomes.guessed for rates in parts)
    each, checkable = [], []
    for rate in GAP_RATES[key]:
        found = []
        for rates in parts:
            classes = [0, 1] if both else classes_compared(rates, rate)
            # Judged groups stand on their measured values, so the small ones get nearly all alpha.
            alpha = rates.alpha / len(parts) / len(GAP_RATES[key])
            found += lags_in(rates, rate, classes, alpha, small_share=0.99)
        each += [reading for lags in found for reading in _lag_readings(name, lags)]
        checkable.append(len({lags.label for lags in found if lags.checkable}) >= 1 + both)
    return Readings(name, each, all(checkable), both)


def _lag_readings(name: str, lags: Lags) -> Iterator[Reading]:
    rate = "" if lags.label is None else f"{_RATE_NAMES[lags.name]} {lags.label} for "
    best = int(np.where(lags.judged, lags.value, -1).argmax())
    for index, own in enumerate(lags.value):
        measured = lags.value[best] - own if lags.judged[index] else -np.inf
        judged = bool(measured >= lags.least[index])
        other = best if judged else lags.leader[index]
        behind, ahead = (group_name(lags.group(n), lags.estimated) for n in (index, other))
        yield Reading(
            name,
            lags.value[other] - own,
            max(measured, lags.least[index]),
            min(lags.most[index], 1),
            judged,
            bool(lags.pooled[index]),
            f"{rate}{behind}" + ("" if other == index else f" against {ahead}"),
        )
