"""`class_weights`: weigh the loss so that every class counts equally."""

import numpy as np

from fairface_tf.data.samplers import balancing_weights
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import EpochWeights, Method


class ClassWeights(Method):
    def weights(self, faces: Evidence) -> EpochWeights:
        return EpochWeights(np.ones(len(faces.targets)), loss=balancing_weights(faces.labels))

    def is_candidate(self, faces: Evidence) -> bool:
        return False  # To a probe it is `balanced_batches`.
