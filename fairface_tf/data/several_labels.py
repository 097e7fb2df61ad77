"""One table for several label columns. A face is usable if it has any of them."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from fairface_tf.data.label import Label, output_names
from fairface_tf.data.readers.listing import Listing
from fairface_tf.data.table import NO_LABEL, Table, build_table
from fairface_tf.errors import InputError
from fairface_tf.tabular.tables import column_key


def build_joint_table(
    listing: Listing, names: Sequence[str], groups: Sequence[str] | None
) -> Table:
    """Each column is read as it would be alone. The table's own `label` is the first's."""
    keys = [column_key(name) for name in names]
    for key in keys:
        if keys.count(key) > 1 or key in map(column_key, groups or ()):
            raise InputError(f"data.label: '{key}' is named twice, here or in data.groups.")
    own = listing.groups and [name for name in listing.groups if column_key(name) not in keys]
    listing = replace(listing, groups=own, not_groups=[*listing.not_groups, *keys], votes={})
    first = build_table(listing, keys[0], groups)
    tables = [first, *(build_table(listing, key, groups=()) for key in keys[1:])]
    rows = first.rows.copy()
    for table in tables[1:]:
        rows["reason"] = rows["reason"].mask(rows["reason"] == NO_LABEL, table.rows["reason"])
    labels = [
        Label(key, table.classes, pd.Index(table.classes).get_indexer(table.rows["label"]), output)
        for key, table, output in zip(keys, tables, output_names(keys), strict=True)
    ]
    return replace(first, rows=rows, several=labels)
