"""Cuts traits into the sets of faces that the search tries. Errors play no part in where."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairface_tf.fairness.traits import Trait

_SHARES = np.array([0.03, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
_RANKED_SHARES_IN_PAIRS = (0.2, 0.5)


@dataclass(frozen=True, eq=False)
class Slice:
    traits: tuple[Trait, ...]  # one, or a pair
    whom: str
    faces: np.ndarray  # a mask over the faces that are searched
    in_pairs: bool = False

    @property
    def name(self) -> str:
        return " and ".join(trait.name for trait in self.traits)

    @property
    def private(self) -> bool:
        return any(trait.private for trait in self.traits)

    def __and__(self, other: "Slice") -> "Slice":
        whom = f"{self.whom} that are also {other.whom}"
        if other.traits[0].ranked:
            whom = f"{self.whom} that are also among {other.whom}"
        return Slice(self.traits + other.traits, whom, self.faces & other.faces)


def slices_of(traits: Sequence[Trait], rows: np.ndarray) -> list[Slice]:
    """Over the faces `rows`, with no slice of a trait given twice."""
    found = []
    for trait in traits:
        scores, taken = trait.scores[rows], set()
        known = scores[~np.isnan(scores)]
        cutter = _ends if trait.ranked else _sides
        for each in cutter(trait, scores, known) if len(known) else ():
            if (key := np.packbits(each.faces).tobytes()) not in taken:
                taken.add(key)
                found.append(each)
    return found


def _ends(trait: Trait, scores: np.ndarray, known: np.ndarray) -> Iterator[Slice]:
    """The highest and the lowest faces. Of many that tie, none is higher than another."""
    shares = _SHARES[_SHARES <= 0.5]
    for sign, words in ((1, trait.high), (-1, trait.low)):
        cuts = np.quantile(sign * known, 1 - shares)
        for share, cut in zip(shares, cuts, strict=True) if words else ():
            faces = sign * scores > cut
            whom = words.format(share=f"{faces.mean():.0%}")
            yield Slice((trait,), whom, faces, share in _RANKED_SHARES_IN_PAIRS)


def _sides(trait: Trait, scores: np.ndarray, known: np.ndarray) -> Iterator[Slice]:
    """The faces that have the trait, and those that lack it."""
    cuts = [0.0]
    if trait.source == "described":
        # The describer's own line is rough, so others are tried. But where nobody wears a mask,
        # the faces that score highest are not people in masks: most of a slice must have the trait.
        shares = _SHARES[2 * np.mean(known > 0) > _SHARES]
        cuts += np.quantile(known, 1 - shares).tolist()
    for cut in cuts:
        yield Slice((trait,), trait.high, scores > cut, in_pairs=cut == 0)
        most_lack_it = np.sum(known <= cut) < 2 * np.sum(known <= 0)
        if trait.low and most_lack_it:
            yield Slice((trait,), trait.low, scores <= cut, in_pairs=cut == 0)
