"""Ways to divide faces: by each group column, by pairs of columns and by all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError, suggestion
from fairface_tf.fairness.inputs import as_name, factorize, natural_order

MISSING = "(missing)"
POOLED = "(pooled)"
MIN_ESTIMATED_CELL = 10
MIN_RANKED = 20  # Fewer faces than this are shown, but are too few to be called the worst.
MAX_COLUMNS = 8
MAX_VALUES = 250
MAX_GROUPS = 2_000


@dataclass(frozen=True)
class Grouping:
    """Puts every face in one group. `values[g]` holds group g's value in each of `columns`."""

    columns: tuple[str, ...]
    values: list[tuple[str, ...]]
    codes: np.ndarray
    estimated: bool = False

    def group(self, index: int) -> dict[str, str]:
        return dict(zip(self.columns, self.values[index], strict=True))


def everyone(faces: int) -> Grouping:
    return Grouping((), [()], np.zeros(faces, dtype=np.intp))


def make_groupings(
    groups: Mapping[str, Any] | pd.DataFrame | None,
    faces: int,
    estimated: Sequence[str] = (),
    batches: np.ndarray | None = None,
) -> list[Grouping]:
    """Single columns first, then intersections; the last one crosses every column.

    `batches` numbers the test sets where several are stacked: an estimated cell is then pooled if
    it is small in any one of them.
    """
    if not isinstance(groups, Mapping | pd.DataFrame | None):
        raise InputError("Groups are a DataFrame or a mapping, such as {'gender': values}.")
    columns = {} if groups is None else {str(name): values for name, values in groups.items()}
    estimated = [estimated] if isinstance(estimated, str) else estimated
    for name in estimated:
        if name not in columns:  # A misspelt name would otherwise leave a column unprotected.
            raise InputError(f"There is no group column '{name}'. {suggestion(name, columns)}")
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"There are {len(columns)} group columns; the limit is {MAX_COLUMNS}.")
    batches = np.zeros(faces, dtype=np.intp) if batches is None else batches
    if np.bincount(batches).min() < MIN_ESTIMATED_CELL:
        columns = {name: values for name, values in columns.items() if name not in estimated}
    singles = [
        _pool(_by_column(name, values, faces, name in estimated), batches)
        for name, values in columns.items()
    ]
    groupings = list(singles)
    for parts in [*combinations(singles, 2), *([singles] if len(singles) > 2 else [])]:
        groupings.append(_pool(_cross(parts), batches))
        if sum(len(each.values) for each in groupings) > MAX_GROUPS:
            raise InputError(
                f"The columns {', '.join(columns)} and their intersections make more than "
                f"{MAX_GROUPS:,} groups, which is the limit. Use fewer or coarser columns."
            )
    return groupings


def group_name(group: Mapping[str, str], estimated: bool = False) -> str:
    """'gender = female, age = 20-29', marked if any of it is an estimate."""
    name = ", ".join(
        value if value.casefold().startswith(f"{column} ") else f"{column} = {value}"
        for column, value in group.items()
    )
    return f"{name} (estimated)" if estimated and "estimated" not in name else name


def _by_column(name: str, values: Any, faces: int, estimated: bool) -> Grouping:
    codes, distinct = factorize(values, f"the group column '{name}'", faces)
    if len(distinct) > MAX_VALUES:
        raise InputError(
            f"The group column '{name}' has {len(distinct):,} values; the limit is {MAX_VALUES}. "
            "Put numbers such as ages into bands."
        )
    names = [as_name(value) or MISSING for value in distinct]
    ordered = sorted(natural_order(set(names)), key=lambda each: each == MISSING)
    recode = np.array([ordered.index(each) for each in names])
    return Grouping((name,), [(each,) for each in ordered], recode[codes], estimated)


def _cross(parts: Sequence[Grouping]) -> Grouping:
    crossed = parts[0]
    for part in parts[1:]:
        width = len(part.values)
        codes, cells = pd.factorize(crossed.codes * width + part.codes, sort=True)
        crossed = Grouping(
            crossed.columns + part.columns,
            [crossed.values[cell // width] + part.values[cell % width] for cell in cells],
            codes,
            crossed.estimated or part.estimated,
        )
    return crossed


def _pool(grouping: Grouping, batches: np.ndarray) -> Grouping:
    """Merge small estimated cells, then the next smallest until the pool is not small either."""
    if not grouping.estimated:
        return grouping
    cells = len(grouping.values)
    sizes = np.bincount(batches * cells + grouping.codes, minlength=(batches.max() + 1) * cells)
    sizes = sizes.reshape(-1, cells)
    least = sizes.min(axis=0)
    pooled = least < MIN_ESTIMATED_CELL
    if not pooled.any():
        return grouping
    pool = (POOLED,) * len(grouping.columns)
    pooled |= np.array([value == pool for value in grouping.values])
    for cell in np.argsort(least, kind="stable"):
        if sizes[:, pooled].sum(axis=1).min() >= MIN_ESTIMATED_CELL:
            break
        pooled[cell] = True
    kept = [grouping.values[cell] for cell in np.flatnonzero(~pooled)]
    recode = np.where(pooled, len(kept), np.cumsum(~pooled) - 1)
    return replace(grouping, values=[*kept, pool], codes=recode[grouping.codes])
