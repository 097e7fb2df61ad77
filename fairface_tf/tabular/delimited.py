"""Finds the header and delimiter of a CSV, splits its rows, and keeps formulas from running."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.tabular import formats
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


def find_header(
    path: Path, lines: list[str], named: Callable[[list[str]], int], delimiters: str
) -> Header:
    """The row and delimiter that name the most wanted columns and best fit the rows below."""
    if any("\0" in line for line in lines):
        raise formats.not_text(path)
    stated = re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0].strip("\r\n ")) if lines else None
    ranked = []
    for delimiter in stated[1] if stated else delimiters:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
        rows = [(line, cells) for line, cells in rows[bool(stated) :] if any(cells)]
        widths = Counter(len(cells) for _, cells in rows)
        used = len({i for _, cells in rows for i, cell in enumerate(cells) if cell})
        for line, cells in rows:
            # A title fills few of the columns, however many delimiters a spreadsheet put after it.
            # The first column always counts, since pandas leaves its index without a header.
            full = 2 * (1 + sum(map(bool, cells[1:]))) > min(used, widths.most_common(1)[0][0]) > 1
            rank = (named(cells), full, -line, widths[len(cells)], len(cells))
            ranked.append((rank, Header(delimiter, line, cells)))
    if not ranked:
        raise InputError(f"{path} is empty.")
    return max(ranked, key=lambda each: each[0])[1]


def chunks(path: Path, file: TextIO, header: Header) -> Iterator[pd.DataFrame]:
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
        columns[position] = list(map(unescape, cells)) if "'" in "".join(cells) else cells
    return pd.DataFrame(columns, index=pd.Index(lines, dtype=int, name="line"), dtype=str)


def escape(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell.lstrip()) and not NUMBER.fullmatch(cell):
        return f"'{cell.lstrip()}"
    return cell


def unescape(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and FORMULA.match(cell) else cell
