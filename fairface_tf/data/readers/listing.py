"""What every reader returns, and nothing in it says which data set it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.tabular.columns import value_key

BOX = ["box_x", "box_y", "box_width", "box_height"]
# Columns with a fixed meaning. `reason` is why the reader could not use a row.
RESERVED = ("file", "split", "identity", "reason", *BOX)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SMILE_CLASSES = ("not_smiling", "smiling")


@dataclass
class Listing:
    """A row of text per face: `file`, any of the other RESERVED columns, and attributes."""

    rows: pd.DataFrame
    root: Path  # `file` is relative to it
    label: str = "label"  # the attribute that is the label unless the recipe names another
    groups: Sequence[str] = ()  # likewise for the group columns
    demographic: Sequence[str] = ()  # attributes that only the diversity classifier may learn
    class_order: Sequence[str] = ()
    # For sets without image files: each row's picture, or the bytes of its encoded image.
    pixels: Sequence[np.ndarray | bytes] | np.ndarray | None = None
    aligned: bool = False  # the images are crops already
    from_photos: bool = False  # ... and this package's alignment made them
    # For ready crops of a known framing: their `side`, and `landmarks` as fractions of it.
    framing: Mapping[str, Any] | None = None
    votes: Mapping[str, np.ndarray] = field(default_factory=dict)  # per class, a count per row
    credit: str = ""


def read_words(path: Path) -> list[list[str]]:
    """The non-empty lines of a publisher's annotation file, split at white space."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text.") from error
    return [line.split() for line in lines if line.strip()]


def words_table(path: Path, lines: list[list[str]], columns: Sequence[str]) -> pd.DataFrame:
    for words in lines:
        if len(words) != len(columns):
            raise InputError(
                f"{path}: expected {len(columns)} fields, got {len(words)} in the line that starts "
                f"'{' '.join(words)[:40]}'."
            )
    return pd.DataFrame(lines, columns=list(columns), dtype=str)


def decoded(codes: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """Names for a publisher's codes. An unknown code is a missing value."""
    return codes.map({code: names.get(value_key(code), "") for code in codes.unique()}).astype(str)
