"""A Hugging Face image folder: `metadata.csv`, `.jsonl` or `.parquet`, at the top or per split."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers import own_table
from fairface_tf.data.readers.listing import Listing, split_name, subfolders
from fairface_tf.errors import InputError

_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def read(folder: Path, label: str | None) -> Listing | None:
    if top := _metadata(folder):
        rows = own_table.read_rows(top, label)
        parents = rows["file"].str.extract(r"^(?:\./)?(?:data[/\\])?([^/\\]+)[/\\]")[0].fillna("")
        if "split" not in rows and all(map(split_name, parents.unique())):
            rows["split"] = parents
        return own_table.as_listing(rows, folder, label)
    tables = {inner: _metadata(inner) for inner in subfolders(folder)}
    bare = [inner.name for inner, table in tables.items() if not table]
    # A test split may come without labels. Any other folder without them makes this no such set.
    if len(bare) == len(tables) or not all(map(split_name, bare)):
        return None
    parts = [_part(table, label) for table in tables.values() if table]
    listing = own_table.as_listing(pd.concat(parts).fillna(""), folder, label)
    if bare:
        listing.notes.append(f"Left out, since they have no metadata file: {', '.join(bare)}.")
    return listing


def _metadata(folder: Path) -> Path | None:
    found = [name for name in _NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise InputError(
            f"{folder} holds {' and '.join(found)}. Name the one to use as the source."
        )
    return folder / found[0] if found else None


def _part(table: Path, label: str | None) -> pd.DataFrame:
    rows, name = own_table.read_rows(table, label), table.parent.name
    rows["file"] = (f"{name}/" + rows["file"]).mask(rows["file"] == "", "")
    return rows.assign(split=name) if split_name(name) and "split" not in rows else rows
