"""Recognises a step's files by their contents, in a folder that has no ledger.

Releases up to 0.2.0 kept none, and a copy of a folder may have lost its hidden files.
"""

import re
from pathlib import Path

from fairface_tf.storage.ledger import AUDIT, REPORT, RUN, STORE, Entry, Ledger

# People edit these, and without a fingerprint nothing tells whether they did.
OFTEN_EDITED = re.compile(r"export/MODEL_CARD\.md|[^/]*(?<!rejected)(?<!leaks)\.csv", re.IGNORECASE)

_EXPORT = (
    "fairface_tf.json",
    "MODEL_CARD.md",
    "model.tflite",
    "saved_model.pb",
    "fingerprint.pb",
    "variables/variables.index",
    "variables/variables.data-00000-of-00001",
)
_LINKED_FILE = re.compile(r'data-file="((?:figures|tables)/[a-z0-9_]+\.(?:png|csv))"')
_PREDICT_HEADER = re.compile(rb"file,status,prediction,.*,box_x,box_y,box_width,box_height\n")
_VERSIONED_JSON = b'{\n  "format_version":'
# Copying a folder can put its files' times out of order by some seconds.
_SAME_WRITE = 2


def recognise(folder: Path) -> Ledger:
    if _starts_with(folder / "config.yaml", b"format_version:"):
        kind, names = RUN, _run_files(folder)
    elif _is_record(folder / "store.json"):
        kind, names = STORE, ["store.json", "table.csv", "crops.npy", "rejected.csv"]
    elif _starts_with(folder / ".preparing", b""):
        kind, names = STORE, ["table.csv", "crops.npy", "rejected.csv"]
    elif _is_record(folder / "audit.json"):
        kind, names = AUDIT, ["audit.json", "leaks.csv", "rejected.csv", *_page_files(folder)]
    else:
        kind, names = REPORT, _page_files(folder)
    return {name: Entry(kind, None) for name in names if (folder / name).is_file()}


def is_prediction_table(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(_PREDICT_HEADER.fullmatch(opened.readline(100_000)))


def plainly_edited(folder: Path, name: str) -> bool:
    """Whether the file is newer than the record that its step wrote after it."""
    records = {"table.csv": "store.json", "export/MODEL_CARD.md": "export/fairface_tf.json"}
    if name not in records or not (folder / records[name]).is_file():
        return False
    return (folder / name).stat().st_mtime > (folder / records[name]).stat().st_mtime + _SAME_WRITE


def _run_files(folder: Path) -> list[str]:
    names = ["config.yaml", "rejected.csv", *_page_files(folder)]
    if _is_record(folder / "training.json"):
        names += ["training.json", "model.keras", "dbvae.keras", "predictions.csv"]
    if _is_record(folder / "export/fairface_tf.json"):
        names += [f"export/{name}" for name in _EXPORT]
    for head in ("race", "gender"):
        names += [f"{head}/{name}" for name in _page_files(folder / head)]
    return names


def _page_files(folder: Path) -> list[str]:
    if not _starts_with(folder / "report.html", b"<!doctype html>"):
        return []
    page = (folder / "report.html").read_text(encoding="utf-8", errors="replace")
    if "<footer>Made by fairface_tf." not in page:
        return []
    records = [name for name in ("metrics.json", "comparison.json") if _is_record(folder / name)]
    return ["report.html", *records, *_LINKED_FILE.findall(page)]


def _is_record(file: Path) -> bool:
    return _starts_with(file, _VERSIONED_JSON)


def _starts_with(file: Path, start: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(100).replace(b"\r", b"").startswith(start)
