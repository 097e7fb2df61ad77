"""The registry of backbones. Nothing here imports Keras, so a wrong name or file shows at once."""

import re

from fairface_tf.errors import InputError, suggestion
from fairface_tf.models.backbones.base import Backbone, FeatureLayer
from fairface_tf.models.backbones.compact import Compact
from fairface_tf.models.backbones.facenet import FaceNet
from fairface_tf.models.backbones.keras_file import KerasFile
from fairface_tf.models.backbones.keras_hub import KerasHubPreset
from fairface_tf.models.backbones.mobilenet import MobileNet
from fairface_tf.models.backbones.paper_cnn import PaperCnn
from fairface_tf.models.backbones.siglip import Siglip

__all__ = ["BACKBONES", "Backbone", "FeatureLayer", "find_backbone"]

# By `backbone.name`. FILE and PRESET stand for any text.
BACKBONES: dict[str, type[Backbone]] = {
    "facenet": FaceNet,
    "mobilenet": MobileNet,
    "siglip": Siglip,
    "compact": Compact,
    "paper_cnn": PaperCnn,
    "FILE.keras": KerasFile,
    "hub:PRESET": KerasHubPreset,
}


def find_backbone(name: str) -> type[Backbone]:
    for pattern, backbone in BACKBONES.items():
        if re.fullmatch(re.sub("FILE|PRESET", ".+", re.escape(pattern)), name):
            return backbone
    raise InputError(f"backbone.name: there is no backbone '{name}'. {suggestion(name, BACKBONES)}")
