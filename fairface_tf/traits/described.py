"""Traits from the describer's embeddings: its vocabulary, typed phrases, and clusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairface_tf.fairness.traits import Trait
from fairface_tf.traits import describer
from fairface_tf.traits.clusters import clusters_of
from fairface_tf.traits.vocabulary import Wording

# A typed phrase that ranks faces this much like a private trait is one in other words.
_SAME_AS_PRIVATE = 0.7


def described_traits(embedding: np.ndarray, terms: Sequence[Wording]) -> list[Trait]:
    """A score is how much nearer a face lies to the phrase than to any rival, less a margin."""
    phrases = list(dict.fromkeys(each for term in terms for each in (term.phrase, *term.rivals)))
    nearness = dict(zip(phrases, describer.embed_phrases(phrases) @ embedding.T, strict=True))
    traits = [
        Trait(
            term.name,
            "typed" if term.typed else "described",
            nearness[term.phrase]
            - term.margin
            - np.max([nearness[r] for r in term.rivals], axis=0),
            term.high,
            term.low,
            term.family,
            term.private,
        )
        for term in terms
    ]
    private = [each for each in traits if each.private and each.source == "described"]
    return [
        replace(each, private=True) if each.ranked and _follows(each, private) else each
        for each in traits
    ]


def cluster_traits(embedding: np.ndarray, described: Sequence[Trait]) -> list[Trait]:
    """A cluster takes the family of the trait that marks it most, and is left out with that."""
    codes = clusters_of(embedding, np.arange(len(embedding)), partitions=1)[:, 0]
    public = [each for each in described if not each.private]
    standard = _standardised(public)
    traits = []
    for code in np.unique(codes) if codes.any() else ():
        nearest = public[standard[:, codes == code].mean(axis=1).argmax()]
        whom = f"a cluster of alike faces (the nearest word: {nearest.name})"
        scores = np.where(codes == code, 1, -1)
        traits.append(Trait(f"cluster {code + 1}", "cluster", scores, whom, family=nearest.family))
    return traits


def _follows(trait: Trait, others: Sequence[Trait]) -> bool:
    own, *rest = _standardised([trait, *others])
    return any(abs(np.mean(own * each)) > _SAME_AS_PRIVATE for each in rest)


def _standardised(traits: Sequence[Trait]) -> np.ndarray:
    scores = np.array([each.scores for each in traits])
    return (scores - scores.mean(axis=1, keepdims=True)) / (
        scores.std(axis=1, keepdims=True) + 1e-9
    )
