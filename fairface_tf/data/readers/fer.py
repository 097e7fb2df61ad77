"""FER2013 (`fer2013.csv`), relabelled by FER+ when its votes (`fer2013new.csv`) lie beside it.

Also the folders of images that FER+'s own script makes from those two files.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from fairface_tf.data.readers.listing import Listing, decoded, split_name
from fairface_tf.errors import InputError
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import read_headless, read_table

CLASSES = ("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt")
_FER2013_CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_SIDE = 48
# The medians of this package's landmarks on the first 400 faces, made symmetric.
_LANDMARKS = [[0.314, 0.379], [0.686, 0.379], [0.5, 0.594], [0.343, 0.768], [0.657, 0.768]]
_FRAMING = {"side": _SIDE, "landmarks": _LANDMARKS}
PIXELS, VOTES = ("fer2013.csv", "icml_face_data.csv"), "fer2013new.csv"
_GENERATED, _GENERATED_TABLE = ("FER2013Train", "FER2013Valid", "FER2013Test"), "label.csv"
_BALLOT = [*CLASSES, "unknown", "nf"]


def read(folder: Path) -> Listing | None:
    name = next((name for name in PIXELS if (folder / name).is_file()), None)
    if name is None:
        return _read_generated(folder)
    table = read_table(folder / name, ["emotion", "pixels", "usage"])
    pixels = [_picture(text) for text in table["pixels"]]
    rows = pd.DataFrame(
        {
            "file": [f"{name}#{number}" for number in range(len(table))],
            "split": table["usage"],
            "emotion": decoded(
                table["emotion"], dict(zip("0123456", _FER2013_CLASSES, strict=True))
            ),
            "reason": [_problem(picture) for picture in pixels],
        }
    )
    listing = _listing(rows, folder)
    listing.pixels = pixels
    if (folder / VOTES).is_file():
        _add_votes(listing, _read_votes(folder / VOTES, _splits(table), name))
    return listing


def _read_generated(folder: Path) -> Listing | None:
    parts = []
    for part in [folder] if folder.name in _GENERATED else [folder / name for name in _GENERATED]:
        if (part / _GENERATED_TABLE).is_file():
            table = read_headless(part / _GENERATED_TABLE, ["file", "frame", *_BALLOT])
            table["file"] = ("" if part == folder else f"{part.name}/") + table["file"]
            parts.append(table.assign(split=part.name))
    if not parts:
        return None
    table = pd.concat(parts)
    listing = _listing(table[["file", "split"]], folder)
    _add_votes(listing, table)
    return listing


def _listing(rows: pd.DataFrame, folder: Path) -> Listing:
    credit = "FER2013 (Goodfellow et al. 2013), no licence stated."
    return Listing(
        rows, folder, "emotion", class_order=CLASSES, aligned=True, framing=_FRAMING, credit=credit
    )


def _splits(table: pd.DataFrame) -> list[str]:
    names = {cell: split_name(cell) for cell in table["usage"].unique()}
    return table["usage"].map(names).tolist()


def _picture(text: str) -> np.ndarray:
    try:
        values = np.fromstring(text, np.int64, sep=" ")
    except ValueError:
        values = np.zeros(0, np.int64)
    if values.size != _SIDE**2 or values.min() < 0 or values.max() > 255:
        return np.zeros((0, 0, 1), np.uint8)
    return values.astype(np.uint8).reshape(_SIDE, _SIDE, 1)


def _problem(picture: np.ndarray) -> str:
    if not picture.size:
        return f"not {_SIDE**2} pixel values from 0 to 255"
    return "blank image" if picture.min() == picture.max() else ""


def _read_votes(path: Path, splits: list[str], pixels: str) -> pd.DataFrame:
    # The two files are joined by position: the number in FER+'s image names drifts from the row.
    table = read_table(path, _BALLOT)
    if len(table) != len(splits):
        raise InputError(f"{path} has {len(table)} rows but {pixels} has {len(splits)}.")
    if "usage" in table and _splits(table) != splits:
        raise InputError(
            f"{path} and {pixels} are joined row by row, but one has been sorted or edited. "
            "Use both as they were published."
        )
    return table


def _add_votes(listing: Listing, table: pd.DataFrame) -> None:
    votes = np.nan_to_num(np.stack([to_numbers(table[name]) for name in _BALLOT], axis=1))
    agreed = np.where(votes > 1, votes, 0)
    emotions = agreed[:, : len(CLASSES)]
    majority = emotions.max(axis=1) > agreed.sum(axis=1) / 2
    listing.rows["label"] = np.where(majority, np.array(CLASSES)[emotions.argmax(axis=1)], "")
    listing.label = "label"
    # Faces that most voters called unknown or not a face have no shares worth learning.
    clear = votes[:, : len(CLASSES)].sum(axis=1) > votes.sum(axis=1) / 2
    listing.votes = {name: votes[:, n] * (clear | majority) for n, name in enumerate(CLASSES)}
    listing.credit += " FER+ votes (Barsoum et al. 2016), MIT licence."
