"""GENKI-4K, in either of its releases: line N of the labels describes the Nth photo."""

import os
from pathlib import Path

from fairface_tf.data.readers.listing import Listing, read_words, words_table
from fairface_tf.errors import InputError

_PLACES = (".", "GENKI-4K", "Subsets/GENKI-4K")
_LABELS, _IMAGES = "GENKI-4K_Labels.txt", "GENKI-4K_Images.txt"


def read(folder: Path) -> Listing | None:
    tables = [folder / place / _LABELS for place in _PLACES]
    if (folder / "files").is_dir():
        tables.append(folder / "labels.txt")
    labels = next((path for path in tables if path.is_file()), None)
    if labels is None:
        return None
    rows = words_table(labels, read_words(labels), ["smile", "yaw", "pitch", "roll"])
    # The whole GENKI release keeps the photos of all its subsets two folders up.
    photos = labels.parent / "files"
    if not photos.is_dir():
        photos = labels.parent.parent.parent / "files"
    place = Path(os.path.relpath(photos, folder)).as_posix()
    rows["file"] = [f"{place}/{name}" for name in _names(labels, photos, len(rows))]
    credit = "The MPLab GENKI-4K Dataset, mplab.ucsd.edu; its authors ask for a citation."
    return Listing(rows, folder, label="smile", credit=credit)


def _names(labels: Path, photos: Path, count: int) -> list[str]:
    images = labels.with_name(_IMAGES)
    if images.is_file():
        names = [line[0] for line in read_words(images)]
        if len(names) != count:
            raise InputError(f"{labels} has {count} lines but {_IMAGES} has {len(names)}.")
        if any((photos / name).is_file() for name in names):
            return names
    # The labels name no photo, so a line that is lost gives each one after it its neighbour's.
    if (photos / f"file{count + 1:04d}.jpg").is_file():
        raise InputError(f"{labels} has {count} lines, but {photos} holds more photos.")
    return [f"file{number:04d}.jpg" for number in range(1, count + 1)]
