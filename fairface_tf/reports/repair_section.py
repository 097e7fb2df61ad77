"""Each blind spot before and after the repair."""

from typing import Any

import pandas as pd

from fairface_tf.fairness.proof import is_proved, state_change, state_cost
from fairface_tf.reports.cells import Cell, rate_cell
from fairface_tf.reports.figures import before_and_after
from fairface_tf.reports.page import Section

TITLE = "Repair"
_MOST_DRAWN = 8

Entry = dict[str, Any]


def repair_lines(result: Entry) -> list[str]:
    """For the terminal and the model card. `result` is the contents of a metrics.json."""
    if not (repair := result.get("repair")):
        return []
    lines = [f"{_verdict(spot)}: {state_change(spot)}." for spot in _spots(repair)]
    if not repair["blind_spots"]:
        lines.append("Without the repair, no blind spot is beyond chance on these faces.")
    collect = [f"For a surer repair and proof, {advice}." for advice in repair["collect"]]
    return [*lines, state_cost(repair["overall"]), *collect]


def repair_section(result: Entry) -> Section | None:
    if not (repair := result["repair"]):
        return None
    spots = _spots(repair)
    text = (
        "The same model was trained again without the repair, and both were scored on the same "
        "held-out faces. Intervals are paired, and allow for each blind spot having been picked. "
        "They cover the luck of the faces, not of training."
    )
    text = "\n\n".join([text, " ".join(repair_lines(result)[len(spots) :])])
    if not spots:
        return Section(TITLE, text)
    table = pd.DataFrame(spots).assign(verdict=list(map(_verdict, spots)))
    table[["low", "high"]] = table.pop("interval").tolist()
    rows = table.assign(name=table["words"] + " on " + table["whom"]).head(_MOST_DRAWN)
    drawn = {"Before and after the repair": before_and_after(rows, "Share of the class missed")}
    return Section(TITLE, text, {TITLE: table.drop(columns="words")}, drawn, {TITLE: _shown(spots)})


def _spots(repair: Entry) -> list[Entry]:
    return [*repair["blind_spots"], *repair["new_blind_spots"]]


def _verdict(spot: Entry) -> str:
    if is_proved(spot):
        return "Better"
    return "Made worse" if spot["interval"][0] > 0 else "Not proved"


def _shown(spots: list[Entry]) -> pd.DataFrame:
    tones = {"Better": "good", "Made worse": "bad", "Not proved": "quiet"}
    rows = [
        (
            spot["label"],
            spot["whom"],
            spot["n"],
            rate_cell(spot["before"]),
            rate_cell(spot["after"]),
            rate_cell(spot["change"], spot["interval"], sign="+"),
            Cell(_verdict(spot), tone=tones[_verdict(spot)], numeric=False),
        )
        for spot in spots
    ]
    columns = ["Class", "Whom", "Faces", "Missed before", "After", "Change", "Verdict"]
    return pd.DataFrame(rows, columns=columns)
