"""Puts a report's result into words, with the clearest failure first."""

from collections.abc import Sequence
from typing import Any

from fairface_tf.fairness.gaps import sureness
from fairface_tf.fairness.groupings import SMALL_TOGETHER, group_name

# Demographic parity is left out: it also moves with how common the label is in each group.
ERROR_GAPS = ("accuracy_gap", "equal_opportunity_gap", "equalized_odds_gap")
RATE_NAMES = {
    "accuracy": "it is",
    "recall": "recall of class {} is",
    "fpr": "the false-positive rate of class {} is",
}
_MOST_NAMED = 5

Entry = dict[str, Any]


def percent(value: float) -> str:
    return f"{100 * value:.1f}%"


def span(interval: Sequence[float]) -> str:
    return f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}"


def listing(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    rest = f"; and {len(names) - most:,} more" if len(names) > most else ""
    return "; ".join(names[:most]) + rest


def clear_gaps(result: Entry) -> list[tuple[Entry, Entry]]:
    """The gaps in errors that are beyond chance, each with its grouping, clearest first."""
    gaps = [(each[key], each) for each in result["groupings"] for key in ERROR_GAPS if each[key]]
    return sorted(
        (pair for pair in gaps if pair[0]["beyond_chance"]),
        key=lambda pair: sureness(pair[0]),
    )


def state_finding(result: Entry) -> str:
    """`result` is the contents of a metrics.json."""
    overall = result["overall"]
    opening = (
        f"Accuracy is {percent(overall['accuracy'])} (95% interval "
        f"{span(overall['intervals']['accuracy'])}) on {overall['n']:,} faces"
    )
    if not result["groups"]:
        cell = result["worst_cell"]
        lowest = (
            cell and f", and recall is lowest for {cell['label']}, at {percent(cell['recall'])}"
        )
        sentences = [f"{opening}{lowest or ''}."]
    elif gaps := clear_gaps(result):
        sentences = [opening + _gap(*gaps[0], result), _others_behind(gaps)]
        sentences.append(failing_cell(result, named=gaps[0][0]["behind"][0]))
    elif (worst := result["worst_group"]) and worst["small"]:
        sentences = [
            f"{opening}, but {percent(worst['accuracy'])} on the {worst['n']:,} of "
            f"{group_name(worst['group'], worst['estimated'])}, lower than chance would give.",
            failing_cell(result, named=worst["group"]),
        ]
    elif cell := failing_cell(result, named=None):
        sentences = [f"{opening}, but r{cell[1:]}"]
    else:
        sentences = [opening + _no_gap(result)]
    sentences += [_unanswered(result), _against_majority(result), _first_blind_spot(result)]
    return " ".join(filter(None, sentences))


def group_finding(result: Entry) -> str:
    """The finding without its blind spot, for where that is shown already."""
    return str(result["finding"]).removesuffix(_first_blind_spot(result)).rstrip()


def _first_blind_spot(result: Entry) -> str:
    return next((spot["description"] for spot in result.get("blind_spots") or ()), "")


def group_behind(result: Entry) -> str:
    """The group that is most clearly behind, if any is by more than chance."""
    if gaps := clear_gaps(result):
        gap, grouping = gaps[0]
        return group_name(gap["behind"][0], grouping["estimated"])
    for worst in (result["worst_group"], result["worst_cell"]):
        if worst and worst["small"] and worst["group"]:  # A small one is worst only if clearly so.
            return group_name(worst["group"], worst["estimated"])
    return ""


def _gap(gap: Entry, grouping: Entry, result: Entry) -> str:
    evidence = gap["evidence"]
    rate, label = evidence["rate"], evidence["class"]
    ends = [(evidence[end]["value"], evidence[end]["group"]) for end in ("lowest", "highest")]
    if rate == "fpr":
        ends.reverse()
        if result["positive_evident"] is False:  # Recall reads the same whichever is positive.
            rate, label = "recall", next(name for name in result["classes"] if name != label)
            ends = [(1 - value, group) for value, group in ends]
    behind, ahead = (
        f"{percent(value)} for {group_name(group, grouping['estimated'])}" for value, group in ends
    )
    subject = RATE_NAMES[rate].format(label)
    return f", but {subject} {behind} against {ahead}, a gap larger than chance would give."


def _others_behind(gaps: list[tuple[Entry, Entry]]) -> str:
    named: list[dict[str, str]] = []
    names = []
    for gap, grouping in gaps:
        for group in gap["behind"]:
            # An intersection within a group that is named, or the reverse, is no news.
            nested = any(group.items() <= g.items() or g.items() <= group.items() for g in named)
            if not nested and not (named and SMALL_TOGETHER in group.values()):
                named.append(group)
                names.append(group_name(group, grouping["estimated"]))
    return f"Also behind by more than chance: {listing(names[1:])}." if names[1:] else ""


def _no_gap(result: Entry) -> str:
    overall, worst = result["overall"], result["worst_group"]
    if overall["accuracy_gap"] is None:
        return "; fewer than two groups have enough faces to compare them."
    judged = " of the groups that can be judged" * any(g["small"] for g in result["groups"])
    most = overall["intervals"]["accuracy_gap"][1]
    return (
        f" and lowest{judged} for {group_name(worst['group'], worst['estimated'])}, at "
        f"{percent(worst['accuracy'])}; no gap in errors is larger than chance would give, "
        f"though one of up to {100 * most:.1f} points in accuracy cannot be ruled out."
    )


def failing_cell(result: Entry, named: dict[str, str] | None) -> str:
    """A class can fail with no gap to show for it: in every group alike, or in a small cell."""
    cell = result["worst_cell"]
    if not cell or cell["group"] == named or not (cell["small"] or cell["interval"][1] < 0.5):
        return ""
    return (
        f"Recall of class {cell['label']} is only {cell['correct']:,} of {cell['n']:,} for "
        f"{group_name(cell['group'], cell['estimated'])}."
    )


def _unanswered(result: Entry) -> str:
    if not (count := result["overall"]["unanswered"]):
        return ""
    text = f"Faces without an answer count as wrong: {count:,}"
    usual = count / result["overall"]["n"]
    most = max(result["groups"], key=lambda e: e["unanswered"] - usual * e["n"], default=None)
    if most and most["unanswered"] > 1.5 * usual * most["n"]:
        name = group_name(most["group"], most["estimated"])
        text += f", with {most['unanswered']:,} of the {most['n']:,} in {name}"
    return f"{text}."


def _against_majority(result: Entry) -> str:
    overall, majority = result["overall"], result["majority"]
    if majority["beaten"] is not False:
        return ""
    always = f"always answering {majority['class']}, which scores {percent(majority['accuracy'])}"
    if overall["accuracy"] > majority["accuracy"]:
        return f"Allowing for chance, the model does no better than {always}."
    present = sum(cell["n"] > 0 for cell in overall["per_class"].values())
    if overall["intervals"]["balanced_accuracy"][0] > 1 / present:
        return (
            f"On accuracy the model does no better than {always}, though its balanced accuracy "
            f"is {percent(overall['balanced_accuracy'])}."
        )
    return f"The model does no better than {always}."
