"""The three sentences that a report opens with: how good, whom it fails, and what to do."""

from typing import Any

from fairface_tf.fairness.finding import failing_cell, group_behind, percent, span
from fairface_tf.fairness.proof import state_repair

Entry = dict[str, Any]


def summarise(result: Entry) -> list[str]:
    """`result` is the contents of a metrics.json."""
    sentences = [_how_good(result), _whom(result), _what_to_do(result)]
    if measured_groups(result):
        return sentences
    # That must not be missed, so it comes first.
    if failure_of(result) or result["search"]:
        return [f"{no_groups(result)}: {_lowered(sentences[0])}", *sentences[1:]]
    return [f"{no_groups(result)}, so whom it fails is unknown.", sentences[0], sentences[2]]


def measured_groups(result: Entry) -> bool:
    return bool(result["groups"] or "described" in (result["search"] or {}).get("traits", ()))


def no_groups(result: Entry) -> str:
    return "No groups were measured" + ", only traits such as light" * bool(result["search"])


def failure_of(result: Entry) -> str:
    """The clearest failure beyond chance, as a sentence, or ""."""
    if result["blind_spots"]:
        return str(result["blind_spots"][0]["description"])
    if behind := group_behind(result):
        return f"It does worse than chance would give on {behind}."
    return failing_cell(result, named=None)


def could_miss(search: Entry) -> str:
    """The largest blind spot that the search might not have found."""
    if not search["could_miss"]:
        return "no face could be looked at"
    worst = max(search["could_miss"], key=lambda each: each["error_rate"] or 1)
    if worst["error_rate"] is None:
        return f"the faces of {worst['words']} ({worst['n']:,}) are too few to rule out any"
    return (
        f"one with up to {worst['error_rate']:.0%} errors on {worst['share']:.0%} of "
        f"{worst['words']} could have been missed"
    )


def _how_good(result: Entry) -> str:
    overall, majority = result["overall"], result["majority"]
    faces = f"{overall['n']:,} face{'s' * (overall['n'] > 1)}"
    interval = span(overall["intervals"]["accuracy"])
    text = f"It is right on {percent(overall['accuracy'])} of {faces} ({interval})"
    if overall["unanswered"]:
        text += f", counting {overall['unanswered']:,} without an answer as wrong"
    link = "which is not shown to beat" if majority["beaten"] is False else "against"
    always = f'{percent(majority["accuracy"])} for always answering "{majority["class"]}"'
    return f"{text}, {link} {always}."


def _whom(result: Entry) -> str:
    if failure := failure_of(result):
        return failure
    if result["search"]:
        return f"No blind spot is beyond chance, though {could_miss(result['search'])}."
    if (gap := result["overall"]["intervals"]["accuracy_gap"]) is None:
        return "Fewer than two groups have enough faces to compare them."
    return (
        f"No group is behind by more than chance, though a gap of up to {100 * gap[1]:.0f} points "
        "cannot be ruled out."
    )


def _what_to_do(result: Entry) -> str:
    if result["repair"]:
        return state_repair(result["repair"])
    if result["blind_spots"]:
        spot = result["blind_spots"][0]
        return f"Train on more examples of {spot['words']} that are like those."
    if failure_of(result):
        return "Train on more faces of that kind."
    if result["majority"]["beaten"] is False:
        return "Check the labels, and collect more faces of the rarer classes."
    if not result["search"] and not result["groups"]:
        return "Give it group columns, or the photos, to find out."
    if not measured_groups(result):
        return "To search by age, gender, glasses and more, set traits.model=siglip."
    return "To rule out smaller failures, test on the faces of more people."


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
