"""Finds the photos in a folder."""

from collections.abc import Iterator
from pathlib import Path

# HEIC cannot be decoded, but listing it gets each such photo a row that says so.
_SUFFIXES = {
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp bmp tif tiff gif pgm ppm avif heic heif".split()  # noqa: SIM905
}


def visible(path: Path) -> bool:
    return not path.name.startswith(".") and path.name != "__MACOSX"


def find_images(folder: Path) -> Iterator[Path]:
    """Image files at any depth, in a fixed order."""
    for path in filter(visible, sorted(folder.iterdir())):
        if path.is_dir():
            yield from find_images(path)
        elif path.suffix.lower() in _SUFFIXES:
            yield path
