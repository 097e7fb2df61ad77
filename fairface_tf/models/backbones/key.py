"""Names a backbone's starting point, without loading it."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from fairface_tf.models.backbones.base import Backbone
from fairface_tf.storage.cache import digest
from fairface_tf.storage.rows import cached_rows


def weights_key(backbone: Backbone) -> str:
    """Changes when the weights or the input size do."""
    file = backbone.weights_file()
    if file is None:
        return digest(backbone.name, backbone.size)
    return _file_key(backbone, file.absolute(), file.stat().st_ctime_ns)


@lru_cache
def _file_key(backbone: Backbone, file: Path, changed: int) -> str:
    """Every fold and trial asks, and FaceNet's file is 90 MB."""
    return backbone.file_key(file)


def checksum(file: Path) -> str:
    """The file's SHA-256. The cache remembers it until the file is touched."""

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[dict[str, np.ndarray]]:
        with file.open("rb") as opened:
            found = hashlib.file_digest(opened, "sha256").digest()
        yield {"sha256": np.frombuffer(found, np.uint8)[None]}

    status = file.stat()
    state = digest(str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    rows = cached_rows("checksums", digest("sha256"), np.array([state], "S32"), ["sha256"], compute)
    return np.asarray(rows["sha256"]).tobytes().hex()
