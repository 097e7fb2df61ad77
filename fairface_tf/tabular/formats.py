"""Turns workbooks, Parquet and JSON Lines into cells of text, each through its library.

The libraries are imported where they are used, so that a plain CSV does not wait for them.
"""

import csv
import io
import json
from datetime import datetime, time
from pathlib import Path

import pandas as pd

from fairface_tf.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOKS, *PARQUET, *JSON_LINES)


def excel_text(path: Path) -> str:
    """The text of a file in UTF-16 or Windows-1252, which Excel writes unless asked for UTF-8."""
    import charset_normalizer

    # Left to choose among all code pages, the library takes most Western names for another one.
    best = charset_normalizer.from_path(path, cp_isolation=["utf_16", "cp1252"]).best()
    if best is None:
        raise not_text(path)
    return str(best)


def not_text(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8, UTF-16 or Western text. Save it as 'CSV UTF-8'.")


def sheets(path: Path) -> dict[str, str]:
    """Each visible sheet that holds anything, as comma-separated text with a line per row."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merges = path.suffix.lower() != ".ods"  # The library reads none from OpenDocument.
        found = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in shown]
    except CalamineError as error:
        raise InputError(f"{path} is not a workbook that can be opened: {error}.") from None
    texts = {}
    for sheet in found:
        if rows := [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False)]:
            # A cell that is merged down a column stands for each of its rows.
            for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1] if column < len(rows[0]) else ():
                    row[column] = rows[top][column]
            text = io.StringIO()
            csv.writer(text).writerows(rows)
            texts[sheet.name] = text.getvalue()
    return texts


def parquet_columns(path: Path) -> pd.DataFrame:
    """Every column of single values as text. Lists, images and pandas's own index are left out."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file).read()
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file that can be opened: {error}") from None
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        except pa.ArrowException:
            continue
        if not name.startswith("__index_level_"):
            names.append(name)
            columns.append(text.fill_null(""))
    return pa.table(columns, names).to_pandas().astype(str)


def json_lines(path: Path) -> pd.DataFrame:
    """An object per line, with its numbers as they are written. Lists are left out."""
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            row = json.loads(line.strip() or b"{}", parse_float=str, parse_int=str)
            rows.append({k: _cell(v) for k, v in row.items() if not isinstance(v, list | dict)})
        except (ValueError, AttributeError):
            raise InputError(f"{path}, line {number}: expected one JSON object.") from None
    return pd.DataFrame(rows, dtype=str).fillna("")


def _cell(value: object) -> str:
    """As a spreadsheet shows it: 1, not 1.0, and a date without a time of midnight."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return " ".join(str(value).splitlines()).strip()
