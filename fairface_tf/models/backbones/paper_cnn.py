"""The network that the DB-VAE paper uses as encoder and as baseline."""

from typing import TYPE_CHECKING

from fairface_tf.models.backbones.base import Backbone, FeatureLayer, Shape

if TYPE_CHECKING:
    import keras


class PaperCnn(Backbone):
    """Four strided convolutions, from scratch."""

    pretrained = False
    input_size = 64
    feature_layers = (FeatureLayer("mid", grid=4),)

    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        from keras import Input, layers

        from fairface_tf.models.backbones.outputs import with_named_outputs

        pixels = Input(shape)
        x = layers.Rescaling(1 / 255)(pixels)
        for filters, kernel in ((12, 5), (24, 5), (48, 3), (72, 3)):
            x = layers.Conv2D(filters, kernel, strides=2, padding="same", activation="relu")(x)
            x = layers.BatchNormalization(momentum=0.9)(x)
        return with_named_outputs(pixels, mid=x, last=x)
