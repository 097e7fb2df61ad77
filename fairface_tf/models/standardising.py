"""The one rule by which heads and probes put features on a common scale."""

import numpy as np


def deviations(sample: np.ndarray) -> np.ndarray:
    """What to divide by. The floor keeps a unit that is almost always off from being blown up."""
    deviation = sample.std(axis=0)
    return deviation + 0.1 * deviation.mean() + 1e-6
