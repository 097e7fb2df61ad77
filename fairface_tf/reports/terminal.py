"""Reports for the terminal. Names from users are never read as markup or control codes."""

import sys
from collections.abc import Mapping

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairface_tf.fairness import Comparison, FairnessReport
from fairface_tf.reports.cells import Cell, as_cells, rate_cell
from fairface_tf.reports.comparison_page import shown_verdicts
from fairface_tf.reports.fairness_tables import by_name, entries_of, values_name

MAX_ROWS = 40
STYLES = {"good": "green", "bad": "red", "quiet": "dim", "strong": "bold"}


def print_report(report: FairnessReport) -> None:
    print_metrics(report.to_dict())


def print_metrics(result: dict) -> None:
    """`result` is the contents of a metrics.json."""

    rates = {"FPR": "fpr", "FNR": "fnr", "AFR": "afr"}
    if result["positive"] is None:
        rates = {"Balanced": "balanced_accuracy", **rates}

    def row(name: str, entry: dict) -> list:
        accuracy = rate_cell(entry["accuracy"], entry["intervals"]["accuracy"])
        rest = [rate_cell(entry[key]) for key in rates.values()]
        return [name, entry["n"], accuracy, *rest]

    rows = [row("All faces", result["overall"])]
    for grouping in result["groupings"]:
        name = by_name(grouping["columns"], grouping["estimated"])
        rows.append([Cell(name, tone="strong", numeric=False), *[Cell("")] * (2 + len(rates))])
        rows += [row(f" {values_name(e['group'])}", e) for e in entries_of(result, grouping)]
    columns = ["Group", "Faces", "Accuracy (95%)", *rates]
    positive = "" if result["positive"] is None else f"; the positive class is {result['positive']}"
    print_table(pd.DataFrame(rows, columns=columns), f"Rates in percent{positive}")
    print_line(result["finding"])


def print_runs(results: Mapping[str, dict]) -> None:
    """Runs on the same test faces, side by side. Each value is the contents of a metrics.json."""

    def row(name: str, result: dict) -> list:
        overall, group, cell = (result[key] for key in ("overall", "worst_group", "worst_cell"))
        rates = [overall["accuracy"], group and group["accuracy"], cell and cell["recall"]]
        return [name, *map(rate_cell, [*rates, overall["equalized_odds_gap"]])]

    columns = ["debias.method", "Accuracy", "Worst group", "Worst cell", "Equalized-odds gap"]
    table = pd.DataFrame([row(*each) for each in results.items()], columns=columns)
    print_table(table, "Before and after debiasing, in percent")


def print_comparison(comparison: Comparison) -> None:
    print_table(shown_verdicts(comparison), "Means over seeds, in percent")
    print_line(comparison.finding())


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
