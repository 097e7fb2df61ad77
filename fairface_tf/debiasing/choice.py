"""Which debiasing method a training used, and how `auto` chose it."""

from dataclasses import dataclass, field

# Counter-examples. A fifth as many among the test faces can show a gain of about 30 points.
_ENOUGH = 150


@dataclass(frozen=True)
class Candidate:
    """A method's scores as a probe, out of fold."""

    method: str
    balanced_over_cells: float
    worst_cell: float | None
    accuracy: float


@dataclass(frozen=True)
class Shortcut:
    """A trait that the label is tied to, and the kind of training face that defies it."""

    trait: str
    words: str  # the class
    whom: str
    people: int | None  # of that class and kind; None for under ten

    def to_collect(self) -> str:
        """Advice if those are too few, or ""."""
        if (more := _ENOUGH - (self.people or 0)) <= 0:
            return ""
        return f"collect about {-(-more // 10) * 10} more examples of {self.words} on {self.whom}"


@dataclass(frozen=True)
class Choice:
    method: str
    reason: str = ""
    candidates: list[Candidate] = field(default_factory=list)
    # Of `traits`: what is balanced away, and what is left alone as the label's own.
    shortcuts: list[Shortcut] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
