"""`augment_rare`: the DB-VAE paper's proposed next step."""

import numpy as np

from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import EpochWeights, Method
from fairface_tf.debiasing.methods.latent_paper import histogram_weights

_RARE_SHARE, _RARE_DRAWS = 0.25, 2.0


class AugmentRare(Method):
    """The faces that a warm-up DB-VAE finds rarest are augmented, and drawn twice as often."""

    requires = frozenset({"vae"})
    needs = frozenset({"latents"})

    def weights(self, faces: Evidence) -> EpochWeights:
        assert faces.latents is not None
        rarest_first = np.argsort(-histogram_weights(faces.latents), kind="stable")
        rare = np.zeros(len(rarest_first), bool)
        rare[rarest_first[: round(_RARE_SHARE * len(rare))]] = True
        return EpochWeights(np.where(rare, _RARE_DRAWS, 1.0), augmented=rare)

    def is_candidate(self, faces: Evidence) -> bool:
        return False  # A probe cannot show what augmentation does.
