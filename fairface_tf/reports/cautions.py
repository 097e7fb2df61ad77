"""What a reader must know to take a report rightly, for the page, terminal and model card."""

from fairface_tf.fairness.finding import listing
from fairface_tf.fairness.privacy import MIN_ESTIMATED_CELL
from fairface_tf.reports.fairness_tables import Entry, small_name


def cautions(result: Entry, most: int = 12) -> list[str]:
    """`result` is the contents of a metrics.json, which an earlier release may have written.

    No more than `most` small groups are named.
    """
    notes = list((result.get("search") or {}).get("notes", ()))
    if small := result.get("too_small"):
        needs = [f"{small_name(each)} (about {each['more_faces']} more)" for each in small]
        notes.append(
            f"Too small to judge, with the faces of other people that each needs: "
            f"{listing(needs, most)}."
        )
    if result.get("positive_evident") is False:
        notes.append(
            f"The positive class is not evident, so FPR and FNR are for {result['positive']} and "
            "a gate checks both classes. For a table, --positive names it."
        )
    singles = [each for each in result["groupings"] if len(each["columns"]) == 1]
    if estimated := [each["columns"][0] for each in singles if each["estimated"]]:
        notes.append(
            f"The groups in {' and '.join(estimated)} are a model's estimates, not facts about "
            f"people. Their cells of under {MIN_ESTIMATED_CELL} people are pooled."
        )
    if naming := result.get("not_crossed"):
        notes.append(
            f"No estimate is crossed with {' or '.join(naming)}, which could name someone."
        )
    return notes
