"""The one kind of table that the search for blind spots reads, whatever its traits came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairface_tf.fairness.groupings import MISSING, POOLED, Grouping, group_name
from fairface_tf.tabular.roles import is_race_or_gender

# The names by which all given columns, and all of the diversity classifier's, can be ignored.
GIVEN, ESTIMATES = "given groups", "estimated groups"
Source = Literal["given", "estimated", "measured", "detected", "described", "typed", "cluster"]


@dataclass(frozen=True, eq=False)
class Trait:
    """A score per face, or NaN where it is unknown. Above 0 a face has the trait.

    A `ranked` one has no such line. Its words hold `{share}`: "the darkest {share} of photos".
    """

    name: str
    source: Source
    scores: np.ndarray
    high: str  # the faces that score high, in words
    low: str = ""  # the others; without words they are not searched
    family: str = ""  # traits that say much the same share one
    private: bool = False  # race, gender or skin tone, which is given in totals only

    @property
    def ranked(self) -> bool:
        return self.source in ("measured", "typed")

    def take(self, rows: np.ndarray) -> "Trait":
        return replace(self, scores=self.scores[rows])


@dataclass(frozen=True)
class TraitTable:
    """The traits that should not decide one label. Every array has an entry per face."""

    traits: Sequence[Trait]
    seen: np.ndarray  # True for the faces that were looked at; no other is searched
    label: str = "label"
    left_out: Sequence[str] = ()  # traits that are the label or its evidence, or are to be ignored
    suspects: Sequence[str] = ()  # traits that may be the label itself, so are named last
    notes: Sequence[str] = ()
    doubts: np.ndarray | None = None  # how sure a second model is of the first one's answer
    files: np.ndarray | None = None

    def all_notes(self) -> list[str]:
        names = ", ".join(self.left_out)
        left_out = [f"Not searched, as part of the label or by request: {names}."] if names else []
        return [*self.notes, *left_out]

    def take(self, rows: np.ndarray) -> "TraitTable":
        traits = [each.take(rows) for each in self.traits]
        doubts, files = (None if each is None else each[rows] for each in (self.doubts, self.files))
        return replace(self, traits=traits, seen=self.seen[rows], doubts=doubts, files=files)

    def private_halves(self) -> list[np.ndarray]:
        """Two private traits, each cut in half: enough to tell whether a column lists people."""
        private = [each.scores for each in self.traits if each.private][:2]
        return [(scores > np.nanmedian(scores)).astype(int) for scores in private]

    def with_groups(self, columns: Iterable[Grouping]) -> "TraitTable":
        """With a trait for each value of each column."""
        kept = [
            each
            for each in columns
            if not {each.columns[0], ESTIMATES if each.estimated else GIVEN} & set(self.left_out)
        ]
        added = [trait for grouping in kept for trait in _traits_of(grouping)]
        return replace(self, traits=[*self.traits, *added])


def _traits_of(grouping: Grouping) -> list[Trait]:
    (column,) = grouping.columns
    traits, personal = [], is_race_or_gender(column, [value for (value,) in grouping.values])
    for code, (value,) in enumerate(grouping.values):
        if value == POOLED or (value == MISSING and grouping.estimated):
            continue
        name = group_name({column: value}, grouping.estimated)
        traits.append(
            Trait(
                column,
                "estimated" if grouping.estimated else "given",
                np.where(grouping.codes == code, 1, -1).astype(np.int8),
                high=name if name.startswith("faces") else f"faces with {name}",
                family=column,
                private=grouping.estimated or personal,
            )
        )
    return traits
