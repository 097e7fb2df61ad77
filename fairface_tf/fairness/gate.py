"""Thresholds that a model must meet, for use in continuous integration."""

from dataclasses import asdict, dataclass

import numpy as np

from fairface_tf.errors import InputError
from fairface_tf.fairness.intervals import ENOUGH_EVIDENCE, clopper_pearson
from fairface_tf.fairness.readings import Reading, Readings
from fairface_tf.fairness.report import FairnessReport


@dataclass(frozen=True)
class Thresholds:
    """Least and greatest acceptable values, as fractions. None leaves a figure unchecked.

    A group with enough evidence misses on its measured value, and a smaller one when its interval
    lies beyond the limit. With `strict`, every 95% interval must also lie within the limit.
    """

    min_accuracy: float | None = None
    min_balanced_accuracy: float | None = None
    min_worst_group: float | None = None
    min_worst_cell: float | None = None
    max_mafr: float | None = None
    max_accuracy_gap: float | None = None
    max_demographic_parity_gap: float | None = None
    max_equal_opportunity_gap: float | None = None
    max_equalized_odds_gap: float | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        for name, limit in self.limits().items():
            if not 0 <= limit <= 1:
                raise InputError(f"The threshold {name} is a fraction from 0 to 1, not {limit:g}.")
        if self.strict and not self.limits():
            raise InputError("A strict gate needs a threshold, such as --min-worst-group 0.85.")

    def limits(self) -> dict[str, float]:
        given = asdict(self).items()
        return {name: limit for name, limit in given if limit is not None and name != "strict"}

    def misses(self, report: FairnessReport) -> list[str]:
        """A line per missed threshold, naming every group that misses it, worst first.

        A figure that cannot be measured is a miss.
        """
        lines = (
            _Limit(name, limit, self.strict).miss(report.readings(name.split("_", 1)[1]))
            for name, limit in self.limits().items()
        )
        return [line for line in lines if line]


@dataclass(frozen=True)
class _Limit:
    name: str
    value: float
    strict: bool

    @property
    def is_least(self) -> bool:
        return self.name.startswith("min_")

    def excess(self, value: float) -> float:
        # Rounded so that 0.9 - 0.85 meets a limit of 0.05.
        return round(self.value - value if self.is_least else value - self.value, 12)

    def miss(self, readings: Readings) -> str:
        failed = [each for each in readings.each if self.excess(each.established) > 0]
        if any(not (each.judged or each.pooled) for each in failed):
            failed = [each for each in failed if not each.pooled]  # The culprit is named already.
        failed.sort(key=lambda each: -self.excess(each.established))
        sentences = [self._failures(failed)] if failed else []
        if self.strict:
            open_ = [
                each
                for each in readings.each
                if self.excess(each.established) <= 0 < self.excess(each.worst_case)
                and not each.pooled
            ]
            open_.sort(key=lambda each: -self.excess(each.worst_case))
            sentences += [self._unproven(open_)] if open_ else []
        if not sentences and not readings.checkable:
            sentences.append(
                f"{readings.name} is undefined, so {self.name} = {self.value:g} cannot be checked. "
                f"Are groups given, with {ENOUGH_EVIDENCE} people's faces of each class to compare?"
            )
        if sentences and readings.both_classes:
            sentences.append(
                "No positive class is evident, so both were checked. For a table, give --positive."
            )
        return " ".join(sentences)

    def _failures(self, failed: list[Reading]) -> str:
        first, *others = failed
        side, bound = ("below", "at most") if self.is_least else ("above", "at least")
        details = [first.about] if first.about else []
        if not first.judged:
            details.append(f"{bound} {first.established:.4f}, allowing for chance")
        detail = f" ({'; '.join(details)})" if details else ""
        text = f"{first.subject} is {first.value:.4f}{detail}, {side} the limit of {self.value:g}."
        named = [f"{_name(each)} ({each.value:.4f})" for each in others]
        return f"{text} Also {side} it: {'; '.join(named)}." if others else text

    def _unproven(self, readings: list[Reading]) -> str:
        named = [
            f"{_name(each)} could be {each.worst_case:.4f}{self._more_faces(each)}"
            for each in readings
        ]
        return f"Not shown to meet {self.name} = {self.value:g}: {'; '.join(named)}."

    def _more_faces(self, reading: Reading) -> str:
        if reading.evidence is None:
            return ""
        more = np.unique(np.geomspace(1, 1e6, 300).round())
        low = clopper_pearson(np.full(len(more), reading.value), reading.evidence + more).low
        if not (low >= self.value).any():
            return ""
        needed = float(f"{more[(low >= self.value).argmax()]:.2g}")
        return f" (about {needed:,.0f} more faces at this rate would show it)"


def _name(reading: Reading) -> str:
    """The reading in a list, where the figure itself has been named."""
    if reading.subject.startswith("MAFR"):
        return f"{reading.subject} {reading.about}".strip()
    return reading.about or reading.subject[0].lower() + reading.subject[1:]
