"""FaceNet, from David Sandberg's frozen graph. `inception_resnet.py` has its layers."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairface_tf.errors import InputError
from fairface_tf.models.backbones.base import Backbone, FeatureLayer, Shape
from fairface_tf.storage.locations import models_folder

if TYPE_CHECKING:
    import keras

_RELEASES = ("20180408-102900", "20180402-114759")


class FaceNet(Backbone):
    feature_layers = (
        FeatureLayer("block17_5", grid=2),
        FeatureLayer("block17_5", grid=4),
        FeatureLayer("block17_10", grid=2),
    )
    pooled_layers = (FeatureLayer("avgpool"), FeatureLayer("block8_3"), FeatureLayer("block17_5"))

    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        from fairface_tf.models.inception_resnet import facenet

        return facenet(self.weights_file(), shape[0], frozen)

    def weights_file(self) -> Path:
        # Sandberg's archives unpack into a folder named like the file.
        places = [
            models_folder() / folder / f"{release}.pb"
            for release in _RELEASES
            for folder in ("", release)
        ]
        places = [Path(self.weights).expanduser()] if self.weights else places
        if found := next((place for place in places if place.is_file()), None):
            return found
        raise InputError(
            f"FaceNet's weights are not at {places[0]}. Get them from "
            "https://github.com/davidsandberg/facenet, or set backbone.name=compact, "
            "which needs no download."
        )
