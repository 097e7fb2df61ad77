"""The repair through recipes and Python, on synthetic faces and with a stand-in describer."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairface_tf as ff
from fairface_tf.data.unlabelled import with_unlabelled
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.recipes import make_recipe
from fairface_tf.workflows.run_predictions import joined_folds
from fairface_tf.workflows.sources import make_splits, open_faces
from tests import making
from tests.steps.stand_in import describe_synthetic_faces


@pytest.fixture(autouse=True)
def _stand_in(monkeypatch):
    describe_synthetic_faces(monkeypatch)


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    """In training, 19 in 20 smiles are slate, and as many of the other faces amber."""
    folder, rows = tmp_path_factory.mktemp("skewed"), []
    for n in range(560):
        smile, tested = n % 2, n >= 400
        slate = n // 2 % 2 if tested else smile == (n % 40 > 1)
        looks = {"kind": "slate" if slate else "amber", "hair": ("long", "short")[n // 4 % 2]}
        making.save_face(folder / f"{n}.png", n, smiling=smile, **looks)
        split, long = "test" if tested else "train", int(looks["hair"] == "long")
        rows.append(
            {"file": f"{n}.png", "smile": smile, "long_hair": long, "split": split, **looks}
        )
    pd.DataFrame(rows).to_csv(folder / "faces.csv", index=False)
    return folder / "faces.csv"


@pytest.fixture
def settings(skewed, backbone_file):
    settings = making.settings(skewed, backbone_file) | {"traits": {"model": "siglip"}}
    settings["data"] |= {"label": "smile", "groups": [], "size": 48}
    settings["split"]["validation"] = 0
    settings["train"] |= {"epochs": 4, "learning_rate": 0.002, "augment": 0}
    head = {"taps": [{"layer": "mid", "grid": 10}]}
    return settings | {"head": head, "debias": {"method": "auto"}}


def trained(settings, **changes):
    recipe = make_recipe(settings, {key.replace("__", "."): v for key, v in changes.items()})
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    found = making.trained(recipe, faces, split)
    outputs = found.learner.probabilities(split.test)
    accuracy = [
        (label.part_of(outputs).argmax(axis=1) == label.codes[split.test]).mean()
        for label in faces.each_label
    ]
    return found, accuracy


def test_a_run_finds_its_shortcut_repairs_it_and_proves_that(settings, step, tmp_path):
    import keras

    settings["train"]["epochs"] = 1
    recipe, run = making.recipe_file(tmp_path / "recipe.yaml", settings), tmp_path / "run"
    status, printed = step("run", recipe, "--out", run)
    metrics = json.loads((run / "metrics.json").read_text())
    assert (status, metrics["choices"]["final"]["debias_method"]) == (0, "traits")
    assert "Left alone, as the label or its evidence: smiling" in printed
    said = pd.read_csv(run / "predictions.csv")
    overall = metrics["repair"]["overall"]
    assert overall["before"] == pytest.approx((said["unrepaired"] != said["label"]).mean())
    assert overall["interval"][1] < 0
    assert metrics["summary"][2].startswith("The repair took misses of")
    assert "Better: misses of" in (run / "export/MODEL_CARD.md").read_text()
    assert (run / "figures/before_and_after_the_repair.png").is_file()
    assert not keras.models.load_model(run / "model.keras").compiled
    assert "traits.ignore" in step("run", recipe, "traits.ignore=gender", "--out", run)[1]


def test_folds_prove_only_a_repair_that_the_saved_model_has(settings):
    faces = open_faces(make_recipe(settings))
    folds = [
        {"row": [1], "prediction": ["a"], "unrepaired": ["b"]},
        {"row": [0], "prediction": ["c"]},
    ]
    tables = [pd.DataFrame(fold, fold["row"]) for fold in folds]
    assert joined_folds(faces, tables, [0])["unrepaired"].tolist() == ["c", "b"]
    assert joined_folds(faces, tables[1:], [0])["unrepaired"].tolist() == ["c"]
    assert "unrepaired" not in joined_folds(faces, tables, [])


def test_of_several_labels_only_the_tied_one_is_repaired(settings):
    found, accuracy = trained(settings, data__label=["smile", "long_hair"])
    assert [each.method == "traits" for each in found.debiasing] == [True, False]
    assert min(accuracy) > 0.9


@pytest.mark.parametrize("describer", ["siglip", None])
def test_a_label_with_a_meaningless_name_is_not_balanced_away(
    describer, settings, skewed, tmp_path
):
    table, source = pd.read_csv(skewed), skewed.with_name(f"{tmp_path.name}.csv")
    column = table["long_hair"] if describer else (table["kind"] == "slate") * 1
    table[["file", "split"]].assign(y=column).to_csv(source, index=False)
    changes = {"data__source": str(source), "data__label": "y", "traits__model": describer}
    found, (accuracy,) = trained(settings, debias__method="traits", **changes)
    assert ("long hair" if describer else "colour cast") in found.debiasing[0].left_alone
    assert accuracy > 0.95


def test_unlabelled_photos_are_taught_on_and_copies_of_test_faces_are_not(
    settings, skewed, tmp_path
):
    for n in range(40):
        making.save_face(tmp_path / f"{n}.png", 1000 + n, smiling=n % 2)
    shutil.copy(skewed.parent / "500.png", tmp_path / "copy.png")
    changes = {"data__unlabelled": str(tmp_path), "backbone__fine_tune": 1}
    found, (accuracy,) = trained(settings, debias__traits=["gender"], **changes)
    assert [each.trait for each in found.debiasing[0].shortcuts] == ["gender"]
    assert accuracy > 0.9
    recipe = make_recipe(settings, {"data.unlabelled": str(tmp_path), "backbone.fine_tune": 1})
    assert "Unlabelled photos used: 40 of 41." in open_faces(recipe).notes[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.unlabelled": "more"}, "needs a backbone that trains"),
        ({"data.unlabelled": "nowhere", "backbone.fine_tune": 1}, "there is no folder"),
        ({"data.unlabelled": "more", "traits.model": None}, "needs traits.model=siglip"),
        ({"debias.traits": "glasses", "debias.method": "none"}, "needs debias.method=traits"),
    ],
)
def test_settings_that_cannot_work_are_named(changes, message, settings):
    with pytest.raises(ff.InputError, match=message):
        open_faces(make_recipe(settings, changes))


def test_unlabelled_photos_cannot_join_crops_that_were_framed_elsewhere(settings, tmp_path):
    faces = open_faces(make_recipe(settings))
    with pytest.raises(ff.InputError, match="cannot join a store"):
        with_unlabelled(replace(faces, crop=CropSettings()), tmp_path)


def test_a_model_of_ones_own_is_repaired_by_the_loss(skewed):
    import keras

    data = ff.load_data(skewed, label="smile", groups=[], aligned=True, size=48)
    repair = ff.find_repair(data.train.images, data.train.labels, label="smile", aligned=True)
    assert "smiling" in repair.left_alone
    assert repair.weights.mean() == pytest.approx(1)

    # The model sees the colour exactly, and the mouth through noise.
    slate = data.train.images[:, 25, 24, 2] > data.train.images[:, 25, 24, 0]
    mouth = data.train.labels + np.random.default_rng(0).normal(0, 0.4, len(slate))
    features = 2 * np.stack([slate, mouth], axis=1) - 1

    def reliance_on_colour(loss, targets):
        model = keras.Sequential([keras.layers.Dense(2, "softmax", kernel_initializer="zeros")])
        model.compile(keras.optimizers.Adam(0.1), loss)
        model.fit(features, targets, batch_size=100, epochs=20, verbose=0, shuffle=False)
        colour, mouth = np.diff(model.get_weights()[0]).ravel()
        return colour / mouth

    assert reliance_on_colour("sparse_categorical_crossentropy", data.train.labels) > 0.7
    assert abs(reliance_on_colour(ff.repair_loss, repair.targets)) < 0.4


def test_classes_that_are_people_are_not_tied_to_gender(skewed):
    table = pd.read_csv(skewed)
    names = np.where(table["kind"] == "slate", "smile p1", "smile p2")
    files = [skewed.parent / name for name in table["file"]]
    repair = ff.find_repair(files, names, label="person", aligned=True)
    assert not {"gender", "skin tone"} & set(repair.shortcuts)
