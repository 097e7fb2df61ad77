"""Writes report.html, with each of its figures as a PNG and each of its tables as a CSV."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from fairface_tf import __version__
from fairface_tf.reports.cells import Cell, as_cells, flatten
from fairface_tf.reports.style import DPI, styled
from fairface_tf.storage.files import atomic, write_json, write_text
from fairface_tf.storage.ledger import REPORT
from fairface_tf.storage.outputs import Output
from fairface_tf.tabular.tables import write_table

MAX_SHOWN_ROWS = 300
PAGE_FILES = ("report.html", "figures", "tables")


@dataclass(frozen=True)
class Section:
    """A part of a page. The keys of `tables` and `figures` are captions, and give file names.

    `shown` may hold, under a table's caption, a more readable form of it for the page; the CSV
    keeps the numbers. Blank lines in `text` separate paragraphs.
    """

    title: str
    text: str = ""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    shown: Mapping[str, pd.DataFrame] = field(default_factory=dict)


def write_page(
    folder: Path,
    *,
    title: str,
    finding: str,
    notes: Sequence[str] = (),
    sections: Sequence[Section] = (),
    headlines: Mapping[str, Cell] | None = None,
    records: Mapping[str, Any] | None = None,
    facts: Mapping[str, str] | None = None,
) -> None:
    """`records` are JSON files to go with the page, by name. An earlier report is replaced."""
    records = records or {}
    with Output(folder, REPORT).replacing([*PAGE_FILES, *records]) as staging:
        for name, record in records.items():
            write_json(staging / name, record)
        page = _template().render(
            title=title,
            finding=finding,
            facts={**(facts or {}), "Date": date.today(), "Made by": f"fairface_tf {__version__}"},
            notes=notes,
            headlines=headlines or {},
            sections=_save_sections(staging, sections),
        )
        write_text(staging / "report.html", page)


def _save_sections(folder: Path, sections: Sequence[Section]) -> list[dict[str, Any]]:
    taken: set[str] = set()
    return [
        {
            "title": section.title,
            "anchor": _file_name("section-", section.title, "", taken),
            "paragraphs": [text for text in section.text.split("\n\n") if text],
            "figures": [_save_figure(folder, *item, taken) for item in section.figures.items()],
            "tables": [_save_table(folder, caption, section, taken) for caption in section.tables],
        }
        for section in sections
    ]


def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fairface_tf.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html")


def _save_figure(folder: Path, caption: str, figure: Figure, taken: set[str]) -> dict[str, Any]:
    name, png = _file_name("figures/", caption, ".png", taken), io.BytesIO()
    with styled():
        if isinstance(layout := figure.get_layout_engine(), TightLayoutEngine):
            layout.execute(figure)
            figure.set_layout_engine(None)  # Or savefig would draw everything twice.
        figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
    with atomic(folder / name) as scratch:
        scratch.write_bytes(png.getvalue())
    data = base64.b64encode(png.getvalue()).decode()
    return {"caption": caption, "file": name, "data": data, "wide": figure.get_figwidth() > 7}


def _save_table(folder: Path, caption: str, section: Section, taken: set[str]) -> dict[str, Any]:
    name = _file_name("tables/", caption, ".csv", taken)
    write_table(folder / name, flatten(section.tables[caption]))
    shown = section.shown.get(caption, section.tables[caption])
    header, rows = as_cells(shown.head(MAX_SHOWN_ROWS))
    return {"caption": caption, "file": name, "header": header, "rows": rows, "total": len(shown)}


def _file_name(prefix: str, caption: str, suffix: str, taken: set[str]) -> str:
    stem = "_".join(re.findall("[a-z0-9]+", caption.lower()))[:60] or "untitled"
    name, copies = f"{prefix}{stem}{suffix}", 1
    while name in taken:
        copies += 1
        name = f"{prefix}{stem}_{copies}{suffix}"
    taken.add(name)
    return name
