"""Rates by group with intervals, gaps, a gate and paired comparisons, for anyone's predictions."""

from fairface_tf.fairness.comparison import Comparison
from fairface_tf.fairness.gate import Thresholds
from fairface_tf.fairness.report import FairnessReport
from fairface_tf.fairness.trials import Trial
from fairface_tf.fairness.worst import worst_cell_recall

__all__ = ["Comparison", "FairnessReport", "Thresholds", "Trial", "worst_cell_recall"]
