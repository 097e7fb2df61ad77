"""MobileNetV3-Large, as timm trained it on ImageNet. `mobilenet_v3.py` has its layers."""

from typing import TYPE_CHECKING

from fairface_tf.models.backbones.base import FeatureLayer, Shape
from fairface_tf.models.backbones.published import Published
from fairface_tf.storage.hub import HubFile

if TYPE_CHECKING:
    import keras


class MobileNet(Published):
    source = HubFile(
        "timm/mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "model.safetensors",
    )
    sha256 = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"
    telltale = "blocks.5.2.se.conv_reduce.weight"

    input_size = crop_size = 112
    eye_distance = 0.24  # keeps hair, hats and chin
    trains_batch_norm = True
    feature_layers = (FeatureLayer("stage5", grid=2), FeatureLayer("stage5", grid=7))
    pooled_layers = (
        FeatureLayer("avgpool"),
        FeatureLayer("stage5", grid=3),
        FeatureLayer("stage3", grid=3),
    )

    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        from fairface_tf.models.mobilenet_v3 import mobilenet

        return mobilenet(self.tensors(), shape[0], frozen)
