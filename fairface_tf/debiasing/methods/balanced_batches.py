"""`balanced_batches`: draw every class equally often."""

from fairface_tf.data.samplers import balancing_weights
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import EpochWeights, Method


class BalancedBatches(Method):
    def weights(self, faces: Evidence) -> EpochWeights:
        return EpochWeights(balancing_weights(faces.labels))

    def is_candidate(self, faces: Evidence) -> bool:
        # Without groups, `last_layer` balances classes, and repeats no face to do it.
        return (faces.has_given or faces.has_estimates) and faces.balance_classes
