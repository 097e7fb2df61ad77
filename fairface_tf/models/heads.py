"""The layers that learn on top of features: the smile head and the diversity classifier's heads."""

import re
from collections.abc import Mapping, Sequence

import keras
import numpy as np
from keras import KerasTensor, layers

from fairface_tf.errors import InputError
from fairface_tf.models.standardising import deviations

FACE = "face"
HIDDEN, LOGITS, DIVERSITY_HEADS = "hidden", "logits", "diversity_heads"
_OFF_CENTRE = 16.0


def attribute_head(
    samples: Mapping[str, np.ndarray],
    classes: int | Mapping[str, int],
    widths: Sequence[int] = (),
    *,
    conv: int | None = None,
    dropout: float = 0.0,
    standardise: bool = True,
    quick_bias: bool = False,
) -> keras.Model:
    """Class probabilities from a dict of features: `face`, and any of `race` and `gender`.

    Each input passes its own dense layers (`face` all of `widths`, the others the first), and the
    results are concatenated: the paper's S, S+R, S+G and S+R+G. No widths is a linear model.
    With `classes` for several labels, each gets a softmax, and the output is a dict of those.
    `samples` are training features, which give the shapes and the means and spreads.

    At a rate low enough for thousands of features, SGD hardly moves a bias, and a rare class is
    then predicted far too often. `quick_bias` leaves the features a little off centre, so that all
    the weights together can act as one.
    """
    inputs = {name: keras.Input(sample.shape[1:], name=name) for name, sample in samples.items()}
    branches = []
    for name, x in inputs.items():
        if standardise or name != FACE:
            x = _standardised(x, samples[name], _OFF_CENTRE if quick_bias and name == FACE else 0)
        if conv and name == FACE:
            x = layers.Conv2D(conv, min(3, x.shape[1]), activation="relu")(x)
        x = _dropped(layers.Flatten()(x), dropout)
        for width in widths if name == FACE else widths[:1]:
            x = layers.Dense(width, activation="relu")(x)
        branches.append(x)
    hidden = layers.Identity(name=HIDDEN)(_joined(branches))
    # Starting from zero keeps a random head's gradients from disturbing a pretrained backbone.
    start = "zeros" if standardise and not widths else "glorot_uniform"

    def softmax(count: int, name: str) -> KerasTensor:
        logits = layers.Dense(count, kernel_initializer=start, name=name)(hidden)
        return layers.Activation("softmax")(logits)

    if not isinstance(classes, Mapping):
        return keras.Model(inputs, softmax(classes, LOGITS), name="head")
    for label in classes:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", label, re.ASCII):
            raise InputError(f"Keras cannot name an output '{label}'. Use letters, digits and _.")
    outputs = {label: softmax(count, f"{LOGITS}_{label}") for label, count in classes.items()}
    return keras.Model(inputs, outputs, name="head")


def diversity_heads(
    samples: Mapping[str, np.ndarray],
    classes: Mapping[str, int],
    shared_width: int,
    head_width: int,
    *,
    dropout: float = 0.0,
    standardise: bool = True,
) -> keras.Model:
    """From pooled features to a softmax for each key of `classes` (`race` and `gender`).

    A shared dense layer feeds one hidden layer per head; those are what `transferred` hands on.
    """
    inputs = {name: keras.Input(sample.shape[1:], name=name) for name, sample in samples.items()}
    features = [_standardised(x, samples[name]) if standardise else x for name, x in inputs.items()]
    x = _dropped(_joined([layers.Flatten()(each) for each in features]), dropout)
    shared = _dropped(layers.Dense(shared_width, activation="relu")(x), dropout)
    outputs = {}
    for name, count in classes.items():
        hidden = layers.Dense(head_width, activation="relu", name=f"{name}_features")(shared)
        outputs[name] = layers.Dense(count, activation="softmax", name=name)(hidden)
    return keras.Model(inputs, outputs, name=DIVERSITY_HEADS)


def transferred(heads: keras.Model, names: Sequence[str]) -> keras.Model:
    """The named heads' hidden layers, frozen, and without the layers that estimate a group."""
    hidden = {name: heads.get_layer(f"{name}_features").output for name in names}
    model = keras.Model(heads.input, hidden, name="transferred")
    model.trainable = False
    return model


def _standardised(x: KerasTensor, sample: np.ndarray, off_centre: float = 0) -> KerasTensor:
    scale = deviations(sample)
    # Alternating signs make a direction in which features hardly vary.
    shift = np.resize([1, -1], scale.shape) * min(off_centre / np.sqrt(scale.size), 1)
    axes = tuple(range(1, sample.ndim))
    mean = sample.mean(axis=0) + shift * scale
    return layers.Normalization(axes, mean=mean, variance=scale**2)(x)


def _dropped(x: KerasTensor, rate: float) -> KerasTensor:
    return layers.Dropout(rate)(x) if rate else x


def _joined(parts: list[KerasTensor]) -> KerasTensor:
    return layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
