"""A user's own table: `file`, a label column, and optional `split`, `identity`, box and groups."""

from pathlib import Path

from fairface_tf.data.readers.listing import RESERVED, Listing
from fairface_tf.tabular.columns import unify_spelling
from fairface_tf.tabular.tables import read_table

_MOST_DEFAULT_GROUPS, _MOST_VALUES = 3, 20


def read(path: Path, label: str | None) -> Listing:
    rows = read_table(path, ["file"])
    attributes = [column for column in rows.columns if column not in RESERVED]
    label = label or next((n for n in ("label", "smile", "smiling") if n in attributes), "label")
    # Unless the recipe names the groups, take the first columns that look like categories.
    groups = [
        column
        for column in attributes
        if column not in (label, "label", "prediction")
        and 2 <= unify_spelling(rows[column]).nunique() <= min(_MOST_VALUES, len(rows) // 2)
    ]
    # A user's column of that name does not mean what ours does.
    rows = rows.drop(columns="reason", errors="ignore")
    demographic = ("race", "gender") if path.name.startswith("fairface_label") else ()
    return Listing(rows, path.parent, label, groups[:_MOST_DEFAULT_GROUPS], demographic)
