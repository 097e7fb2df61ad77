import pytest

from fairface_tf.faces.alignment import Cropper, CropSettings


@pytest.fixture(scope="module")
def cropper(benchmark_data):
    benchmark_data("models")
    return Cropper(CropSettings(64))
