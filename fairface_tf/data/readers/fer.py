"""FER2013 (`fer2013.csv`), relabelled by FER+ when its votes (`fer2013new.csv`) lie beside it."""

from pathlib import Path

import numpy as np
import pandas as pd

from fairface_tf.data.readers.listing import Listing, decoded
from fairface_tf.errors import InputError
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import read_table

CLASSES = ("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt")
_FER2013_CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_SPLITS = {"training": "train", "publictest": "validation", "privatetest": "test"}
_SIDE = 48
# The medians of this package's landmarks on the first 400 faces, made symmetric.
_LANDMARKS = [[0.314, 0.379], [0.686, 0.379], [0.5, 0.594], [0.343, 0.768], [0.657, 0.768]]
_FRAMING = {"side": _SIDE, "landmarks": _LANDMARKS}
PIXELS, VOTES = "fer2013.csv", "fer2013new.csv"


def read(folder: Path) -> Listing | None:
    if not (folder / PIXELS).is_file():
        return None
    table = read_table(folder / PIXELS, ["emotion", "pixels", "usage"])
    pixels = [_picture(text) for text in table["pixels"]]
    rows = pd.DataFrame(
        {
            "file": [f"{PIXELS}#{number}" for number in range(len(table))],
            "split": decoded(table["usage"], _SPLITS),
            "emotion": decoded(
                table["emotion"], dict(zip("0123456", _FER2013_CLASSES, strict=True))
            ),
            "reason": [_problem(picture) for picture in pixels],
        }
    )
    listing = Listing(
        rows,
        folder,
        label="emotion",
        class_order=CLASSES,
        pixels=pixels,
        aligned=True,
        framing=_FRAMING,
        credit="FER2013 (Goodfellow et al. 2013), no licence stated.",
    )
    if (folder / VOTES).is_file():
        _add_votes(listing, folder / VOTES)
    return listing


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


def _add_votes(listing: Listing, path: Path) -> None:
    columns = [*CLASSES, "unknown", "nf"]
    table = read_table(path, columns)
    # The two files are joined by position: the number in FER+'s image names drifts from the row.
    if len(table) != len(listing.rows):
        raise InputError(f"{path} has {len(table)} rows but {PIXELS} has {len(listing.rows)}.")
    votes = np.nan_to_num(np.stack([to_numbers(table[name]) for name in columns], axis=1))
    agreed = np.where(votes > 1, votes, 0)
    emotions = agreed[:, : len(CLASSES)]
    majority = emotions.max(axis=1) > agreed.sum(axis=1) / 2
    listing.rows["label"] = np.where(majority, np.array(CLASSES)[emotions.argmax(axis=1)], "")
    listing.label = "label"
    # Faces that most voters called unknown or not a face have no shares worth learning.
    clear = votes[:, : len(CLASSES)].sum(axis=1) > votes.sum(axis=1) / 2
    listing.votes = {name: votes[:, n] * (clear | majority) for n, name in enumerate(CLASSES)}
    listing.credit += " FER+ votes (Barsoum et al. 2016), MIT licence."
