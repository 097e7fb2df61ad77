"""Gaps between the best- and worst-served groups, and whether chance explains them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairface_tf.fairness.groupings import SMALL_TOGETHER, UNNAMED
from fairface_tf.fairness.intervals import ENOUGH_EVIDENCE, Rate, join_rates
from fairface_tf.fairness.rates import GroupRates

GAP_NAMES = {
    "accuracy_gap": "accuracy gap",
    "demographic_parity_gap": "demographic-parity gap",
    "equal_opportunity_gap": "equal-opportunity gap",
    "equalized_odds_gap": "equalized-odds gap",
}
GAP_RATES = {
    "accuracy_gap": ("accuracy",),
    "demographic_parity_gap": ("selection_rate",),
    "equal_opportunity_gap": ("recall",),
    "equalized_odds_gap": ("recall", "fpr"),
}
RATES_COMPARED = ("accuracy", "selection_rate", "recall", "fpr")
# Of alpha, for pairs with a small group in them, so that many of those do not blunt the others.
_SMALL_SHARE = 0.2
_LEADERS = 32  # Only the best groups can be the better side of the widest pair.

Gap = dict[str, Any]


class Lags:
    """How far each group is behind the others in one rate, from pairs' differences (MOVER).

    Arrays have an entry per group that has the rate, and one more for the small groups together.
    Any pair could raise a `least` by luck, so `alpha` is shared among the pairs, with
    `small_share` of it for those with a small group. `most` fails only if it fails for the one
    truly widest pair, so it needs no correction.
    """

    def __init__(
        self, rates: GroupRates, name: str, k: int | None, alpha: float, small_share: float
    ) -> None:
        self.name, self._grouping = name, rates.grouping
        self.estimated = rates.grouping.estimated
        self.label = None if k is None else rates.outcomes.classes[k]
        self._private: Any = np.zeros(rates.tally.groups, dtype=bool)
        if k is None:
            rate = rates.accuracy
        elif name == "selection_rate":
            rate = rates.selected(k)
        elif name == "recall":
            rate, self._private = rates.recall[:, k], rates.private[:, k]
        else:
            rate, self._private = rates.false_alarms[:, k], np.delete(rates.private, k, 1).all(1)
        self._rows = np.flatnonzero(rate.total > 0)
        self.defined = len(self._rows) > 1
        if not self.defined:
            return
        self.checkable = np.sort(rate.evidence)[:-1].sum() >= ENOUGH_EVIDENCE
        small = (rate.total > 0) & ~rate.judged
        pools = [rates.tally.pool(rate, small)] if small.sum() > 1 else []
        rate = join_rates([rate[self._rows], *pools])
        self.shown = rate.value
        self.pooled = np.arange(len(rate.total)) >= len(self._rows)
        self.judged = rate.judged & ~self.pooled
        self._bound(rate.complement() if name == "fpr" else rate, alpha, small_share)

    def group(self, index: int) -> dict[str, str]:
        if self.pooled[index]:
            return self._grouping.stand_in(SMALL_TOGETHER)
        row = self._rows[index]
        return self._grouping.stand_in(UNNAMED) if self._private[row] else self._grouping.group(row)

    def gap(self) -> Gap | None:
        """The widest gap among the groups that are judged or that rule out chance."""
        clear = np.flatnonzero(self.least > 0)
        # The small groups together are named only if no one group is behind.
        clear = clear if self.pooled[clear].all() else clear[~self.pooled[clear]]
        clear = clear[np.argsort(-self.least[clear], kind="stable")]
        clearest = [clear[0], self.leader[clear[0]]] if len(clear) else []
        ranked = np.union1d(np.flatnonzero(self.judged), [*clear, *clearest]).astype(int)
        if len(ranked) < 2:
            return None
        widest = self._pair(ranked)
        low = float(self.least[clear[0]]) if clearest else 0.0
        return widest | {
            "interval": [low, float(np.clip(self.most.max(), widest["value"], 1))],
            "groups_compared": len(self._rows),
            "beyond_chance": bool(clearest),
            # The extremes are often small groups, so the pair that rules out chance may be another.
            "evidence": self._pair(np.array(clearest)) if clearest else None,
            "behind": [self.group(index) for index in clear.tolist()],
        }

    def _pair(self, among: np.ndarray) -> dict[str, Any]:
        order = among[np.argsort(self.shown[among], kind="stable")]
        lowest, highest = (
            {"group": self.group(end), "value": float(self.shown[end])} for end in order[[0, -1]]
        )
        about = {"rate": self.name, "class": self.label, "lowest": lowest, "highest": highest}
        return {"value": float(np.ptp(self.shown[among])), **about}

    def _bound(self, rate: Rate, alpha: float, small_share: float) -> None:
        """Here higher is better. Matrices have a row per leading group and a column per group."""
        value, low, high = rate.estimate()
        self.value = value
        keys = [-value, -low, -high, np.where(self.judged, -value, 1)]
        top = np.unique([np.argsort(key, kind="stable")[:_LEADERS] for key in keys])
        ahead = value[top, None] - value
        most = ahead + np.hypot((high - value)[top, None], value - low)
        most[np.arange(len(top)), top] = 0
        most[self.pooled[top]] = 0
        self.most = np.where(self.pooled, 0, most.max(axis=0))

        def least(share: float, pairs: int) -> np.ndarray:
            _, low, high = rate.estimate(alpha * share / max(pairs, 1))
            return ahead - np.hypot((value - low)[top, None], high - value)

        pairs, large = (n * (n - 1) // 2 for n in (len(value), int(self.judged.sum())))
        share = 1.0 if not large else small_share if pairs > large else 0.0
        bounds = least(1 - share, large) if large else least(share, pairs)
        if large and share:
            both = self.judged[top, None] & self.judged
            bounds = np.where(both, bounds, least(share, pairs - large))
        self.least, self.leader = bounds.max(axis=0), top[bounds.argmax(axis=0)]


def lags_in(
    rates: GroupRates,
    name: str,
    classes: Sequence[int],
    alpha: float,
    small_share: float = _SMALL_SHARE,
) -> list[Lags]:
    """One per class in which at least two groups have the rate; they share `alpha`."""
    each_class = [None] if name == "accuracy" else list(classes)
    found = (Lags(rates, name, k, alpha / len(each_class), small_share) for k in each_class)
    return [lags for lags in found if lags.defined]


def classes_compared(rates: GroupRates, name: str) -> list[int]:
    """The positive class if there is one, and otherwise every class."""
    outcomes = rates.outcomes
    # Or a model could even out how often it says yes by not answering.
    both = name == "selection_rate" and outcomes.unanswered.any()
    every = outcomes.positive is None or both
    return list(range(len(outcomes.classes))) if every else [outcomes.positive or 0]


def find_gaps(rates: GroupRates, alpha: float) -> dict[str, Gap | None]:
    """The four gaps of a grouping. All their lower bounds hold together, but for `alpha`."""
    by_rate = {}
    for name in RATES_COMPARED:
        lags = lags_in(rates, name, classes_compared(rates, name), alpha / len(RATES_COMPARED))
        by_rate[name] = widest([each.gap() for each in lags])
    gaps = {}
    for key, names in GAP_RATES.items():
        parts = [by_rate[name] for name in names]
        shown = all(parts) or any(part and part["beyond_chance"] for part in parts)
        gaps[key] = widest(parts) if shown else None
    return gaps


def sureness(gap: Gap) -> tuple[bool, bool, float]:
    """Sorts the clearest gap first, and one that names a group before one that cannot."""
    behind = gap.get("behind") or [{}]
    return not gap["beyond_chance"], SMALL_TOGETHER in behind[0].values(), -gap["interval"][0]


def widest(gaps: list[Gap | None]) -> Gap | None:
    """The largest gap, with bounds on the largest true gap, which may be another of them."""
    defined = [gap for gap in gaps if gap]
    if not defined:
        return None
    largest = max(defined, key=lambda gap: gap["value"])
    by_sureness = sorted(defined, key=sureness)
    surest = by_sureness[0]
    behind = {tuple(group.items()): group for gap in by_sureness for group in gap["behind"]}
    return largest | {
        "interval": [surest["interval"][0], max(gap["interval"][1] for gap in defined)],
        "beyond_chance": surest["beyond_chance"],
        "evidence": surest["evidence"],
        "behind": list(behind.values()),
    }
