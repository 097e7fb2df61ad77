"""How numbers read in a table, on the page and in the terminal alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

UNDEFINED = "n/a"


class Cell(NamedTuple):
    """A figure, smaller print to go with it, and a tone: good, bad, strong or quiet."""

    text: str
    detail: str = ""
    tone: str = ""
    numeric: bool = True


def rate_cell(
    value: float | None,
    interval: Sequence[float] | None = None,
    count: Sequence[int] | None = None,
    sign: str = "",
) -> Cell:
    """A fraction in percent, with its interval and its count."""
    if value is None or np.isnan(value):
        return Cell(UNDEFINED, tone="quiet")
    details = []
    if interval is not None and not np.isnan(interval[0]):
        link = " to " if sign else "\N{EN DASH}"
        details.append(f"{100 * interval[0]:{sign}.1f}{link}{100 * interval[1]:{sign}.1f}")
    if count is not None:
        details.append(f"{count[0]:,}/{count[1]:,}")
    return Cell(f"{100 * value:{sign}.1f}", "\n".join(details))


def as_cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return Cell(UNDEFINED, tone="quiet")
    if isinstance(value, bool | np.bool_):
        return Cell("yes" if value else "no", numeric=False)
    if isinstance(value, int | np.integer):
        return Cell(f"{value:,}")
    if isinstance(value, float | np.floating):
        size = abs(float(value))
        form = ".4f" if size < 1 else ",.2f" if size < 100 else ",.1f"
        return Cell(f"{value:.2e}" if 0 < size < 0.001 else f"{value:{form}}")
    return Cell(str(value), numeric=False)


def flatten(table: pd.DataFrame) -> pd.DataFrame:
    """Plain columns with text headers. A named or text index is data; row numbers are not."""
    if any(table.index.names) or not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(allow_duplicates=True) if len(table) else table
    names = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in table]
    return table.set_axis(names, axis=1)


def as_cells(table: pd.DataFrame) -> tuple[list[Cell], list[list[Cell]]]:
    """The header and the rows. A column aligns right if it holds numbers and no text."""
    table = flatten(table)
    rows = [[as_cell(value) for value in row] for row in table.itertuples(index=False)]
    numeric = [all(row[i].numeric for row in rows) for i in range(table.shape[1])]
    header = [Cell(name, numeric=each) for name, each in zip(table, numeric, strict=True)]
    return header, [
        [cell._replace(numeric=each) for cell, each in zip(row, numeric, strict=True)]
        for row in rows
    ]
