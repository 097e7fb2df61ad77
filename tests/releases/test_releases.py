"""Stores, runs and exports that earlier releases really wrote. `write.sh` made the archives."""

import json
import os
import tarfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import fairface_tf as ff
from fairface_tf.faces.photo_files import find_images
from fairface_tf.serving.export import run_litert
from fairface_tf.serving.manifest import TOLERANCE
from tests import making


@pytest.fixture(params=["0.1", "0.2.0"])
def old(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    return tmp_path / "old"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The faces that the archived store and predictions were made from."""
    return making.face_table(tmp_path_factory.mktemp("source"), 48)


def rates(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    singles = [each for each in metrics["groups"] if len(each["group"]) == 1]
    return [
        (each.get("group"), each["n"], each["accuracy"]) for each in [metrics["overall"], *singles]
    ]


def test_a_store_opens_whole(old):
    faces, table = making.faces_of(old / "store", size=16), pd.read_csv(old / "store/table.csv")
    assert np.array_equal(faces.store.crops, np.load(old / "store/crops.npy"))
    columns = ["file", "label", "identity", "kind", "hair"]
    assert faces.rows.join(faces.groups)[columns].values.tolist() == table[columns].values.tolist()


def test_a_run_is_finished_and_evaluates_exports_and_predicts_as_it_did(old, source, step):
    run, photos = old / "run", [source.parent / f"img/{n}.png" for n in (0, 1)]
    expected, before = pd.read_csv(old / "smiles.csv")["p_smiling"].tolist(), making.contents(run)
    status, printed = step("run", run / "config.yaml", "--out", run)
    assert (status, printed.count("already trained"), making.contents(run)) == (0, 2, before)
    assert ff.predict_photos(run / "export", photos)["p_smiling"].tolist() == pytest.approx(
        expected, abs=TOLERANCE
    )

    published = rates(run)
    assert step("evaluate", run)[0] == step("evaluate", run / "diversity")[0] == 0
    assert rates(run) == published
    assert step("export", run, "--litert")[0] == step("export", run / "diversity")[0] == 0
    assert step("predict", run / "export", *photos, "--out", old / "smiles.csv")[0] == 0
    found = pd.read_csv(old / "smiles.csv")["p_smiling"].tolist()
    assert found == pytest.approx(expected, abs=TOLERANCE)
    crops = making.faces_of(source, size=16).store.crops[:2]
    lite = run_litert(run / "export/model.tflite", crops)[:, 1]
    assert lite == pytest.approx(expected, abs=TOLERANCE)


def test_a_diversity_classifier_serves_a_new_model(old, tmp_path, step):
    changes = [f"diversity.run={old / 'run'}", "train.epochs=1", "debias.method=estimated_groups"]
    assert step("train_smile", old / "run/config.yaml", *changes, "--out", tmp_path / "new")[0] == 0
    images, lent = np.load(old / "store/crops.npy"), old / "run/diversity/model.keras"
    model = ff.smile_model(images, keras.models.load_model(lent), "compact", size=16)
    assert set(model.head.input) == {"face", "race", "gender"}
    assert model.predict_on_batch(images).shape == (48, 2)


def test_their_folders_are_recognised(old, source, step):
    assert list(find_images(old)) == []
    for name in ("store/notes.txt", "report/figures/mine.png", "audit/tables/mine.csv"):
        (old / name).write_text("mine")
    assert step("audit", old / "store", "--out", old / "report")[0] == 2
    assert step("prepare", source, "data.aligned=true", "--out", old / "store")[0] == 0
    assert step("audit", old / "store", "--out", old / "audit")[0] == 0
    assert step("evaluate", old / "run/predictions.csv", "--out", old / "report")[0] == 0
    assert list(making.contents(old).values()).count(b"mine") == 3
    assert not (old / "report/figures/accuracy_by_kind.png").exists()


@pytest.mark.parametrize("time_tells", [True, False])
def test_an_edit_to_their_files_is_never_lost(old, source, step, time_tells):
    table = old / "store/table.csv"
    table.write_text(table.read_text().replace("amber", "mine"))
    if not time_tells:  # as in a copy of the folder
        os.utime(old / "store/store.json")
    status, _ = step("prepare", source, "data.aligned=true", "--out", old / "store")
    assert status == (2 if time_tells else 0)
    assert sum("mine" in path.read_text() for path in old.glob("store/table*.csv")) == 1
