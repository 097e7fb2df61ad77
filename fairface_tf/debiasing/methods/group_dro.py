"""`group_dro` (Sagawa et al. 2020): move weight to the cells with the highest loss."""

import numpy as np
from scipy import special

from fairface_tf.debiasing.evidence import SMALL_CELL, Evidence
from fairface_tf.debiasing.method import EpochWeights, Method
from fairface_tf.debiasing.probe import fit_probe, logits_of

_ROUNDS, _STEP = 8, 1.0


class GroupDro(Method):
    """The rounds are run on a probe, and the model trains with the weights that they arrive at."""

    needs = frozenset({"features"})

    def weights(self, faces: Evidence) -> EpochWeights:
        features, targets, cells = faces.features, faces.targets, faces.cells(faces.given)
        sizes = np.bincount(cells.ravel())
        scores, history = np.zeros(len(sizes)), []
        for _ in range(_ROUNDS):
            weights = (special.softmax(scores) / (sizes + SMALL_CELL))[cells].sum(axis=1)
            history.append(weights / weights.mean())
            logits = logits_of(fit_probe(features, targets, weights), features)
            losses = -(special.log_softmax(logits, axis=1) * targets).sum(axis=1)
            means = np.bincount(cells.ravel(), losses.repeat(cells.shape[1])) / sizes
            # A small cell's training loss flatters it, so it gets a margin.
            scores += _STEP * (means + 1 / np.sqrt(sizes + SMALL_CELL)) / max(1, means.mean())
        return EpochWeights(np.mean(history[_ROUNDS // 2 :], axis=0))

    def is_candidate(self, faces: Evidence) -> bool:
        return faces.has_given and faces.balance_classes
