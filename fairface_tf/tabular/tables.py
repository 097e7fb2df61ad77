"""Reads tables as people save them, and writes CSV files that are safe to open."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from fairface_tf.errors import InputError, suggestion
from fairface_tf.storage.files import atomic
from fairface_tf.tabular import formats
from fairface_tf.tabular.delimited import (
    DELIMITERS,
    HEADER_SEARCH_LINES,
    Header,
    chunks,
    escape,
    find_header,
    unescape,
)

FIGURE = re.compile(r"[-+\d.,% ]*|#\S+")
SUMMARY = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|count|average|avg|mean)( [\w ]+)?:?[\d ]*|```"
)


def column_key(name: str) -> str:
    """The form in which headers are compared: ' Skin  Tone' is 'skin_tone'."""
    return "_".join(unicodedata.normalize("NFC", name).casefold().split())


def read_table(
    path: Path,
    required: Sequence[str] = (),
    *,
    optional: Sequence[str] = (),
    telling: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """Every row of a CSV, workbook, Parquet or JSON Lines file as stripped text, indexed by line.

    A short row is filled with empty cells; a row with more cells than the header is an error.
    Totals below the rows are left out. Columns that share a name and differ become `name#1` and
    `name#2`, unless the name is `required` or `optional` (used if it is there): that is an error.
    The header is the row, and the sheet, with the required names or one that `telling` accepts.
    """
    wanted = [column_key(name) for name in required]

    def named(cells: list[str]) -> int:
        keys = {column_key(cell) for cell in cells}
        return len(keys.intersection(wanted)) + bool(telling and any(map(telling, keys)))

    try:
        table = _cells(path, named, wanted)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    headers = list(table.columns)
    table.columns = pd.Index(_column_names(path, headers, wanted))
    filled = table != ""
    table = table.loc[filled.any(axis=1), [bool(cell) for cell in headers] | filled.any().values]
    table = _without_totals(_told_apart(table))
    refuse_repeated(path, table, {*wanted, *map(column_key, optional)}.__contains__)
    return table


def read_headless(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """A publisher's CSV that has no header, as `read_table` would give it."""
    text = read_text(path)
    header = Header(max(DELIMITERS, key=text.count), 0, list(names))
    table = pd.concat(chunks(path, io.StringIO(text, newline=""), header))
    return _without_totals(table[(table != "").any(axis=1)].set_axis(list(names), axis=1))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        return formats.excel_text(path)


def refuse_repeated(path: Path, table: pd.DataFrame, used: Callable[[str], bool]) -> None:
    """Stops if the file had differing columns under a name that is `used`."""
    counts = Counter(name.rpartition("#")[0] for name in table if re.search(r".#\d+$", name))
    for name, count in counts.items():
        if count > 1 and name not in table and used(name):
            raise InputError(f"{path} has {count} columns named '{name}'. Rename or remove one.")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV in which no text runs as a formula when a spreadsheet opens it."""
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [escape(cell) for cell in table.iloc[:, position]]
            safe.isetitem(position, pd.array(cells, dtype=object))
    safe.columns = pd.Index([escape(name) for name in table.columns])
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # The writer leaves a lone carriage return unquoted, which would split a row.
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL)
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "backslashreplace"))


def _cells(path: Path, named: Callable[[list[str]], int], wanted: list[str]) -> pd.DataFrame:
    """The rows below the header, under the header's cells as they are written."""
    suffix = path.suffix.lower()
    if suffix in (*formats.PARQUET, *formats.JSON_LINES):
        read = formats.parquet_columns if suffix in formats.PARQUET else formats.json_lines
        table = read(path)
        if table.columns.empty:
            raise InputError(f"{path} is empty.")
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="line"))

    def parse(file: TextIO, delimiters: str = DELIMITERS) -> pd.DataFrame:
        header = find_header(path, list(islice(file, HEADER_SEARCH_LINES)), named, delimiters)
        _column_names(path, header.cells, wanted)  # A missing column explains more than a bad row.
        file.seek(0)
        return pd.concat(chunks(path, file, header)).set_axis(header.cells, axis=1)

    if suffix in formats.WORKBOOKS:
        return parse(io.StringIO(_sheet(path, named), newline=""), ",")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return parse(file)
    except UnicodeDecodeError:
        return parse(io.StringIO(formats.excel_text(path), newline=""))


def _sheet(path: Path, named: Callable[[list[str]], int]) -> str:
    """The one sheet whose header fits best."""
    sheets = formats.sheets(path)
    fits = {
        name: max(map(named, islice(csv.reader(io.StringIO(text)), HEADER_SEARCH_LINES)))
        for name, text in sheets.items()
    }
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(best)}. "
            "Put the rows on one sheet, or save one as a file of its own."
        )
    return sheets[best[0]] if best else ""


def _column_names(path: Path, headers: list[str], wanted: list[str]) -> list[str]:
    names = [
        column_key(unescape(cell)) or f"unnamed_{position}"
        for position, cell in enumerate(headers, 1)
    ]
    for name in wanted:
        if name not in names:
            raise InputError(f"{path} has no column '{name}'. {suggestion(name, names)}")
    return names


def _told_apart(table: pd.DataFrame) -> pd.DataFrame:
    """Columns under one name are one column if they agree, and are numbered if not."""
    if table.columns.is_unique:
        return table
    columns = {}
    for name in table.columns.unique():
        same = [column for _, column in table[[name]].items()]
        if all(column.equals(same[0]) for column in same):
            columns[name] = same[0]
        else:
            columns |= {f"{name}#{number}": column for number, column in enumerate(same, 1)}
    return pd.DataFrame(columns)


def _without_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Drops last rows that hold only figures and a word such as 'Total' that no other row has."""
    while len(table) > 1:
        texts = {name: cell for name, cell in table.iloc[-1].items() if not FIGURE.fullmatch(cell)}
        if not texts or not all(
            SUMMARY.fullmatch(cell) and (table[name] == cell).sum() == 1
            for name, cell in texts.items()
        ):
            break
        table = table.iloc[:-1]
    return table
