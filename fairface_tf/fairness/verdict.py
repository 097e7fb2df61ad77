"""What a report concludes from its rates: who is served worst, and who cannot be judged."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairface_tf.fairness.finding import clear_gaps
from fairface_tf.fairness.intervals import ENOUGH_EVIDENCE
from fairface_tf.fairness.rates import GroupRates
from fairface_tf.fairness.worst import Ranking

Entry = dict[str, Any]


def draw_verdict(result: Entry, measured: Sequence[GroupRates]) -> Entry:
    """The keys `worst_group`, `worst_cell`, `too_small` and `majority` of a metrics.json.

    `result` holds its rates and gaps, and `measured` is as `Ranking` takes it.
    """
    entries = [{"group": {}, "estimated": False, **result["overall"]}, *result["groups"]]
    groups, cells = Ranking(measured, by_class=False), Ranking(measured, by_class=True)
    worst_group, worst_cell = None, None
    if place := groups.worst():
        worst_group = entries[place[0]]
    if place := cells.worst():
        entry, label = entries[place[0]], result["classes"][place[1]]
        worst_cell = _whose(entry) | {"label": label, **entry["per_class"][label]}
        worst_cell["small"] = bool(cells.small[place])
    return {
        "worst_group": worst_group,
        "worst_cell": worst_cell,
        "too_small": _too_small(result, entries, groups, cells),
        "majority": _majority(result["overall"]),
    }


def _too_small(result: Entry, entries: list[Entry], groups: Ranking, cells: Ranking) -> list[Entry]:
    """Groups, then cells of larger groups, that show no clear failure and could hide one."""
    behind = [group for gap, _ in clear_gaps(result) for group in gap["behind"]]
    open_groups = groups.small & ~groups.clear
    open_groups[0] = False
    open_cells = cells.small & ~cells.clear & ~cells.private & groups.rate.judged
    listed = []
    for ranking, places in [(groups, open_groups), (cells, open_cells)]:
        evidence = ranking.rate.evidence
        for row, k in np.argwhere(places):
            if ranking.by_class or entries[row]["group"] not in behind:
                size = {
                    "label": result["classes"][k] if ranking.by_class else None,
                    "n": int(ranking.rate.total[row, k]),
                    "correct": int(ranking.rate.count[row, k]),
                    "more_faces": math.ceil(ENOUGH_EVIDENCE - evidence[row, k]),
                }
                listed.append(_whose(entries[row]) | size)
    return listed


def _majority(overall: Entry) -> Entry:
    """The commonest class, and whether the model beats always answering it."""
    sizes = {name: cell["n"] for name, cell in overall["per_class"].items() if cell["n"]}
    name = max(sizes, key=sizes.__getitem__)
    share, beaten = sizes[name] / overall["n"], None
    if len(sizes) > 1:
        # With a rare class, balanced accuracy shows a gain that plain accuracy is too coarse for.
        floors = overall["intervals"]["accuracy"][0], overall["intervals"]["balanced_accuracy"][0]
        beaten = overall["accuracy"] > share and (floors[0] > share or floors[1] > 1 / len(sizes))
    return {"class": name, "accuracy": share, "beaten": beaten}


def _whose(entry: Entry) -> Entry:
    return {"group": entry["group"], "estimated": entry["estimated"]}
