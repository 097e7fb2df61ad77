"""`groups`: learn only what the given group columns do not already say about the label."""

import numpy as np

from fairface_tf.debiasing import bias_prior
from fairface_tf.debiasing.correction import PriorCorrection
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.errors import InputError


class Groups(PriorCorrection):
    requires = frozenset({"groups"})

    def prior(self, faces: Evidence) -> np.ndarray:
        if not faces.has_given:
            raise InputError(
                "debias.method=groups needs a column of data.groups that has two or more values "
                "among the training faces. Without one, use auto."
            )
        return bias_prior.of_groups(faces, given=True)

    def is_candidate(self, faces: Evidence) -> bool:
        return faces.has_given
