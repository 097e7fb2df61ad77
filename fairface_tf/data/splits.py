"""Seeded, stratified splits that keep a person, and copies of one image, on one side."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces, require_usable
from fairface_tf.errors import InputError

_NO_ROWS = np.zeros(0, int)
_MOST_STRATIFIED = 3  # Crossed with more columns than this, most cells are too small to divide.


@dataclass(frozen=True)
class Split:
    """Row numbers. `left_out` are held-out faces that repeat an image or person trained on."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    left_out: np.ndarray = field(default_factory=_NO_ROWS.copy)


def partition(strata: np.ndarray, units: np.ndarray, shares: list[float], seed: int) -> np.ndarray:
    """A part for each row, such that each stratum divides by `shares` and no unit divides."""
    unit_of, stratum_of = pd.factorize(units)[0], pd.factorize(strata)[0]
    members = pd.Series(stratum_of).groupby(unit_of).indices
    order = np.random.default_rng(seed).permutation(len(members))
    # Large units go first, while there is still room to balance them with small ones.
    order = order[np.argsort(-np.bincount(unit_of)[order], kind="stable")]
    wanted = np.outer(shares, np.bincount(stratum_of))
    held = np.zeros_like(wanted)
    parts = np.zeros(len(members), int)
    for unit in order:
        own = stratum_of[members[unit]]
        # The part that is least full for these strata; at a tie, the first (training).
        parts[unit] = ((held[:, own] + 0.1 * len(own)) / wanted[:, own]).sum(axis=1).argmin()
        np.add.at(held[parts[unit]], own, 1)
    return parts[unit_of]


def holdout(faces: Faces, validation: float, test: float, seed: int, given: bool = True) -> Split:
    """The source's own split where it has one, with whatever it lacks taken from training."""
    _require_classes(faces)
    names = faces.rows["split"].to_numpy()[faces.usable]
    parts = [faces.usable[names == name] for name in ("train", "validation", "test")]
    if not given or max(map(len, parts)) in (0, len(names)):
        parts = [faces.usable, _NO_ROWS, _NO_ROWS]
    train, held, scored = parts
    if not len(scored):
        # Sets such as FairFace call their test split "validation".
        held, scored = _NO_ROWS, held
    if not len(scored):
        train, scored = divide(faces, train, test, seed)
    repeats = np.isin(faces.units[scored], faces.units[train])
    # Validation gives way to both: a choice made on a test face would leak into its score.
    held_repeats = np.isin(faces.units[held], faces.units[np.concatenate([train, scored])])
    left_out = np.concatenate([scored[repeats], held[held_repeats]])
    if len(scored) and repeats.all():
        raise InputError(
            "Every test face repeats a training image or person. "
            "Set split.given=false to split anew."
        )
    held = held[~held_repeats]
    if not len(held):
        train, held = divide(faces, train, validation, seed)
    return _checked(faces, Split(train, held, scored[~repeats], left_out), needs_test=True)


def folds(faces: Faces, count: int, validation: float, seed: int) -> list[Split]:
    """Splits whose test parts cover every face once, then one without a test part."""
    _require_classes(faces)
    rows = faces.usable
    fold, decided = _parts(faces, rows, [1 / count] * count, seed), ~faces.undecided[rows]
    return [
        _checked(
            faces,
            Split(*divide(faces, rows[fold != n], validation, seed), rows[(fold == n) & decided]),
        )
        for n in range(count + 1)
    ]


def divide(
    faces: Faces, rows: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep for training, and about `share` of them to hold out."""
    if not share or not len(rows):
        return rows, _NO_ROWS
    part = _parts(faces, rows, [1 - share, share], seed)
    return rows[part <= 0], rows[(part == 1) & ~faces.undecided[rows]]


def _parts(faces: Faces, rows: np.ndarray, shares: list[float], seed: int) -> np.ndarray:
    """A part for each row. A face without a majority gets its unit's, or else -1: always train."""
    decided = rows[~faces.undecided[rows]]
    part_of_unit = np.full(faces.units.max() + 1, -1)
    units = faces.units[decided]
    part_of_unit[units] = partition(_strata(faces, decided), units, shares, seed)
    return part_of_unit[faces.units[rows]]


def _strata(faces: Faces, rows: np.ndarray) -> np.ndarray:
    """Label x groups; cells too small to divide are merged within their label."""
    labels = faces.strata[rows]
    groups = faces.groups
    if len(groups.columns) > _MOST_STRATIFIED:
        groups = groups[faces.balanced_groups or groups.columns[:_MOST_STRATIFIED]]
    cells = groups.iloc[rows].assign(label=labels)
    cell = cells.groupby(list(cells.columns)).ngroup().to_numpy()
    return np.where(np.bincount(cell)[cell] >= 10, cell, -1 - labels)


def has_own_split(faces: Faces) -> bool:
    return faces.rows["split"].iloc[faces.usable].nunique() > 1


def _require_classes(faces: Faces) -> None:
    require_usable(faces)
    for label in faces.each_label:
        if not len(label.known(faces.usable)):
            raise InputError(f"No usable face has a value for the label '{label.name}'.")
        if len(label.classes) < 2:
            raise InputError(
                f"Every face has the label '{label.classes[0]}'; training needs two classes."
            )


def _checked(faces: Faces, split: Split, needs_test: bool = False) -> Split:
    """Folds score every face, so one fold may do without a rare class."""
    for label in faces.each_label:
        # Of many labels, some class is often too rare for the test faces. Its recall is undefined.
        lenient = bool(faces.several and len(label.known(split.test)))
        for part in ("train", "test") if needs_test and not lenient else ("train",):
            counts = label.one_hot()[getattr(split, part)].sum(axis=0)
            if not counts.all():
                missing = int(counts.argmin())
                total = int((label.codes[faces.usable] == missing).sum())
                raise InputError(
                    f"The {part} split has no face of the class '{label.classes[missing]}' "
                    f"({total} usable in all). Add faces of other people, or remove the class."
                )
    return split
