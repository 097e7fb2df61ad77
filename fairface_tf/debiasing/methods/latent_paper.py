"""`latent_paper`: the DB-VAE's published rule, which favours thin parts of its latent space."""

import numpy as np

from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import EpochWeights, Method


class LatentPaper(Method):
    requires = frozenset({"vae"})
    follows = frozenset({"latents"})

    def weights(self, faces: Evidence) -> EpochWeights:
        assert faces.latents is not None
        return EpochWeights(histogram_weights(faces.latents))

    def is_candidate(self, faces: Evidence) -> bool:
        return False  # It measured worse than plain training.


def histogram_weights(latents: np.ndarray, bins: int = 10, smoothing: float = 0.001) -> np.ndarray:
    """The DB-VAE's published rule: a probability for each row of `latents` (faces x latents).

    Per latent: take a density histogram, add `smoothing`, invert it at each face's bin and
    normalise over faces. A face's weight is its largest over the latents.
    """
    count = len(latents)
    weights = np.zeros(count)
    for column in np.ascontiguousarray(latents.T):
        low, width = column.min(), float(np.ptp(column)) / bins
        # A constant latent tells no face from another.
        if width > 0:
            which = np.minimum(((column - low) / width).astype(np.intp), bins - 1)
            sizes = np.bincount(which)
            rarity = 1 / (sizes / (count * width) + smoothing)
            np.maximum(weights, (rarity / (rarity @ sizes))[which], out=weights)
    return weights / weights.sum() if weights.any() else np.full(count, 1 / count)
