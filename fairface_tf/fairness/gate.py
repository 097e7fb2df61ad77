"""Thresholds that a model must meet, for use in continuous integration."""

from dataclasses import asdict, dataclass

from fairface_tf.errors import InputError
from fairface_tf.fairness.gaps import GAP_NAMES
from fairface_tf.fairness.groupings import MIN_RANKED, group_name
from fairface_tf.fairness.report import FairnessReport


@dataclass(frozen=True)
class Thresholds:
    """Least and greatest acceptable values, as fractions. None leaves a figure unchecked."""

    min_accuracy: float | None = None
    min_balanced_accuracy: float | None = None
    min_worst_group: float | None = None
    min_worst_cell: float | None = None
    max_mafr: float | None = None
    max_accuracy_gap: float | None = None
    max_demographic_parity_gap: float | None = None
    max_equal_opportunity_gap: float | None = None
    max_equalized_odds_gap: float | None = None

    def __post_init__(self) -> None:
        for name, limit in self.limits().items():
            if not 0 <= limit <= 1:
                raise InputError(f"The threshold {name} is a fraction from 0 to 1, not {limit:g}.")

    def limits(self) -> dict[str, float]:
        return {name: limit for name, limit in asdict(self).items() if limit is not None}

    def misses(self, report: FairnessReport) -> list[str]:
        """A sentence per missed threshold. A figure that cannot be measured is a miss."""
        figures = _figures(report)
        missed = []
        for name, limit in self.limits().items():
            bound, key = name.split("_", 1)
            subject, value = figures[key]
            if value is None:
                missed.append(
                    f"{subject} is undefined, so {name} = {limit:g} cannot be checked. "
                    f"Are groups given, each with {MIN_RANKED} faces of each class?"
                )
            # Rounded so that 0.9 - 0.85 meets a limit of 0.05.
            elif round(limit - value if bound == "min" else value - limit, 12) > 0:
                side = "below" if bound == "min" else "above"
                missed.append(f"{subject} is {value:.4f}, {side} the limit of {limit:g}.")
        return missed


def _figures(report: FairnessReport) -> dict[str, tuple[str, float | None]]:
    result = report.to_dict()
    overall, group, cell = result["overall"], result["worst_group"], result["worst_cell"]
    figures = {
        "accuracy": ("Accuracy", overall["accuracy"]),
        "balanced_accuracy": ("Balanced accuracy", overall["balanced_accuracy"]),
        "mafr": ("MAFR", overall["mafr"]),
        "worst_group": ("The worst group's accuracy", None),
        "worst_cell": ("The worst cell's recall", None),
        **{key: (f"The {name}", overall[key]) for key, name in GAP_NAMES.items()},
    }
    if group:
        name = group_name(group["group"], group["estimated"])
        figures["worst_group"] = f"Accuracy for {name}", group["accuracy"]
    if cell:
        name = group_name(cell["group"], cell["estimated"]) or "all faces"
        figures["worst_cell"] = f"Recall of {cell['label']} for {name}", cell["recall"]
    return figures
