"""Keeps batches of one image away from convolutions.

For a batch of one, TensorFlow hands oneDNN a convolution's weights in their stored layout. On a CPU
without AVX-512 only oneDNN's reference kernel takes that layout, and it is 100 times slower or so.
No setting avoids this, short of turning oneDNN off or declaring that weights never change.
"""

import numpy as np


def at_least_two(batch: np.ndarray) -> np.ndarray:
    """Images or row numbers, with a lone one repeated. Drop the second output afterwards.

    In training the repeat changes neither the mean loss nor its gradient.
    """
    return batch.repeat(2, axis=0) if len(batch) == 1 else batch


def safe_batch_size(count: int, size: int) -> int:
    """A batch size near `size` that leaves no last batch of one, for `count` (2 or more) images.

    It is for calls that cut their own batches, such as Keras's `predict` and `evaluate`.
    """
    size = max(size, 2)
    while size < count and count % size == 1:
        size += 1
    return size
