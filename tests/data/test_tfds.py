import shlex
from functools import partial

import numpy as np
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

from fairface_tf.data.tfds_builder import FairfaceTfStore
from fairface_tf.errors import InputError
from tests.making import face, faces_of


class DrawnFaces(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "photo": tfds.features.Image(),
            "attributes": {"Smiling": np.bool_},
            "identity": {"Identity_No": np.int64},
            "kind": tfds.features.ClassLabel(names=["amber", "slate"]),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, manager):
        return {"train": self._generate_examples([0, 1]), "test": self._generate_examples([2])}

    def _generate_examples(self, seeds):
        for n in seeds:
            about = {"attributes": {"Smiling": n == 2}, "identity": {"Identity_No": 70 + n // 2}}
            yield n, {"photo": face(n), "kind": n % 2, **about}


@pytest.fixture(autouse=True)
def no_bucket(monkeypatch):
    """TFDS leaves Google's bucket alone by default. This notices a release that does not."""
    monkeypatch.setattr(gcs_utils, "exists", lambda path: pytest.fail(f"TFDS asked for {path}"))


def test_a_tfds_set_is_a_source(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match="not prepared") as refusal:
        faces_of("tfds:drawn_faces")
    # TFDS read the variable when it was imported; the advice runs in a process of its own.
    monkeypatch.setattr(tfds, "builder", partial(tfds.builder, data_dir=tmp_path))
    exec(shlex.split(str(refusal.value).partition("Run: ")[2])[-1])
    with pytest.raises(InputError, match=r"data\.image_key.*photo"):
        faces_of("tfds:drawn_faces")
    faces = faces_of(
        "tfds:drawn_faces", image_key="photo", label="attributes/Smiling", groups=["kind"], size=48
    )
    (test,) = np.flatnonzero(faces.rows["split"] == "test")
    assert faces.rows["label"][test] == "smiling"
    assert np.array_equal(faces.store.crops[test], face(2))
    assert sorted(faces.rows["identity"]) == ["70", "70", "71"]
    assert sorted(faces.groups["kind"]) == ["amber", "amber", "slate"]


def test_a_prepared_store_loads_through_tfds(table, tmp_path, step):
    step("prepare", table, "data.aligned=true", "data.size=24", "--out", tmp_path / "store")
    builder = FairfaceTfStore(tmp_path / "store", tmp_path / "tfds")
    builder.download_and_prepare()
    examples = {each["file"].decode(): each for each in tfds.as_numpy(builder.as_dataset("train"))}
    assert len(examples) == 160
    assert np.array_equal(examples["img/1.png"]["image"], faces_of(table).store.crops[1])
    assert (examples["img/1.png"]["label"], examples["img/1.png"]["kind"]) == (1, b"slate")
