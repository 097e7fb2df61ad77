"""MobileNetV3-Large as a Keras functional model, from weights in timm's layout."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import KerasTensor, layers

from fairface_tf.models.tensors import Tensors

_MEANS, _SPREADS = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_EPSILON = 1e-5
_MOMENTUM = 0.9  # The statistics must follow within a few hundred steps.

# A stage is its first block's stride, its kernel, activation and output channels, and for each
# block the expanded channels and the squeezed ones (0 for no squeeze-and-excite).
_STAGES = (
    (1, 3, "relu", 16, [(16, 0)]),
    (2, 3, "relu", 24, [(64, 0), (72, 0)]),
    (2, 5, "relu", 40, [(72, 24), (120, 32), (120, 32)]),
    (2, 3, "hard_silu", 80, [(240, 0), (200, 0), (184, 0), (184, 0)]),
    (1, 3, "hard_silu", 112, [(480, 120), (672, 168)]),
    (2, 5, "hard_silu", 160, [(672, 168), (960, 240), (960, 240)]),
)
# timm's names for a block's convolutions and their norms. The first block does not expand.
_FIRST_BLOCK = (None, ("conv_dw", "bn1"), ("conv_pw", "bn2"))
_BLOCK = (("conv_pw", "bn1"), ("conv_dw", "bn2"), ("conv_pwl", "bn3"))


def mobilenet(tensors: Tensors, size: int, frozen: bool) -> keras.Model:
    """RGB pixels from 0 to 255 in, the 960 average-pooled features out.

    The outputs of the stages are the layers `stage1..7`. A `frozen` one has its batch norm folded
    into the convolutions.
    """
    make = _Layers(tensors, frozen)
    pixels = keras.Input((size, size, 3))
    x = layers.Rescaling((1 / 255 / _SPREADS).tolist(), (-_MEANS / _SPREADS).tolist())(pixels)
    x = make.normed(x, "", ("conv_stem", "bn1"), 16, "hard_silu", kernel=3, stride=2)
    for stage, (stride, kernel, activation, channels, blocks) in enumerate(_STAGES):
        expand, depthwise, project = _BLOCK if stage else _FIRST_BLOCK
        for block, (expanded, squeezed) in enumerate(blocks):
            scope, step = f"blocks.{stage}.{block}.", 1 if block else stride
            y = make.normed(x, scope, expand, expanded, activation) if expand else x
            y = make.normed(y, scope, depthwise, None, activation, kernel, step)
            y = make.excited(y, scope, squeezed) if squeezed else y
            y = make.normed(y, scope, project, channels, None)
            x = layers.Add()([x, y]) if x.shape == y.shape and step == 1 else y
        x = layers.Identity(name=f"stage{stage + 1}")(x)
    x = make.normed(x, "blocks.6.0.", ("conv", "bn1"), 960, "hard_silu")
    x = layers.Identity(name="stage7")(x)
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="avgpool")(x), name="mobilenet")


@dataclass
class _Layers:
    """Adds layers that already hold their weights."""

    tensors: Tensors
    frozen: bool

    def normed(
        self,
        x: KerasTensor,
        scope: str,
        names: tuple[str, str],
        filters: int | None,
        activation: str | None,
        kernel: int = 1,
        stride: int = 1,
    ) -> KerasTensor:
        """A convolution, depthwise if it has no `filters`, then batch norm and the activation."""
        conv_name, norm_name = (scope + name for name in names)
        outputs, inputs = (filters, x.shape[-1]) if filters else (x.shape[-1], 1)
        weights = self.tensors.read(f"{conv_name}.weight", outputs, inputs, kernel, kernel)
        statistics = [
            self.tensors.read(f"{norm_name}.{part}", outputs)
            for part in ("weight", "bias", "running_mean", "running_var")
        ]
        if self.frozen:
            gamma, beta, mean, variance = statistics
            scale = gamma / np.sqrt(variance + _EPSILON)
            weights = weights * scale[:, None, None, None]
            x = _convolved(x, conv_name, weights, stride, bias=beta - mean * scale)
        else:
            norm = layers.BatchNormalization(momentum=_MOMENTUM, epsilon=_EPSILON, name=norm_name)
            x = norm(_convolved(x, conv_name, weights, stride))
            norm.set_weights(statistics)
        return layers.Activation(activation)(x) if activation else x

    def excited(self, x: KerasTensor, scope: str, squeezed: int) -> KerasTensor:
        gate = layers.GlobalAveragePooling2D()(x)
        for part, units, activation in (
            ("reduce", squeezed, "relu"),
            ("expand", x.shape[-1], "hard_sigmoid"),
        ):
            name = f"{scope}se.conv_{part}"
            kernel = self.tensors.read(f"{name}.weight", units, gate.shape[-1], 1, 1)[..., 0, 0].T
            dense = layers.Dense(units, activation, kernel_initializer="zeros", name=name)
            gate = dense(gate)
            dense.set_weights([kernel, self.tensors.read(f"{name}.bias", units)])
        return x * gate[:, None, None, :]


def _convolved(
    x: KerasTensor, name: str, weights: np.ndarray, stride: int, bias: np.ndarray | None = None
) -> KerasTensor:
    """`weights` are (outputs, inputs, height, width), with one input if they are depthwise."""
    outputs, inputs, kernel, _ = weights.shape
    padding = "same"
    if x.shape[1] % stride == 0 and stride > 1:
        # timm pads evenly. On an even side, `same` would pad more at the end than at the start.
        x, padding = layers.ZeroPadding2D([(kernel // 2, kernel // 2 - 1)] * 2)(x), "valid"
    shared = {"strides": stride, "padding": padding, "use_bias": bias is not None, "name": name}
    if inputs == 1:
        conv = layers.DepthwiseConv2D(kernel, depthwise_initializer="zeros", **shared)
        weights = weights.transpose(2, 3, 0, 1)
    else:
        conv = layers.Conv2D(outputs, kernel, kernel_initializer="zeros", **shared)
        weights = weights.transpose(2, 3, 1, 0)
    x = conv(x)
    conv.set_weights([weights] if bias is None else [weights, bias])
    return x
