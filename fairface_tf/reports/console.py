"""Prints lines and tables. Names from users are never read as markup or control codes."""

import sys

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairface_tf.reports.cells import Cell, as_cells

MAX_ROWS = 40
STYLES = {"good": "green", "bad": "red", "quiet": "dim", "strong": "bold"}


def print_table(table: pd.DataFrame, title: str) -> None:
    header, rows = as_cells(table.head(MAX_ROWS))
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for cell in header:
        grid.add_column(_text(cell), justify="right" if cell.numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    console = Console()
    console.print(Text(_printable(title), "bold"), grid, sep="\n")
    if len(table) > MAX_ROWS:
        print_line(f"... and {len(table) - MAX_ROWS:,} more rows, in the report.")
    console.print()


def print_line(text: str) -> None:
    # Not wrapped, so that a sentence or a path can be searched for in a log.
    Console().print(Text(_printable(text)), soft_wrap=True)


def _text(cell: Cell) -> Text:
    detail = f" ({cell.detail})" if cell.detail else ""
    return Text(_printable(cell.text + detail), STYLES.get(cell.tone, ""))


def _printable(text: str) -> str:
    """Without control codes, or characters that this terminal's encoding would fail on."""
    encoding = sys.stdout.encoding or "utf-8"
    text = "".join(char if char.isprintable() else " " for char in text)
    return text.encode(encoding, "replace").decode(encoding)
