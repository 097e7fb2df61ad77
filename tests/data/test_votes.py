import numpy as np
import pandas as pd
import pytest

from fairface_tf.data import splits
from fairface_tf.data.readers import fer, prepared
from fairface_tf.errors import InputError
from tests.making import faces_of

ROWS = np.arange(90)
TIED = ROWS % 3 == 2


@pytest.fixture
def source(tmp_path):
    """FER+ with Kaggle's file of pixels. Every third face has no majority."""
    pixels = np.random.default_rng(0).integers(0, 256, (len(ROWS), 48 * 48))
    pixels[2] = pixels[0]  # A tied copy of a face that has a majority.
    usage = np.where(ROWS < 72, "Training", "PrivateTest")
    columns = {"emotion": 3, " Usage": usage, " pixels": [" ".join(map(str, p)) for p in pixels]}
    pd.DataFrame(columns).to_csv(tmp_path / "icml_face_data.csv", index=False)
    neutral = np.array([7, 1, 5])[ROWS % 3]
    votes = dict.fromkeys([*fer.CLASSES, "unknown", "NF"], 0)
    votes |= {"Usage": usage, "neutral": neutral, "happiness": 10 - neutral}
    pd.DataFrame(votes).to_csv(tmp_path / fer.VOTES, index=False)
    return tmp_path


@pytest.mark.parametrize("seed", range(4))
def test_a_face_without_a_majority_is_trained_on_but_never_scored(source, seed):
    faces = faces_of(source, votes=True)
    held = [splits.holdout(faces, 0.2, 0.3, seed, given) for given in (True, False)]
    folds = splits.folds(faces, 3, 0.2, seed)
    for split in [*held, *folds]:
        assert not TIED[[*split.validation, *split.test]].any()
        assert TIED[split.train].sum() >= 23
        assert (0 in split.train) == (2 in split.train)
    assert sorted(np.concatenate([fold.test for fold in folds])) == ROWS[~TIED].tolist()


@pytest.mark.parametrize("prepared_with_votes", [False, True])
@pytest.mark.parametrize("votes", [False, True])
def test_a_store_trains_as_its_source(source, prepared_with_votes, votes):
    prepared.write(source / "store", faces_of(source, votes=prepared_with_votes))
    seen = []
    for faces in (faces_of(source, votes=votes), faces_of(source / "store", votes=votes)):
        split = splits.holdout(faces, 0.2, 0.3, 0)
        targets = faces.shares if votes else faces.labels
        parts = (split.train, split.validation, split.test)
        seen.append([(faces.store.crops[p].tobytes(), targets[p].tolist()) for p in parts])
    assert seen[0] == seen[1]


def test_asking_for_votes_that_a_source_lacks_is_told(table):
    assert "data.votes has no effect" in faces_of(table, votes=True).notes[0]


def test_sorted_votes_are_not_joined_to_other_faces(source):
    path = source / fer.VOTES
    pd.read_csv(path).sort_values("neutral").to_csv(path, index=False)
    with pytest.raises(InputError, match="joined row by row"):
        faces_of(source)
