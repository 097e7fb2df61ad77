import numpy as np
import pytest

import fairface_tf as ff


def test_only_the_named_outputs_are_averaged_over_a_mirror_image():
    images = np.random.default_rng(0).integers(0, 256, (2, 16, 16, 3), np.uint8)
    small = {"backbone": "compact", "size": 16, "width": 2, "mirror": False}
    model = ff.AttributeClassifier.from_images(images, {"smile": 2, "pose": 3}, **small)
    given, mirrored = model(images), model(images[:, :, ::-1].copy())
    found = model.with_parts(mirrored_outputs=["smile"]).plain()(images)
    assert not np.allclose(given["smile"], mirrored["smile"], atol=1e-5)
    assert np.allclose(found["smile"], (given["smile"] + mirrored["smile"]) / 2, atol=1e-6)
    assert np.array(found["pose"]) == pytest.approx(np.array(given["pose"]), abs=1e-6)
