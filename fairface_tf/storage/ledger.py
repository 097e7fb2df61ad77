"""A folder's record of which files a step wrote there, and what each held."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from fairface_tf.storage.files import read_versioned, write_text

# Holds the ledger, the locks and results that are not yet in place.
HIDDEN = ".fairface_tf"
LEDGER = "written.json"
FORMAT_VERSION = 1
# The kinds of result. Ledgers and messages hold these words.
RUN, STORE, AUDIT, REPORT = "run", "store", "data audit", "report"
PREDICTIONS, ANNOTATED = "table of predictions", "set of annotated photos"


@dataclass(frozen=True)
class Entry:
    kind: str  # of the result that the file is part of
    sha256: str | None  # None for a file from before there were ledgers


# By each file's path in the folder, with forward slashes.
Ledger = dict[str, Entry]


def fingerprint(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def read_ledger(file: Path) -> Ledger:
    entries = read_versioned(file, FORMAT_VERSION)["files"]
    # Listed files get deleted, so a ledger that came with a download may not point elsewhere.
    return {name: Entry(**entry) for name, entry in entries.items() if _stays_inside(name)}


def write_ledger(file: Path, ledger: Ledger) -> None:
    entries = {name: asdict(entry) for name, entry in ledger.items()}
    write_text(file, json.dumps({"format_version": FORMAT_VERSION, "files": entries}, indent=1))


def files_in(folder: Path) -> list[str]:
    """Every file at any depth, named as a ledger names it."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts
