"""Reads CSV files as people save them, and writes ones that are safe to open."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd

from fairface_tf.errors import InputError, suggestion
from fairface_tf.storage.files import atomic
from fairface_tf.tabular.columns import NUMBER

DELIMITERS = ",;\t"
HEADER_SEARCH_LINES = 50
CHUNK_ROWS = 2_000  # Bounds how many cells are Python strings at one time.
# Leading apostrophes are part of the pattern so that escaping can be undone exactly.
FORMULA = re.compile(r"'*\s*[=+\-@]")


class Header(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]


def column_key(name: str) -> str:
    """The form in which headers are compared: ' Skin  Tone' is 'skin_tone'."""
    return "_".join(unicodedata.normalize("NFC", name).casefold().split())


def read_table(path: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """Every row of a CSV as stripped text, indexed by its line in the file.

    A short row is filled with empty cells; a row with more cells than the header is an error.
    """
    wanted = [column_key(name) for name in required]
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = _find_header(path, list(islice(file, HEADER_SEARCH_LINES)), wanted)
            names = _column_names(path, header, wanted)
            file.seek(0)
            table = pd.concat(_chunks(path, file, header))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    table.columns = pd.Index(names)
    filled = table != ""
    kept = [bool(cell) for cell in header.cells] | filled.any().to_numpy()
    return table.loc[filled.any(axis=1), kept]


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV in which no text runs as a formula when a spreadsheet opens it."""
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_escape(cell) for cell in table.iloc[:, position]]
            safe.isetitem(position, pd.array(cells, dtype=object))
    safe.columns = pd.Index([_escape(name) for name in table.columns])
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # The writer leaves a lone carriage return unquoted, which would split a row.
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL)
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "backslashreplace"))


def _find_header(path: Path, lines: list[str], wanted: list[str]) -> Header:
    """The row and delimiter that name the most wanted columns and best fit the rows below."""
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    stated = re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0].strip("\r\n ")) if lines else None
    ranked = []
    for delimiter in stated[1] if stated else DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
        rows = [(line, cells) for line, cells in rows[bool(stated) :] if any(cells)]
        widths = Counter(len(cells) for _, cells in rows)
        used = len({i for _, cells in rows for i, cell in enumerate(cells) if cell})
        for line, cells in rows:
            named = len(set(wanted) & {column_key(cell) for cell in cells})
            # A title fills few of the columns, however many delimiters a spreadsheet put after it.
            # The first column always counts, since pandas leaves its index without a header.
            full = 2 * (1 + sum(map(bool, cells[1:]))) > min(used, widths.most_common(1)[0][0]) > 1
            rank = (named, full, -line, widths[len(cells)], len(cells))
            ranked.append((rank, Header(delimiter, line, cells)))
    if not ranked:
        raise InputError(f"{path} is empty.")
    return max(ranked, key=lambda each: each[0])[1]


def _column_names(path: Path, header: Header, wanted: list[str]) -> list[str]:
    names = [
        column_key(_unescape(cell)) or f"unnamed_{position}"
        for position, cell in enumerate(header.cells, 1)
    ]
    for name in wanted:
        if name not in names:
            raise InputError(f"{path} has no column '{name}'. {suggestion(name, names)}")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} has {count} columns named '{name}'. Rename or remove one.")
    return names


def _chunks(path: Path, file: TextIO, header: Header) -> Iterator[pd.DataFrame]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(
        islice(file, header.line, None),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
    )
    width, line = len(header.cells), header.line + 1
    rows: list[list[str]] = []
    lines: list[int] = []
    try:
        for row in reader:
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{path}, line {line}: {len(row)} cells, but the header on line "
                        f"{header.line} has {width}. Quote any cell that holds a delimiter."
                    )
                row = (row + [""] * width)[:width]
            if row != header.cells or width == 1:  # Joined files repeat their header.
                rows.append(row)
                lines.append(line)
            line = header.line + reader.line_num + 1
            if len(rows) == CHUNK_ROWS:
                yield _frame(rows, lines, width)
                rows, lines = [], []
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: check the quotes in this row ({error}).") from None
    yield _frame(rows, lines, width)


def _frame(rows: list[list[str]], lines: list[int], width: int) -> pd.DataFrame:
    columns: dict[int, list[str]] = {position: [] for position in range(width)}
    for position, raw in enumerate(zip(*rows, strict=True)):
        cells = list(map(str.strip, raw))
        columns[position] = list(map(_unescape, cells)) if "'" in "".join(cells) else cells
    return pd.DataFrame(columns, index=pd.Index(lines, dtype=int, name="line"), dtype=str)


def _escape(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell.lstrip()) and not NUMBER.fullmatch(cell):
        return f"'{cell.lstrip()}"
    return cell


def _unescape(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and FORMULA.match(cell) else cell
