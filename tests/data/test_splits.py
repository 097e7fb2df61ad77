import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairface_tf.data import splits
from fairface_tf.errors import InputError
from tests.making import face_table, faces_of


def parts(split):
    return split.train, split.validation, split.test


def edited(path, **columns):
    pd.read_csv(path).assign(**columns).to_csv(path, index=False)
    return faces_of(path)


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(2, 5))
def test_partitions_keep_clusters_whole_and_strata_in_proportion(seed, largest, count):
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(200), rng.integers(1, largest + 1, 200))
    strata = rng.choice(3, len(clusters), p=[0.6, 0.3, 0.1])
    part = splits.partition(strata, clusters, [1 / count] * count, seed)
    assert pd.Series(part).groupby(clusters).nunique().max() == 1
    sizes = pd.crosstab(part, strata).to_numpy()
    assert np.abs(sizes - sizes.sum(axis=0) / count).max() <= max(1, largest)


@pytest.mark.parametrize("seed", range(3))
def test_no_identity_or_copy_crosses_a_split(tmp_path, seed):
    path = face_table(tmp_path, 120)
    for n in range(0, 40, 4):  # A copy filed under another person ties the two people together.
        shutil.copy(tmp_path / f"img/{n}.png", tmp_path / f"img/{n + 80}.png")
    faces = faces_of(path)
    folds = splits.folds(faces, 3, 0.2, seed)
    for split in [splits.holdout(faces, 0.2, 0.2, seed), *folds]:
        side = np.zeros(120)
        for number, rows in enumerate(parts(split)):
            side[rows] = number
        assert sorted(np.concatenate(parts(split))) == list(range(120))
        assert (side.reshape(-1, 4) == side[::4, None]).all()
        assert (side[0:40:4] == side[80:120:4]).all()
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(120))


def test_splits_are_seeded_and_stratified(table):
    faces = faces_of(table)
    first, again, other = (splits.holdout(faces, 0.1, 0.2, seed).test for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert faces.labels[first].mean() == 0.5
    assert (faces.groups["kind"][first] == "slate").mean() == 0.25


def test_a_given_split_is_kept_but_its_leaks_are_left_out(tmp_path):
    path = face_table(tmp_path, 40)
    shutil.copy(tmp_path / "img/0.png", tmp_path / "img/38.png")
    identity = [*range(30), 5, *range(31, 40)]
    faces = edited(path, split=["train"] * 30 + ["test"] * 10, identity=identity)
    split = splits.holdout(faces, 0.1, 0.2, 0)
    assert split.left_out.tolist() == [30, 38]
    assert split.test.tolist() == [31, 32, 33, 34, 35, 36, 37, 39]
    assert sorted([*split.train, *split.validation]) == list(range(30))
    with pytest.raises(InputError, match=r"split\.given=false"):
        splits.holdout(edited(path, identity="everyone"), 0.1, 0.2, 0)


def test_a_class_that_a_split_lacks_is_named(tmp_path):
    faces = edited(face_table(tmp_path, 40), label=["rare"] + ["a", "b", "a"] * 13)
    with pytest.raises(InputError, match=r"split has no face of the class 'rare' \(1 usable"):
        splits.holdout(faces, 0.1, 0.2, 0)
