"""`latent`: more weight where a face's own class is thin in an embedding, and others are not."""

import numpy as np

from fairface_tf.debiasing import bias_prior
from fairface_tf.debiasing.class_prior import leaving_rare_classes
from fairface_tf.debiasing.correction import PriorCorrection
from fairface_tf.debiasing.evidence import Evidence

_MOST_CLASS_BOOST = 2.0


class Latent(PriorCorrection):
    """It is `groups` with k-means clusters for groups, whatever embedding they come from."""

    needs = frozenset({"features", "clusters"})
    follows = frozenset({"logits", "latents"})
    # Density cannot tell a minority from noise or a wrong label, so no few faces may take over.
    capped = True

    def prior(self, faces: Evidence) -> np.ndarray:
        assert faces.clusters is not None
        prior = bias_prior.from_clusters(faces.clusters, faces.targets)
        boost = _MOST_CLASS_BOOST if faces.balance_classes else 1
        return leaving_rare_classes(prior, faces.targets, boost)
