"""Ways to divide faces: by each group column, by pairs of columns and by all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError, suggestion
from fairface_tf.fairness.inputs import encode_identities, group_columns
from fairface_tf.fairness.privacy import (
    MIN_ESTIMATED_CELL,
    Headcount,
    could_name_someone,
    lists_people,
)
from fairface_tf.tabular.labels import as_name, natural_order

MISSING = "(missing)"
POOLED = "(pooled)"
# Stand in for a group's value where evidence comes from several, or from one that has no name.
SMALL_TOGETHER = "(small groups together)"
UNNAMED = "(a small group)"
LOOKS = "faces that look "  # How the name of an estimated group begins.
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

    def stand_in(self, value: str) -> dict[str, str]:
        return dict.fromkeys(self.columns, value)


def everyone(faces: int) -> Grouping:
    return Grouping((), [()], np.zeros(faces, dtype=np.intp))


class Grouper:
    """Makes the groupings of one set of faces, with estimates kept to totals over ten people.

    Args:
        groups: column name to values, each of shape (faces,).
        estimated: the columns that a model estimated.
        identities: who is in each face, if known.
        batches: numbers the test sets where several are stacked. An estimated cell is then pooled
            if it is small in any one of them.
        labels: the faces by class, since the classes may be people too.
        hidden: codes of other estimates that are to be totalled, though they are no column.
    """

    def __init__(
        self,
        groups: Mapping[str, Any] | pd.DataFrame | None,
        faces: int,
        estimated: Sequence[str] = (),
        identities: Any = None,
        batches: np.ndarray | None = None,
        labels: Grouping | None = None,
        hidden: Sequence[np.ndarray] = (),
    ) -> None:
        columns = group_columns(groups, faces)
        self._faces, self._names = faces, list(columns)
        estimated = [estimated] if isinstance(estimated, str) else estimated
        self._check_names(estimated)  # A misspelt name would otherwise leave a column unprotected.
        singles = {name: by_column(name, v, name in estimated) for name, v in columns.items()}
        estimates = [singles[name].codes for name in estimated] or list(hidden)
        people, self.naming = [], []  # `naming` columns are never crossed with an estimate.
        if estimates:
            if (known := encode_identities(identities, faces)) is not None:
                people.append(known)
            given = [each for each in singles.values() if not each.estimated]
            for each in [*given, labels] if labels else given:
                column = each.columns[0], [value for (value,) in each.values], each.codes
                if lists_people(*column, estimates):
                    people.append(each.codes)
                if each is not labels and could_name_someone(*column, estimates):
                    self.naming.append(each.columns[0])
        self.headcount = Headcount(people, everyone(faces).codes if batches is None else batches)
        if estimates and self.headcount.of(everyone(faces).codes, 1)[0] < MIN_ESTIMATED_CELL:
            singles = {name: each for name, each in singles.items() if not each.estimated}
        self.singles = {name: self._pool(each) for name, each in singles.items()}

    def groupings(self) -> list[Grouping]:
        """Single columns first, then pairs, then as many columns as may be crossed."""
        if len(self._names) > MAX_COLUMNS:
            raise InputError(
                f"There are {len(self._names)} group columns; the limit is {MAX_COLUMNS}."
            )
        names = tuple(self.singles)
        widest = [names]
        if not self._may_cross(names):
            widest = [
                tuple(name for name in names if not self.singles[name].estimated),
                tuple(name for name in names if name not in self.naming),
            ]
        groupings = list(self.singles.values())
        for crossed in [*combinations(names, 2), *(each for each in widest if len(each) > 2)]:
            if self._may_cross(crossed):
                groupings.append(self.by(crossed))
            if sum(len(each.values) for each in groupings) > MAX_GROUPS:
                raise InputError(
                    f"The columns {', '.join(names)} and their intersections make more than "
                    f"{MAX_GROUPS:,} groups, which is the limit. Use fewer or coarser columns."
                )
        return groupings

    def by(self, names: Sequence[str]) -> Grouping:
        """The intersection of the named columns."""
        self._check_names(names)
        names = [name for name in names if name in self.singles]
        if not self._may_cross(names):
            naming = next(name for name in names if name in self.naming)
            raise InputError(f"'{naming}' could name someone, so it is not crossed with estimates.")
        return self.cross([self.singles[n] for n in names]) if names else everyone(self._faces)

    def cross(self, parts: Sequence[Grouping]) -> Grouping:
        """The intersection of groupings, pooled if any is estimated."""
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
        return self._pool(crossed)

    def private_cells(self, grouping: Grouping, labels: np.ndarray, classes: int) -> np.ndarray:
        """Shape (groups, classes): the classes in estimated groups that hold too few people."""
        shape = len(grouping.values), classes
        if not grouping.estimated:
            return np.zeros(shape, dtype=bool)
        people = self.headcount.of(grouping.codes * classes + labels, shape[0] * classes)
        return people.reshape(shape) < MIN_ESTIMATED_CELL

    def _may_cross(self, names: Sequence[str]) -> bool:
        estimated = any(self.singles[name].estimated for name in names)
        return not (estimated and set(names) & set(self.naming))

    def _check_names(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self._names:
                raise InputError(
                    f"There is no group column '{name}'. {suggestion(name, self._names)}"
                )

    def _pool(self, grouping: Grouping) -> Grouping:
        if not grouping.estimated:
            return grouping
        pool = (POOLED,) * len(grouping.columns)
        already = np.array([value == pool for value in grouping.values])
        pooled = self.headcount.to_pool(grouping.codes, len(grouping.values), already)
        if not pooled.any():
            return grouping
        kept = [grouping.values[cell] for cell in np.flatnonzero(~pooled)]
        recode = np.where(pooled, len(kept), np.cumsum(~pooled) - 1)
        return replace(grouping, values=[*kept, pool], codes=recode[grouping.codes])


def make_groupings(
    groups: Mapping[str, Any] | pd.DataFrame | None, faces: int, estimated: Sequence[str] = ()
) -> list[Grouping]:
    """Every grouping that a report on these columns would have."""
    return Grouper(groups, faces, estimated).groupings()


def by_column(name: str, values: Any, estimated: bool = False) -> Grouping:
    """A group per distinct value of a column of shape (faces,), in natural order."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) > MAX_VALUES:
        raise InputError(
            f"The group column '{name}' has {len(distinct):,} values; the limit is {MAX_VALUES}. "
            "Put numbers such as ages into bands."
        )
    names = [str(v) if isinstance(v, bool) else as_name(v) or MISSING for v in distinct.tolist()]
    ordered = sorted(natural_order(set(names)), key=lambda each: each == MISSING)
    recode = np.array([ordered.index(each) for each in names])
    return Grouping((name,), [(each,) for each in ordered], recode[codes], estimated)


def group_name(group: Mapping[str, str], estimated: bool = False) -> str:
    """'gender = female, age = 20-29', marked if any of it is an estimate."""
    by = " and ".join(group)
    if not group:
        return "all faces"
    if set(group.values()) == {SMALL_TOGETHER}:
        name = f"the small groups of {by} together"
    elif set(group.values()) == {UNNAMED}:
        name = f"a small group of {by}"
    else:
        name = ", ".join(
            value if value.casefold().startswith((f"{column} ", LOOKS)) else f"{column} = {value}"
            for column, value in group.items()
        )
    return f"{name} (estimated)" if estimated and "estimated" not in name else name
