"""Train face-attribute models, measure their errors by group, narrow the gap, and export them.

The names here are the public API; docs/python.md shows them in use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairface_tf.debiasing.arrays import group_weights, latent_weights
    from fairface_tf.errors import InputError
    from fairface_tf.fairness import FairnessReport
    from fairface_tf.models.classifier import AttributeClassifier
    from fairface_tf.models.dbvae import DBVAE
    from fairface_tf.models.from_arrays import diversity_model, smile_model
    from fairface_tf.reports import write_report
    from fairface_tf.serving.predict import predict_photos
    from fairface_tf.training.group_metrics import GroupMetrics
    from fairface_tf.training.repair_loss import repair_loss
    from fairface_tf.training.resampling import LatentResampler
    from fairface_tf.workflows.loading import load_data
    from fairface_tf.workflows.own_repair import find_repair
    from fairface_tf.workflows.searching import find_blind_spots

__version__ = "0.2.0"
__all__ = [
    "DBVAE",
    "AttributeClassifier",
    "FairnessReport",
    "GroupMetrics",
    "InputError",
    "LatentResampler",
    "diversity_model",
    "find_blind_spots",
    "find_repair",
    "group_weights",
    "latent_weights",
    "load_data",
    "predict_photos",
    "repair_loss",
    "smile_model",
    "write_report",
]

# Imported on first use, so that `--help` and the NumPy parts never wait for Keras.
_HOMES = {
    "AttributeClassifier": "models.classifier",
    "DBVAE": "models.dbvae",
    "FairnessReport": "fairness",
    "GroupMetrics": "training.group_metrics",
    "InputError": "errors",
    "LatentResampler": "training.resampling",
    "diversity_model": "models.from_arrays",
    "find_blind_spots": "workflows.searching",
    "find_repair": "workflows.own_repair",
    "group_weights": "debiasing.arrays",
    "latent_weights": "debiasing.arrays",
    "load_data": "workflows.loading",
    "predict_photos": "serving.predict",
    "repair_loss": "training.repair_loss",
    "smile_model": "models.from_arrays",
    "write_report": "reports",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairface_tf' has no attribute '{name}'")
    return getattr(import_module(f"fairface_tf.{_HOMES[name]}"), name)
