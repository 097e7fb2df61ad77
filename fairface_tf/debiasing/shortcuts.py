"""Finds the few traits that a label is tied to in the training faces."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from fairface_tf.debiasing.choice import Shortcut
from fairface_tf.debiasing.probe import fit_probe, logits_of
from fairface_tf.fairness.blind_spots import class_words
from fairface_tf.fairness.scan import LEAST_PEOPLE
from fairface_tf.fairness.traits import Trait

_MOST_SHORTCUTS, _TRIED = 5, 3
_LEAST_EVIDENCE = 8.0  # the log-likelihood that a trait must add, for each class but one
_SHARE_BESIDE_OWN, _SHARE_ALONE = 0.03, 0.25
_SOFTNESS = 0.006  # of a described trait's line, in cosines


def presence(traits: Sequence[Trait], faces: int) -> np.ndarray:
    """(faces, traits), from -1 to 1.

    The describer's raw scores all shift a little with the label, and together they would spell it
    out. Whether a face has a trait does not.
    """
    columns = np.zeros((faces, len(traits)))
    for number, trait in enumerate(traits):
        if trait.ranked:
            columns[:, number] = np.tanh(standardised(trait.scores))
        else:
            columns[:, number] = np.tanh(np.nan_to_num(trait.scores) / (2 * _SOFTNESS))
    return columns


def standardised(scores: np.ndarray) -> np.ndarray:
    """An unknown score is 0."""
    if np.isnan(scores).all():
        return np.zeros(len(scores))
    return np.nan_to_num((scores - np.nanmean(scores)) / (np.nanstd(scores) + 1e-9)).clip(-3, 3)


def select(
    candidates: np.ndarray, own: np.ndarray, targets: np.ndarray, people: np.ndarray
) -> list[int]:
    """The columns of `candidates` that tell the label beyond what its `own` evidence does.

    A trait that merely echoes the label adds nothing to that evidence, and a shortcut adds much.
    But flawless evidence leaves nothing to add, so a trait that tells much alone counts too.
    """
    chosen = _extended([], candidates, own, targets, people, _SHARE_BESIDE_OWN)
    return _extended(chosen, candidates, own[:, :0], targets, people, _SHARE_ALONE)


def _extended(
    chosen: list[int],
    candidates: np.ndarray,
    own: np.ndarray,
    targets: np.ndarray,
    people: np.ndarray,
    share: float,
) -> list[int]:
    """Adds the best column for as long as that explains this `share` of what `own` leaves."""
    people = np.unique(people, return_inverse=True)[1]
    weights = 1 / np.bincount(people)[people]

    def fitted(chosen: list[int]) -> tuple[float, np.ndarray]:
        features = np.hstack([own, candidates[:, chosen]])
        logits = logits_of(fit_probe(features, targets, weights), features)
        logs = special.log_softmax(logits, axis=1)
        return float(-weights @ (logs * targets).sum(axis=1)), np.exp(logs)

    loss, shares = fitted(chosen)
    least = max(_LEAST_EVIDENCE * (targets.shape[1] - 1), share * fitted([])[0])
    while len(chosen) < min(_MOST_SHORTCUTS, candidates.shape[1]):
        promise = _promise(candidates, np.hstack([own, candidates[:, chosen]]), targets, shares)
        tried = [n for n in np.argsort(-promise).tolist() if n not in chosen][:_TRIED]
        fits = {number: fitted([*chosen, number]) for number in tried}
        best = min(fits, key=lambda number: fits[number][0])
        if loss - fits[best][0] < least:
            break
        chosen = [*chosen, best]
        loss, shares = fits[best]
    return chosen


def _promise(
    candidates: np.ndarray, known: np.ndarray, targets: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """A score test, which spares fitting every candidate."""
    root = np.sqrt((shares * (1 - shares)).sum(axis=1, keepdims=True))
    known = np.hstack([known, np.ones_like(root)])
    fresh = candidates - known @ np.linalg.lstsq(root * known, root * candidates)[0]
    slopes = np.square(fresh.T @ (targets - shares)).sum(axis=1)
    return np.asarray(slopes / (np.square(root * fresh).sum(axis=0) + 1))


def in_words(
    trait: Trait, label: str, classes: Sequence[str], targets: np.ndarray, people: np.ndarray
) -> Shortcut:
    """With the class and side of the trait that meet least often: its counter-examples."""
    has = presence([trait], len(targets))[:, 0] > 0
    high, low = trait.high, trait.low or f"faces other than {trait.high}"
    sides = [
        (faces, words.format(share=f"{faces.mean():.0%}") if trait.ranked else words)
        for faces, words in ((has, high), (~has, low))
    ]
    cells = [
        (np.sum(faces & own) / max(faces.mean() * own.sum(), 1e-9), name, words, faces & own)
        for faces, words in sides
        for name, own in zip(classes, targets.T > 0, strict=True)
        if own.any() and faces.any()
    ]
    _, name, words, faces = min(cells, key=lambda cell: cell[0])
    count = len(np.unique(people[faces]))
    shown = count if count >= LEAST_PEOPLE else None
    return Shortcut(trait.name, class_words(label, name), words, shown)
