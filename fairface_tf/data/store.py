"""Decoded, aligned crops: made once for each image and its settings, then memory-mapped."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL
import pillow_heif

from fairface_tf.data import copies
from fairface_tf.data.thumbnails import SIDE, THUMBNAIL_VERSION, close_up, thumbnail
from fairface_tf.errors import InputError
from fairface_tf.faces import images
from fairface_tf.faces.alignment import CROP_VERSION, DETECTED, Cropper, CropSettings
from fairface_tf.runtime.pool import in_parallel
from fairface_tf.runtime.progress import track
from fairface_tf.storage.cache import digest
from fairface_tf.storage.rows import KEY, Batch, cached_rows

Image = Path | bytes | np.ndarray

_NAMES = ("crops", "thumbnails", "landmarks", "found", "problems")
# Stands for the content of a file that cannot be read, which gets another key once it can.
_NO_PERMISSION = "no permission"


@dataclass(frozen=True)
class Store:
    """One entry per image."""

    key: str  # names the images, boxes and settings, but not the code: runs are recognised by it
    keys: np.ndarray  # names each crop: its image, box and settings, and the code that made it
    crops: Any  # `Rows` of uint8, (images, size, size, 1 or 3)
    landmarks: Any  # `Rows`, (images, 5, 2), in the upright photo's pixels; NaN if none was found
    found: np.ndarray  # how the crop was found; see alignment
    problems: np.ndarray  # why there is no crop, or ""
    copies: np.ndarray  # rows that show the same image share a number
    # What it was opened with, for cropping some of the images another way.
    sources: list[Image]
    boxes: np.ndarray
    settings: CropSettings

    def reopened(self, rows: np.ndarray, settings: CropSettings) -> "Store":
        return open_store([self.sources[row] for row in rows], self.boxes[rows], settings)


def open_store(sources: list[Image], boxes: np.ndarray, settings: CropSettings) -> Store:
    """Crops the images that the cache lacks. `boxes` has a row each: x, y, width, height or NaN."""
    cropper = Cropper(settings)
    detector = _content(cropper.detector.weights if cropper.detector else b"")
    contents = [_content(source) for source in sources]
    key = digest(1, settings.to_dict(), boxes, [detector, *contents])
    if not sources:
        keys, text, numbers = np.zeros(0, KEY), np.zeros(0, str), np.zeros(0, int)
        crops, landmarks = _blank(settings)[:0], np.zeros((0, 5, 2))
        return Store(key, keys, crops, landmarks, text, text, numbers, sources, boxes, settings)

    libraries = [library.__version__ for library in (PIL, pillow_heif, cv2)]
    method = digest(CROP_VERSION, THUMBNAIL_VERSION, libraries, settings.to_dict(), detector)
    keys = _keys(method, contents, boxes)

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        items = [(sources[row], contents[row], boxes[row]) for row in missing]
        return track(in_parallel(partial(_entry, cropper), items), "Preparing faces", len(items))

    stored = cached_rows("crops", method, keys, _NAMES, compute)
    found, problems = _text(stored["found"][:]), _text(stored["problems"][:])
    numbers = copies.copy_numbers(stored["thumbnails"], keys, problems == "")
    crops, landmarks = stored["crops"], stored["landmarks"]
    return Store(key, keys, crops, landmarks, found, problems, numbers, sources, boxes, settings)


def _content(source: Image) -> str:
    if not isinstance(source, Path):
        return digest(source)
    try:
        return hashlib.sha256(source.read_bytes()).hexdigest()
    except PermissionError:
        return _NO_PERMISSION


def _keys(method: str, contents: list[str], boxes: np.ndarray) -> np.ndarray:
    given = (~np.isnan(boxes).any(axis=1)).tolist()
    texts = (
        f"{method} {content} {boxes[row].astype(float).tolist() if given[row] else ''}"
        for row, content in enumerate(contents)
    )
    # Quicker than `digest`. KEY cuts each to its length.
    return np.array([hashlib.sha256(text.encode()).hexdigest() for text in texts], KEY)


def _entry(cropper: Cropper, item: tuple[Image, str, np.ndarray]) -> Batch:
    """A batch of one image."""
    source, content, box = item
    photo = _photo(source, content)
    small = np.zeros((2 if cropper.detector else 1, SIDE, SIDE), np.uint8)
    landmarks = np.full((1, 5, 2), np.nan, np.float32)
    if isinstance(photo, str):
        crops, found, problem = _blank(cropper.settings), "", photo
    else:
        given = None if np.isnan(box).any() else box
        face = cropper.subject(photo, given)
        crops, found, problem = face.pixels[None], face.found, ""
        small[0] = thumbnail(photo, given)
        if face.found == DETECTED:
            small[1] = close_up(photo, given, face.box)
            landmarks[0] = face.landmarks
    return {
        "crops": crops,
        "thumbnails": small[None],
        "landmarks": landmarks,
        "found": np.array([found.encode()], "S24"),
        "problems": np.array([problem.encode()], "S160"),
    }


def _photo(source: Image, content: str) -> np.ndarray | str:
    """The pixels, or why this content has none. A passing failure raises, and so is not kept."""
    if content == _NO_PERMISSION:
        return content
    if isinstance(source, Path):
        path, source = source, source.read_bytes()
        if hashlib.sha256(source).hexdigest() != content:
            raise InputError(f"{path} changed while it was being read. Repeat the command.")
    try:
        photo = source if isinstance(source, np.ndarray) else images.decode(source)
    except InputError as error:
        return str(error)
    return photo if photo.size else "empty image"


def _blank(settings: CropSettings) -> np.ndarray:
    return np.zeros((1, settings.size, settings.size, 1 if settings.grey else 3), np.uint8)


def _text(encoded: np.ndarray) -> np.ndarray:
    values = encoded.tolist()
    codes = {value: code for code, value in enumerate(set(values))}
    return np.array([value.decode(errors="ignore") for value in codes])[[codes[v] for v in values]]
