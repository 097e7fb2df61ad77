"""`last_layer`: train plainly, then fit the last layer again, balanced over label x group."""

import numpy as np
from scipy import special

from fairface_tf.debiasing import bias_prior
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import Method
from fairface_tf.debiasing.probe import fit_probe, logits_of

_PENALTIES = (1.0, 0.25, 4.0)


class LastLayer(Method):
    """The groups are the given ones, else the estimated ones. With neither it balances classes."""

    refits = True

    def last_layer(self, faces: Evidence) -> np.ndarray:
        """The mean of fits that each leave out a fold, at the penalty that did best on those."""
        features, targets = faces.features, faces.targets
        assert features is not None
        offsets = np.log(bias_prior.of_groups(faces, faces.has_given))
        fold = faces.folds(faces.given if faces.has_given else faces.estimated)
        parts = [fold != n for n in np.unique(fold) if (fold != n).any()] or [fold >= 0]

        def cross_fitted(penalty: float) -> tuple[float, np.ndarray]:
            fits, loss = [], 0.0
            for part in parts:
                fits.append(fit_probe(features[part], targets[part], None, offsets[part], penalty))
                logits = logits_of(fits[-1], features[~part]) + offsets[~part]
                loss -= (special.log_softmax(logits, axis=1) * targets[~part]).sum()
            return loss, np.mean(fits, axis=0)

        return min(map(cross_fitted, _PENALTIES), key=lambda found: found[0])[1]

    def is_candidate(self, faces: Evidence) -> bool:
        return faces.has_given or faces.has_estimates or faces.balance_classes
