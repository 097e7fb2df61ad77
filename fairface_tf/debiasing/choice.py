"""Which debiasing method a training used, and how `auto` chose it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Candidate:
    """A method's scores as a probe, out of fold."""

    method: str
    balanced_over_cells: float
    worst_cell: float | None
    accuracy: float


@dataclass(frozen=True)
class Choice:
    method: str
    reason: str = ""
    candidates: list[Candidate] = field(default_factory=list)
