"""Networks that train from scratch. Each takes pixels from 0 to 255 and has a layer `mid`."""

import keras
from keras import layers


def compact(shape: tuple[int, int, int], width: int = 16) -> keras.Model:
    """Eight 3x3 convolutions with batch norm; each pair doubles the width and halves the side."""
    pixels = keras.Input(shape)
    x = layers.Rescaling(1 / 64, offset=-2)(pixels)
    for stage in range(4):
        x = layers.MaxPooling2D()(x) if stage else x
        for _ in range(2):
            x = layers.Conv2D(width * 2**stage, 3, padding="same", use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return _with_pooling(pixels, x)


def paper_cnn(shape: tuple[int, int, int]) -> keras.Model:
    """The four strided convolutions that the DB-VAE paper uses as encoder and as baseline."""
    pixels = keras.Input(shape)
    x = layers.Rescaling(1 / 255)(pixels)
    for filters, kernel in ((12, 5), (24, 5), (48, 3), (72, 3)):
        x = layers.Conv2D(filters, kernel, strides=2, padding="same", activation="relu")(x)
        x = layers.BatchNormalization(momentum=0.9)(x)
    return _with_pooling(pixels, x)


def _with_pooling(pixels: keras.KerasTensor, x: keras.KerasTensor) -> keras.Model:
    mid = layers.Identity(name="mid")(x)
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="avgpool")(mid))
