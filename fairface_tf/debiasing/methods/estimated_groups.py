"""`estimated_groups`: as `groups`, with the diversity classifier's race and gender."""

import numpy as np

from fairface_tf.debiasing import bias_prior
from fairface_tf.debiasing.correction import PriorCorrection
from fairface_tf.debiasing.evidence import Evidence


class EstimatedGroups(PriorCorrection):
    requires = frozenset({"diversity"})

    def prior(self, faces: Evidence) -> np.ndarray:
        return bias_prior.of_groups(faces, given=False)

    def is_candidate(self, faces: Evidence) -> bool:
        return faces.has_estimates
