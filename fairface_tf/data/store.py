"""Decoded, aligned crops: made once for given images and settings, then memory-mapped."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from fairface_tf.data import copies
from fairface_tf.errors import InputError
from fairface_tf.faces import images
from fairface_tf.faces.alignment import Crop, Cropper, CropSettings
from fairface_tf.runtime.pool import in_parallel
from fairface_tf.runtime.progress import track
from fairface_tf.storage.cache import cached, digest
from fairface_tf.storage.files import array_writer

# Part of every key. Raise it with any change to how a crop is made.
_METHOD_VERSION = 1

Image = Path | bytes | np.ndarray


@dataclass(frozen=True)
class Store:
    """One entry per image."""

    key: str
    crops: np.ndarray
    found: np.ndarray  # how the crop was found; see alignment
    problems: np.ndarray  # why there is no crop, or ""
    copies: np.ndarray  # rows that show the same image share a number


def open_store(sources: list[Image], boxes: np.ndarray, settings: CropSettings) -> Store:
    """`boxes` has a row per image: x, y, width and height, or NaN."""
    cropper = Cropper(settings)
    detector = cropper.detector.weights if cropper.detector else b""
    contents = [_content(source) for source in [detector, *sources]]
    key = digest(_METHOD_VERSION, asdict(settings), boxes, contents)
    folder = cached("crops", key, lambda folder: _write(folder, sources, boxes, cropper))
    with np.load(folder / "faces.npz") as faces:
        return Store(key, np.load(folder / "crops.npy", mmap_mode="r"), **faces)


def _content(source: Image) -> str:
    if not isinstance(source, Path):
        return digest(source)
    try:
        return hashlib.sha256(source.read_bytes()).hexdigest()
    except PermissionError:
        return "no permission"


def _write(folder: Path, sources: list[Image], boxes: np.ndarray, cropper: Cropper) -> None:
    def crop(item: tuple[Image, np.ndarray]) -> tuple[Crop, np.ndarray] | str:
        source, box = item
        try:
            photo = source if isinstance(source, np.ndarray) else images.decode(source)
        except InputError as error:
            return str(error)
        if not photo.size:
            return "empty image"
        return cropper.subject(photo, None if np.isnan(box).any() else box), images.thumbnail(photo)

    size = cropper.settings.size
    shape = (size, size, 1 if cropper.settings.grey else 3)
    nothing = Crop(np.zeros(shape, np.uint8), np.zeros(4), "")
    thumbnails = np.zeros((len(sources), images.THUMBNAIL_SIDE, images.THUMBNAIL_SIDE), np.uint8)
    found, problems = [], []
    with array_writer(folder / "crops.npy", (len(sources), *shape), np.uint8) as append:
        results = in_parallel(crop, list(zip(sources, boxes, strict=True)))
        for row, result in enumerate(track(results, "Preparing faces", len(sources))):
            face, thumbnails[row] = (nothing, 0) if isinstance(result, str) else result
            append(face.pixels)
            found.append(face.found)
            problems.append(result if isinstance(result, str) else "")
    np.savez(
        folder / "faces.npz", found=found, problems=problems, copies=copies.copy_numbers(thumbnails)
    )
