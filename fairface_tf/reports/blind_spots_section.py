"""What the search found for one label: its blind spots, and labels that may be wrong."""

from typing import Any

import pandas as pd

from fairface_tf.fairness.blind_spots import blind_spot_table
from fairface_tf.fairness.summary import could_miss
from fairface_tf.reports.cells import Cell, rate_cell
from fairface_tf.reports.figures import against_the_rest
from fairface_tf.reports.page import Section

TITLE = "Blind spots"
_MOST_DRAWN = 8
_SOURCES = {
    "measured": "Measured from the photos",
    "described": "Estimated by the describer, SigLIP",
    "typed": "Your phrases",
    "given": "Given columns",
    "estimated": "Estimated by the diversity classifier",
}

Entry = dict[str, Any]


def blind_spots_section(result: Entry) -> Section | None:
    if not (search := result["search"]):
        return None
    spots, searched = result["blind_spots"], {"Traits searched": _traits_table(search)}
    if not spots:
        text = f"None is beyond chance, though {could_miss(search)}."
        return Section(TITLE, text, searched)
    text = (
        "Kinds of face on which the model errs more than chance would give, clearest first. Black "
        "lines are 95% intervals, widened because each was picked from many. A trait that goes "
        f"with errors need not cause them. Besides these, {could_miss(search)}."
    )
    bars = _bar_rows(spots[:_MOST_DRAWN])
    drawn = {"Errors in each blind spot": against_the_rest(bars, "Share of the class missed")}
    return Section(
        TITLE,
        text,
        {TITLE: blind_spot_table(spots)} | searched,
        drawn,
        {TITLE: _shown(spots)},
    )


def wrong_labels_section(result: Entry) -> Section | None:
    if not (listed := (result["search"] or {}).get("likely_wrong_labels")):
        return None
    text = (
        "Here the model disagrees with the label, and so does a second one, built on the describer "
        "without seeing the face. Look at the photos before you change any. They count as errors "
        "in every rate."
    )
    return Section("Likely wrong labels", text, {"Likely wrong labels": pd.DataFrame(listed)})


def _traits_table(search: Entry) -> pd.DataFrame:
    names = search["traits"]
    rows = [(words, ", ".join(names[key])) for key, words in _SOURCES.items() if key in names]
    if "cluster" in names:
        rows.append(("Clusters of alike faces", str(len(names["cluster"]))))
    return pd.DataFrame(rows, columns=["Source", "Traits"])


def _bar_rows(spots: list[Entry]) -> pd.DataFrame:
    rows = [
        (
            f"{spot['words']} on {spot['whom']}",
            *(spot["error_rate"], *spot["interval"]),
            *(spot["rest_error_rate"], *spot["rest_interval"]),
        )
        for spot in spots
    ]
    columns = ["name", "value", "low", "high", "rest_value", "rest_low", "rest_high"]
    return pd.DataFrame(rows, columns=columns)


def _shown(spots: list[Entry]) -> pd.DataFrame:
    rows = [
        (
            spot["label"],
            spot["whom"],
            rate_cell(spot["error_rate"], spot["interval"], (spot["errors"], spot["n"])),
            rate_cell(spot["rest_error_rate"], spot["rest_interval"]),
            Cell("; ".join(each["whom"] for each in spot["related"]), tone="quiet", numeric=False),
        )
        for spot in spots
    ]
    return pd.DataFrame(rows, columns=["Class", "Whom", "Missed", "Others", "This also explains"])
