"""The `attribute` recipe, with a tiny backbone in MobileNet's place."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairface_tf.faces.alignment import Cropper, CropSettings
from fairface_tf.faces.detection import Detector
from fairface_tf.faces.images import decode
from fairface_tf.recipes import load_recipe, make_recipe
from fairface_tf.training.handedness import handed_labels
from fairface_tf.training.options import Optimisation
from fairface_tf.workflows.sources import make_splits, open_faces
from tests import making


@pytest.fixture
def attribute(step, backbone_file, tmp_path):
    def run(source, *keys):
        small = [f"backbone.name={backbone_file}", "data.aligned=true", "data.size=24"]
        small.append("traits.model=null")
        command = ["attribute", f"data.source={source}", *small, *keys]
        return step("run", *command, "--out", tmp_path / "run")

    return run


def test_every_one_of_few_photos_is_scored_and_a_rare_class_is_found(attribute, tmp_path):
    for n in range(60):
        kind = "slate" if n % 10 == 0 else "amber"
        making.save_face(tmp_path / f"photos/{kind}/{n}.png", n, kind=kind)
    status, printed = attribute(tmp_path / "photos", "split.folds=2")
    assert (status, "the one of 2 models" in printed) == (0, True)
    overall = json.loads((tmp_path / "run/metrics.json").read_text())["overall"]
    assert overall["n"] == 60
    assert overall["per_class"]["slate"]["correct"] >= 5
    assert "Model of amber or slate" in (tmp_path / "run/report.html").read_text()
    assert "# Model card: amber or slate" in (tmp_path / "run/export/MODEL_CARD.md").read_text()


def test_folds_are_for_few_faces_that_bring_no_split(table, tmp_path):
    def splits_of(source, *keys):
        keys = [f"data.source={source}", "data.aligned=true", "data.size=16", *keys]
        recipe = load_recipe("attribute", keys)
        return [len(split.test) for split in make_splits(recipe, open_faces(recipe))]

    assert (len(splits_of(table)), sum(splits_of(table))) == (5, 160)
    assert splits_of("synthetic:smile", "split.given=false") == [pytest.approx(520, abs=3)]
    given = table.with_name(f"{tmp_path.name}.csv")
    pd.read_csv(table).assign(split=["train"] * 120 + ["test"] * 40).to_csv(given, index=False)
    assert splits_of(given) == [40]


def test_more_faces_get_more_steps_and_fewer_epochs():
    sizes = [50, 500, 5000, 50_000, 1_000_000]
    epochs = [Optimisation(8, 0.1, scaled=True).for_faces(size).epochs for size in sizes]
    assert epochs == [25, 25, 4, 2, 1]
    assert Optimisation(8, 0.1).for_faces(50).epochs == 8
    hiding = Optimisation(8, 0.1, erase=0.5, scaled=True)
    assert [hiding.for_faces(size).erase for size in (500, 5000)] == [0.5, 0]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b"], "Add faces of other people"),
        (["a"] * 20, "training needs two classes"),
        ([""] * 20, "no label (20)"),
    ],
    ids=["two photos", "one class", "all empty"],
)
def test_too_little_is_named_and_the_folder_stays_free(labels, message, attribute, tmp_path):
    path = making.face_table(tmp_path, len(labels))
    pd.read_csv(path)[["file"]].assign(label=labels).to_csv(path, index=False)
    status, printed = attribute(path)
    assert (status, message in printed) == (2, True)
    assert message in attribute(path, "seed=1")[1]


@pytest.mark.parametrize("names", [("1", "5"), ("looks left", "looks right")])
def test_a_label_that_mirroring_would_change_is_learned(names, backbone_file, tmp_path):
    shade = np.linspace(0.5, 1, 48)[:, None]
    for n in range(80):
        (tmp_path / names[n % 2]).mkdir(exist_ok=True)
        lit = making.face(n) * (shade if n % 2 else shade[::-1])
        Image.fromarray(lit.astype(np.uint8)).save(tmp_path / f"{names[n % 2]}/{n}.png")
    changes = {"backbone.fine_tune": 1, "train.augment": 1, "train.learning_rate": 0.003}
    recipe = make_recipe(making.settings(tmp_path, backbone_file), changes)
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    said = making.trained(recipe, faces, split).learner.probabilities(split.test).argmax(axis=1)
    assert (said == faces.labels[split.test]).mean() > 0.9


def test_other_labels_keep_their_mirroring(table):
    faces = making.faces_of(table, label=["label", "kind", "hair"])
    assert handed_labels(faces, faces.usable) == []


def test_a_clear_face_takes_one_pass_of_the_detector(benchmark_data, monkeypatch):
    benchmark_data("models")
    photo, passes, run = decode(benchmark_data("genki4k") / "files/file0001.jpg"), [], Detector._run
    monkeypatch.setattr(Detector, "_run", lambda *a: passes.append(1) or run(*a))
    assert Cropper(CropSettings(refine=False)).subject(photo).found == "detected"
    assert len(passes) == 1
