"""A quick linear classifier on the main directions of a model's features."""

from typing import Any

import numpy as np
from scipy import optimize, special

# The penalty falls as faces are added, then levels off, as that of a head with weight decay does.
_PENALTY, _FACES_AT_LEAST_PENALTY = 0.5, 4000


def fit_probe(
    features: Any,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    offsets: np.ndarray | float = 0.0,
    penalty: float = 1.0,
) -> np.ndarray:
    """Softmax regression: a column of coefficients per class, with the bias last.

    `targets` are one-hot rows. `offsets` are added to the logits during the fit only.
    """
    weights = np.ones(len(features)) if weights is None else weights
    # Classes come first, because NumPy reduces a short last axis slowly.
    shares, wanted = (weights / weights.sum()).astype(np.float32), targets.T.astype(np.float32)
    inputs = np.hstack([features, np.ones((len(features), 1))], dtype=np.float32)
    shifts = np.ascontiguousarray(np.transpose(offsets), np.float32)
    penalties = np.full(
        inputs.shape[1], penalty * _PENALTY / min(len(inputs), _FACES_AT_LEAST_PENALTY)
    )
    penalties[-1] = 1e-6
    # Steps in these units are about as good along every component.
    units = 1 / np.sqrt(shares @ np.square(inputs) / 4 + penalties)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(len(wanted), -1) * units
        logs = special.log_softmax(coefficients.astype(np.float32) @ inputs.T + shifts, axis=0)
        value = (penalties * coefficients**2).sum() / 2 - (wanted * logs).sum(axis=0) @ shares
        gradient = ((np.exp(logs) - wanted) * shares) @ inputs + penalties * coefficients
        return float(value), (gradient * units).ravel()

    start = np.zeros(len(wanted) * len(units))
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-4)
    return (found.x.reshape(len(wanted), -1) * units).T


def logits_of(coefficients: np.ndarray, features: Any) -> np.ndarray:
    return features @ coefficients[:-1] + coefficients[-1]
