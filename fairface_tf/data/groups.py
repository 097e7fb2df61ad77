"""Chooses the group columns of a table whose recipe names none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd

from fairface_tf.tabular.columns import NUMBER, unify_spelling
from fairface_tf.tabular.labels import missing_names
from fairface_tf.tabular.roles import describes_people, names_age, names_photo

MAX_GROUP_VALUES = 200
MAX_GROUP_COLUMNS = 6  # Reports take eight, and a run may add two of estimates.
OUTPUT_COLUMNS = ("label", "prediction", "found", "crop", "fold", "row", "unrepaired")
_MOST_VALUES = 20  # In a column that is not plainly about people.
_MOST_GROUPS = (
    1_000  # With intersections: half of what a report takes, to leave room for estimates.
)


@dataclass
class GroupColumns:
    columns: pd.DataFrame  # all are reported
    balanced: list[str]  # training may balance on these
    notes: list[str] = field(default_factory=list)


def default_groups(candidates: pd.DataFrame, labels: pd.Series) -> GroupColumns:
    """Every column that looks like categories, as far as the limits allow; people's come first.

    `labels` has a class per row, or "". Columns keep the order that they have in the table.
    """
    plausible, about_people, cut = {}, [], []
    for name in candidates.columns.difference(OUTPUT_COLUMNS, sort=False):
        personal, values = describes_people(name), candidates[name]
        if not personal and values.nunique() > 10 * _MOST_VALUES:  # Too many to be spellings.
            continue
        values = unify_spelling(values)
        most = min(_MOST_VALUES, len(values) // 2)
        if names_age(name) and values.nunique() > most:
            values = _decades(values)
        count = values.nunique()
        if personal and count > MAX_GROUP_VALUES:
            cut.append(name)
        elif count >= 2 and (personal or count <= most) and not names_photo(name):
            plausible[name] = values
            if describes_people(name, values.unique()):
                about_people.append(name)
    table, kept = pd.DataFrame(plausible, candidates.index), list[str]()
    for name in sorted(plausible, key=lambda name: name not in about_people):
        fits = len(kept) < MAX_GROUP_COLUMNS and _count(table, [*kept, name]) <= _MOST_GROUPS
        (kept if fits else cut).append(name)
    kept = [name for name in plausible if name in kept]
    balanced = [n for n in kept if n in about_people and not _gives_away(table[n], labels)]
    note = f"Too many groups, so not reported: {', '.join(cut)}. Choose with data.groups."
    return GroupColumns(table[kept], balanced, [note] if cut else [])


def age_band(years: float) -> str:
    decade = int(years // 10 * 10)
    return "70+" if years >= 70 else f"{decade}-{decade + 9}"


def _decades(ages: pd.Series) -> pd.Series:
    absent = missing_names(ages.unique())
    years = {age: age.replace(",", ".") for age in ages.unique() if age not in absent}
    if not all(map(NUMBER.fullmatch, years.values())):
        return ages
    bands = {age: age_band(float(n)) for age, n in years.items() if 0 <= float(n) < 150}
    return ages.map(bands).fillna("").astype(str)


def _count(table: pd.DataFrame, names: Sequence[str]) -> int:
    """How many groups a report would have: by each column, by each pair and by all."""
    cells = table[list(names)].drop_duplicates()
    crossings = {*combinations(names, 1), *combinations(names, 2), tuple(names)}
    return sum(len(cells[list(crossing)].drop_duplicates()) for crossing in crossings)


def _gives_away(values: pd.Series, labels: pd.Series) -> bool:
    """Whether the column is the label in other words, as `age` is for `adult`."""
    known = (labels != "") & (values != "")
    return bool((labels[known].groupby(values[known]).nunique() == 1).all())
