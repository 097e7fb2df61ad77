"""Makes sense of a column of text cells: numbers, yes or no, and spellings of one value."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError

# Spreadsheets write TRUE and FALSE in their user's language.
FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "y", "t", "wahr", "vrai", "verdadero", "ja", "oui"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n", "f", "falsch", "faux", "falso"), False),
    **dict.fromkeys(("nein", "non"), False),
}
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def to_numbers(column: pd.Series) -> np.ndarray:
    """Floats from text with decimal points or decimal commas; an empty cell is NaN."""
    with suppress(ValueError):  # Most columns are plain, and need none of the passes below.
        plain = column.to_numpy(dtype=object).astype(float)
        if np.isfinite(plain).all():
            return plain
    text = column.str.replace("\N{MINUS SIGN}", "-")
    commas = text.str.contains(",", regex=False)
    if commas.any():
        # 1,234 may be a thousand, unless another cell shows that commas here are decimal.
        doubtful = text.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}")
        if doubtful.any() and (text.str.contains(".", regex=False).any() or doubtful[commas].all()):
            _refuse(column, doubtful, "is ambiguous. Write it with a decimal point and no comma")
        if (grouped := text.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}")).any():
            _refuse(column, grouped, "is ambiguous beside decimal commas. Use one decimal mark")
        text = text.str.replace(",", ".")
    percent = text.str.endswith("%")
    if percent.any():
        text = text.str.replace(r"\s*%$", "", regex=True)
    empty = column == ""
    if (wrong := ~(empty | text.str.fullmatch(NUMBER.pattern))).any():
        _refuse(column, wrong, "is not a number")
    return text.mask(empty, "nan").astype(float).to_numpy() / np.where(percent, 100, 1)


def unify_spelling(column: pd.Series) -> pd.Series:
    """Give values that differ only in case, spacing or a trailing .0 their commonest spelling."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    spellings = values.tolist()
    ranked = sorted(zip((-np.bincount(codes)).tolist(), spellings, strict=True))
    keys = {spelling: value_key(spelling) for spelling in spellings}
    commonest = {keys[spelling]: spelling for _, spelling in reversed(ranked)}
    unified = pd.array([commonest[keys[spelling]] for spelling in spellings], dtype=str)
    return pd.Series(unified.take(codes), index=column.index, name=column.name)


def value_key(value: str) -> str:
    """The form in which cells are compared: 'East  Asian' is 'east asian' and '1.0' is '1'."""
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    text = text.replace("\N{MINUS SIGN}", "-")
    if text in ("(1)", "1-"):  # How accounting formats show the -1 of a -1/1 column.
        return "-1"
    if text.endswith(".") and text[:-1].isalpha():
        return text[:-1]
    whole = re.fullmatch(r"\+?(-?\d+)([.,]0{1,2}|\.0{4,}|(\.0+)?e\+00)?", text)
    return whole[1] if whole else text


def _refuse(column: pd.Series, wrong: pd.Series, problem: str) -> None:
    first = int(wrong.to_numpy().argmax())
    raise InputError(
        f"Line {column.index[first]}, column '{column.name}': '{column.iloc[first]}' {problem}."
    )
