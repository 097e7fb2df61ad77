import numpy as np

from fairface_tf.runtime.batches import at_least_two, safe_batch_size


def test_only_a_lone_row_is_repeated():
    assert at_least_two(np.array([[4, 5]])).tolist() == [[4, 5], [4, 5]]
    assert at_least_two(np.array([4, 5])).tolist() == [4, 5]


def test_no_count_leaves_a_batch_of_one():
    for wanted in (1, 2, 32, 128):
        for count in range(2, 3000):
            size = safe_batch_size(count, wanted)
            assert size > 1 and count % size != 1
            assert wanted <= size <= wanted + 10
