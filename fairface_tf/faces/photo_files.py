"""Finds the photos in a folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from fairface_tf.storage.outputs import written_in

# Downloads add to a suffix, as in `.jpg_large`.
_PHOTO_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|png|webp|bmp|tiff?|gif|pgm|ppm|avif|hei[cf])([^a-z].*)?", re.IGNORECASE
)
# Some sets keep one of these beside every photo, and opening them all would be slow.
_ANNOTATIONS = (".txt", ".json", ".xml", ".csv", ".npy", ".pts")
# How JPEG, PNG, GIF, WebP, and HEIC or AVIF files begin.
_PHOTO_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftyp(hei[cx]|mif1|avif)", re.DOTALL
)


def visible(path: Path) -> bool:
    return not path.name.startswith(".") and path.name != "__MACOSX"


def find_images(folder: Path) -> Iterator[Path]:
    """Photos at any depth, in a fixed order. Pictures that a step wrote are not among them."""
    return _below(folder, set())


def _below(folder: Path, outputs: set[Path]) -> Iterator[Path]:
    outputs.update(folder / name for name in written_in(folder))
    for path in filter(visible, sorted(folder.iterdir())):
        if path.is_dir():
            yield from _below(path, outputs)
        elif not (outputs and path in outputs) and _is_photo(path):
            yield path


def _is_photo(path: Path) -> bool:
    """A damaged file counts by its name, so that it gets a row that says so."""
    if _PHOTO_SUFFIX.fullmatch(path.suffix):
        return True
    if path.suffix.lower() in _ANNOTATIONS or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(_PHOTO_START.match(file.read(12)))
    except PermissionError:
        return False
