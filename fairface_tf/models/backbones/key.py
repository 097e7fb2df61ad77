"""Names a backbone's starting point, without loading it."""

from functools import lru_cache
from pathlib import Path

from fairface_tf.models.backbones.base import Backbone
from fairface_tf.storage.cache import digest


def weights_key(backbone: Backbone) -> str:
    """Changes when the weights or the input size do."""
    file = backbone.weights_file()
    if file is None:
        return digest(backbone.name, backbone.size)
    return _file_key(file.absolute(), file.stat().st_ctime_ns, backbone.size)


@lru_cache
def _file_key(file: Path, changed: int, size: int | None) -> str:
    """Every fold and trial asks, and FaceNet's file is 90 MB."""
    return digest(file.read_bytes(), size)
