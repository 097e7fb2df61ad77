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
_MOMENTUM, _DECAY = 0.9, 0.999


@keras.saving.register_keras_serializable("fairface_tf")
class ConvolutionMuon(keras.optimizers.Optimizer):
    """Convolution kernels step equally far along each direction of their momentum.

    All other weights follow Adam, at a quarter of the rate.
    """

    def build(self, variables: Any) -> None:
        if not self.built:
            super().build(variables)
            self.momenta = self.add_optimizer_variables(variables, "momentum")
            self.squares = self.add_optimizer_variables(variables, "square")

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        # Despite its underscore, this is how Keras's documentation has a subclass find its state.
        index = self._get_variable_index(variable)
        if len(variable.shape) == 4:
            step = self._muon_step(gradient, self.momenta[index])
        else:
            step = _ADAM_SHARE * self._adam_step(gradient, self.momenta[index], self.squares[index])
        self.assign_sub(variable, ops.cast(learning_rate, variable.dtype) * step)

    def _muon_step(self, gradient: Any, momentum: Any) -> Any:
        updated = _MOMENTUM * ops.convert_to_tensor(momentum) + gradient
        self.assign(momentum, updated)
        ahead = ops.reshape(gradient + _MOMENTUM * updated, (-1, gradient.shape[-1]))
        step = _UPDATE_SIZE * max(ahead.shape) ** 0.5 * orthogonalised(ahead)
        return ops.reshape(step, gradient.shape)

    def _adam_step(self, gradient: Any, momentum: Any, square: Any) -> Any:
        mean = _MOMENTUM * ops.convert_to_tensor(momentum) + (1 - _MOMENTUM) * gradient
        mean_square = _DECAY * ops.convert_to_tensor(square) + (1 - _DECAY) * ops.square(gradient)
        self.assign(momentum, mean)
        self.assign(square, mean_square)
        steps = ops.cast(self.iterations + 1, "float32")
        debiased = ops.sqrt(1 - ops.power(_DECAY, steps)) / (1 - ops.power(_MOMENTUM, steps))
        return debiased * mean / (ops.sqrt(mean_square) + keras.config.epsilon())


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
