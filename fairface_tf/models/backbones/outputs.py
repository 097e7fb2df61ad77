"""Gives a network the layers `mid` and `avgpool`, which are a backbone's default features."""

import keras
from keras import KerasTensor, layers


def with_named_outputs(pixels: KerasTensor, mid: KerasTensor, last: KerasTensor) -> keras.Model:
    """`mid` and `last` may each be a feature map, a transformer's tokens or a vector."""
    if len(mid.shape) == 3:
        # A vision transformer's patches come last, after its class and register tokens.
        side = int(mid.shape[1] ** 0.5)
        mid = layers.Reshape((side, side, -1))(layers.Cropping1D((mid.shape[1] - side**2, 0))(mid))
    pooling = {3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    pooled = pooling.get(len(last.shape), layers.Identity)(name="avgpool")(last)
    return keras.Model(pixels, [layers.Identity(name="mid")(mid), pooled])
