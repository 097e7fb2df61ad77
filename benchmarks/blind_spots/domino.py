"""The baseline, after Domino (Eyuboglu et al., ICLR 2022): a mixture that knows of the errors.

It gets our embeddings and our phrases, with more for what we measure. Like our search, it leaves
out the label's own phrases.
"""

from collections.abc import Collection

import numpy as np
from scipy import special

from fairface_tf.fairness.scan import evidence
from fairface_tf.models.projection import components
from fairface_tf.traits.describer import embed_phrases
from fairface_tf.traits.vocabulary import ANYONE, vocabulary

# The best on the validation part, of 4, 8, 16 or 25 slices and a weight of 5, 10 or 40.
SLICES, WEIGHT = 4, 10
_DIMENSIONS, _ROUNDS = 128, 50
_MORE_PHRASES = {
    "a man": "gender",
    "a person without glasses": "glasses",
    "a person looking straight at the camera": "pose",
    "a person with the head turned to the side": "pose",
    "a person, blurry and out of focus": "blur",
    "a person, sharp and in focus": "blur",
    "a person, dark and underexposed": "light",
    "a person, bright and well lit": "light",
    "a person, in black and white": "colour",
    "a person, in full colour": "colour",
}


def named_slices(
    embedding: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
    left_out: Collection[str],
    slices: int = SLICES,
    weight: float = WEIGHT,
) -> list[str]:
    """The trait that names each slice, from the slice with the clearest errors."""
    phrases = {term.phrase: term.name for term in vocabulary()} | _MORE_PHRASES
    phrases = {phrase: name for phrase, name in phrases.items() if name not in left_out}
    *texts, anyone = embed_phrases([*phrases, ANYONE])
    directions = np.array(texts) - anyone
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    shares, wrong = _mixture(embedding, labels, scores, slices, weight), (scores > 0.5) != labels
    clearness = evidence(wrong @ shares, shares.sum(axis=0), wrong.sum(), len(wrong))
    names = []
    for share in shares.T[np.argsort(-clearness)]:
        own_class = labels == (share @ labels > share.sum() / 2)
        centre = share @ embedding / (share.sum() + 1e-9) - embedding[own_class].mean(axis=0)
        names.append(list(phrases.values())[np.argmax(directions @ centre)])
    return names


def _mixture(
    embedding: np.ndarray, labels: np.ndarray, scores: np.ndarray, slices: int, weight: float
) -> np.ndarray:
    """(faces, slices). A slice is a Gaussian, with a share of each label and of each answer."""
    x = components([embedding], np.arange(len(labels)), _DIMENSIONS, standardise=False)[0]
    outcomes = np.stack([labels, ~labels, scores, 1 - scores], axis=1)
    # Each slice starts from one cell of the confusion matrix.
    cell = 2 * labels + (scores > 0.5)
    shares = (cell[:, None] == np.arange(slices) % 4) + 1e-3
    shares *= np.random.default_rng(0).uniform(0.5, 1, shares.shape)
    for _ in range(_ROUNDS):
        shares /= shares.sum(axis=1, keepdims=True)
        sizes = shares.sum(axis=0)[:, None] + 1e-9
        means = shares.T @ x / sizes
        variances = shares.T @ x**2 / sizes - means**2 + 1e-4
        distances = x**2 @ (1 / variances).T - 2 * x @ (means / variances).T
        logs = -(distances + (means**2 / variances + np.log(variances)).sum(axis=1)) / 2
        logs += weight * outcomes @ np.log(shares.T @ outcomes / sizes + 1e-9).T + np.log(sizes.T)
        shares = special.softmax(logs, axis=1)
    return np.asarray(shares)
