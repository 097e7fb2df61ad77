"""A small network that trains from scratch, and so needs no download."""

from typing import TYPE_CHECKING

from fairface_tf.models.backbones.base import Backbone, FeatureLayer, Shape

if TYPE_CHECKING:
    import keras


class Compact(Backbone):
    """Eight 3x3 convolutions with batch norm; each pair doubles the width and halves the side."""

    pretrained = False
    input_size = 48
    feature_layers = (FeatureLayer("mid", grid=3),)

    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        from keras import Input, layers

        from fairface_tf.models.backbones.outputs import with_named_outputs

        pixels = Input(shape)
        x = layers.Rescaling(1 / 64, offset=-2)(pixels)
        for stage in range(4):
            x = layers.MaxPooling2D()(x) if stage else x
            for _ in range(2):
                x = layers.Conv2D(self.width * 2**stage, 3, padding="same", use_bias=False)(x)
                x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
        return with_named_outputs(pixels, mid=x, last=x)
