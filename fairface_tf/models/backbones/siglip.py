"""The image tower of Google's SigLIP. `siglip_towers.py` has its layers."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairface_tf.errors import InputError
from fairface_tf.models.backbones.base import FeatureLayer, Shape
from fairface_tf.models.backbones.published import Published
from fairface_tf.storage.hub import HubFile

if TYPE_CHECKING:
    import keras

PATCH = 16


class Siglip(Published):
    source = HubFile(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "model.safetensors",
    )
    sha256 = "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"
    telltale = "vision_model.head.probe"

    eye_distance = 0.24  # as MobileNet's, so that each can look at the other's crops
    feature_layers = (FeatureLayer("embedding"), FeatureLayer("block8", grid=2))
    pooled_layers = (FeatureLayer("embedding"),)

    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        from fairface_tf.models.siglip_towers import image_tower

        return image_tower(self.tensors(), shape[0] // PATCH, PATCH)

    def weights_file(self) -> Path:
        # Checked here, so that the mistake shows before a long download.
        if self.size and self.size % PATCH:
            raise InputError(f"backbone.size must be a multiple of {PATCH} for {self.name}.")
        return super().weights_file()
