"""k-means clusters of an embedding, which stand in for groups where there are none."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fairface_tf.data.samplers import spread
from fairface_tf.models.projection import components

_DIMENSIONS = 32  # of the space that is clustered
_CLUSTERS, _CLUSTERINGS, _FACES_PER_CLUSTER, _MOST_CLUSTERED = 16, 4, 40, 5000


def clusters_of(embedding: Any, rows: np.ndarray, partitions: int = _CLUSTERINGS) -> np.ndarray:
    """Several partitions of `embedding[rows]`: (faces, partitions). Its scale does not matter."""
    if embedding[rows[:1]].size > _DIMENSIONS:
        latents = components([embedding], rows, _DIMENSIONS, standardise=False)[0]
    else:
        latents = np.asarray(embedding[rows], np.float32).reshape(len(rows), -1)
    return _partitions(latents, partitions)


def _partitions(latents: np.ndarray, partitions: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    sample = latents[spread(np.arange(len(latents)), _MOST_CLUSTERED)]
    count = min(_CLUSTERS, len(latents) // _FACES_PER_CLUSTER, len(np.unique(sample, axis=0)))
    if count < 2:
        return np.zeros((len(latents), 1), int)
    # Threads would add in any order, and a resumed run must find the same clusters.
    with threadpool_limits(1, "openmp"):
        fits = [KMeans(count, max_iter=30, random_state=n).fit(sample) for n in range(partitions)]
    return np.array([fit.predict(latents) for fit in fits]).T
