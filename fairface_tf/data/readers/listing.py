"""What every reader returns, and nothing in it says which data set it came from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.faces.photo_files import find_images, visible
from fairface_tf.tabular.columns import value_key
from fairface_tf.tabular.negation import words
from fairface_tf.tabular.tables import read_text

BOX = ["box_x", "box_y", "box_width", "box_height"]
# Columns with a fixed meaning. `reason` is why the reader could not use a row.
RESERVED = ("file", "split", "identity", "reason", *BOX)
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev", "publictest"), "validation"),
    **dict.fromkeys(("test", "testing", "privatetest"), "test"),
}
_AROUND_A_SPLIT = {"set", "data", "dataset", "split", "images", "fer", "2013"}


@dataclass
class Listing:
    """A row of text per face: `file`, any of the other RESERVED columns, and attributes."""

    rows: pd.DataFrame
    root: Path  # `file` is relative to it
    label: str = "label"  # the attribute that is the label unless the recipe names another
    groups: Sequence[str] | None = ()  # likewise for the group columns; None to look for them
    not_groups: Sequence[str] = ()  # attributes that such a search passes over
    reported_only: Sequence[str] = ()  # those of `groups` that training does not balance on
    demographic: Sequence[str] = ()  # attributes that only the diversity classifier may learn
    class_order: Sequence[str] = ()
    # For sets without image files: each row's picture, or the bytes of its encoded image.
    pixels: Sequence[np.ndarray | bytes] | np.ndarray | None = None
    aligned: bool = False  # the images are crops already
    from_photos: bool = False  # ... and this package's alignment made them
    several_labels: Sequence[str] = ()  # a store's, which take the place of `label`
    eye_distance: float | None = None  # ... with this setting
    # For ready crops of a known framing: their `side`, and `landmarks` as fractions of it.
    framing: Mapping[str, Any] | None = None
    votes: Mapping[str, np.ndarray] = field(default_factory=dict)  # per class, a count per row
    credit: str = ""
    notes: list[str] = field(default_factory=list)  # what was taken for what


def split_name(name: str) -> str:
    """`train`, `validation` or `test` for a cell or folder such as `Val_Set`; else ""."""
    return _SPLITS.get("".join(word for word in words(name) if word not in _AROUND_A_SPLIT), "")


def subfolders(folder: Path) -> list[Path]:
    """The folders in it that hold photos; if none does, all."""
    inner = [folder / entry.name for entry in os.scandir(folder) if entry.is_dir()]
    inner = sorted(filter(visible, inner))
    return [path for path in inner if any(find_images(path))] or inner


def read_words(path: Path) -> list[list[str]]:
    """The non-empty lines of a publisher's annotation file, split at white space."""
    return [line.split() for line in read_text(path).splitlines() if line.strip()]


def words_table(path: Path, lines: list[list[str]], columns: Sequence[str]) -> pd.DataFrame:
    for fields in lines:
        if len(fields) != len(columns):
            raise InputError(
                f"{path}: expected {len(columns)} fields, got {len(fields)} in the line that "
                f"starts '{' '.join(fields)[:40]}'."
            )
    return pd.DataFrame(lines, columns=list(columns), dtype=str)


def decoded(codes: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """Names for a publisher's codes. An unknown code is a missing value."""
    return codes.map({code: names.get(value_key(code), "") for code in codes.unique()}).astype(str)
