"""Muon (Jordan et al. 2024) for convolutions. Keras's own treats only dense kernels that way."""

from typing import Any

import keras
from keras import ops

# The published coefficients of a quintic that drives every singular value towards one.
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 4
# The usual size of Adam's update to one weight, as a share of the rate.
_UPDATE_SIZE = 0.2
# A head that moves as fast as the convolutions sends them noisy gradients.
_ADAM_SHARE = 0.25


@keras.saving.register_keras_serializable("fairface_tf")
class ConvolutionMuon(keras.optimizers.Adam):
    """Convolution kernels step equally far along each direction of their momentum.

    All other weights follow Adam, at a quarter of the rate.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) != 4:
            super().update_step(gradient, variable, learning_rate * _ADAM_SHARE)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        updated = self.beta_1 * ops.convert_to_tensor(momentum) + gradient
        self.assign(momentum, updated)
        ahead = ops.reshape(gradient + self.beta_1 * updated, (-1, variable.shape[-1]))
        step = learning_rate * _UPDATE_SIZE * max(ahead.shape) ** 0.5 * orthogonalised(ahead)
        self.assign_sub(variable, ops.reshape(step, variable.shape))


def orthogonalised(matrix: Any) -> Any:
    """The same singular vectors, with values near one, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalised(ops.transpose(matrix)))
    a, b, c = _QUINTIC
    matrix = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-9)
    for _ in range(_ITERATIONS):
        gram = matrix @ ops.transpose(matrix)
        matrix = a * matrix + (b * gram + c * (gram @ gram)) @ matrix
    return matrix
