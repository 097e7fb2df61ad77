import numpy as np

from fairface_tf.data.augment import HIDING_DRAWS, Hiding


def test_shares_of_crops_lose_a_patch_and_their_colour():
    def hidden(hiding):
        crops = np.full((400, 40, 40, 3), (200, 100, 0), np.uint8)
        return hiding.apply(crops, np.random.default_rng(0).random((400, HIDING_DRAWS)))

    patched = (hidden(Hiding(erase=0.5)) != (200, 100, 0)).any(axis=3).mean(axis=(1, 2))
    assert 0.44 < (patched > 0).mean() < 0.56
    assert patched.max() < 0.14
    grey = np.ptp(hidden(Hiding(greyscale=0.3)), axis=3).max(axis=(1, 2)) == 0
    assert 0.24 < grey.mean() < 0.36
