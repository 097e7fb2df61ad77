import keras
import numpy as np
import pytest
from keras import layers

from fairface_tf.models.kernels import quick_kernels

IMAGES = np.random.default_rng(0).normal(size=(4, 6, 6, 3)).astype("float32")
TARGETS = np.random.default_rng(1).normal(size=(4, 2)).astype("float32")


def network():
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input(IMAGES.shape[1:]),
            layers.Conv2D(5, 1, use_bias=False),
            layers.BatchNormalization(momentum=0.5),
            layers.ReLU(),
            layers.Conv2D(4, 1, strides=2, use_bias=False),
            layers.BatchNormalization(trainable=False),
            layers.Flatten(),
            layers.BatchNormalization(),
            layers.Dense(2),
        ]
    )
    model.compile(keras.optimizers.SGD(0.01), "mse")
    return model


def test_quick_kernels_train_the_same_weights():
    stock, quick = network(), network()
    keys = {"epochs": 3, "shuffle": False, "verbose": 0, "validation_data": (IMAGES, TARGETS)}
    expected = stock.fit(IMAGES, TARGETS, **keys).history
    with quick_kernels(quick):
        found = quick.fit(IMAGES, TARGETS, **keys).history
    assert found["val_loss"] == pytest.approx(expected["val_loss"], abs=1e-5)
    for ours, theirs in zip(quick.get_weights(), stock.get_weights(), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)


def test_the_kernels_change_only_inside():
    import tensorflow as tf

    def operations():
        traced = tf.function(lambda: model(IMAGES, training=True)).get_concrete_function()
        names = [operation.type for operation in traced.graph.get_operations()]
        return names.count("FusedBatchNormV3"), names.count("Conv2D")

    model = network()
    with quick_kernels(model):
        assert operations() == (1, 1)
    assert operations() == (0, 2)
