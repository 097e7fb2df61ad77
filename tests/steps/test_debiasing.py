"""Debiasing through recipes, on synthetic faces whose colour is a shortcut to the label."""

import json

import numpy as np
import pandas as pd
import pytest

from fairface_tf.errors import InputError
from fairface_tf.recipes import load_recipe, make_recipe
from fairface_tf.workflows.sources import make_splits, open_faces
from tests import making


@pytest.fixture(scope="module")
def settings(table, backbone_file):
    settings = making.settings(table, backbone_file, twofold=True)
    settings["data"]["source"] = "synthetic:smile"
    return settings | {
        "head": {"features": "S", "taps": [{"layer": "mid", "grid": 10}]},
        "train": {"epochs": 10, "learning_rate": 0.001},
    }


@pytest.fixture(scope="module")
def worst_cell(settings):
    recipe = make_recipe(settings)
    faces, diversity = open_faces(recipe), making.trained_diversity(recipe).classifier
    (split,) = make_splits(recipe, faces)

    def train(changes):
        trained = making.trained(make_recipe(settings, changes), faces, split, diversity).learner
        labels, kinds = faces.labels[split.test], faces.groups["kind"].to_numpy()[split.test]
        right = trained.probabilities(split.test).argmax(axis=1) == labels
        return pd.Series(right).groupby([labels, kinds]).mean().min()

    return train


@pytest.fixture(scope="module")
def plain(worst_cell):
    return worst_cell({})


@pytest.mark.parametrize(
    "changes",
    [
        {"debias.method": "groups"},
        {"debias.method": "group_dro"},
        {"debias.method": "last_layer"},
        {"debias.method": "estimated_groups", "debias.estimates": "hard", "debias.groups": []},
        {"debias.method": "latent", "debias.groups": []},
        {"debias.method": "auto", "debias.groups": [], "backbone.fine_tune": 1},
    ],
    ids=lambda changes: changes["debias.method"],
)
def test_a_method_lifts_the_worst_cell(worst_cell, plain, changes):
    assert worst_cell(changes) > plain + 0.15


def test_a_method_that_needs_groups_says_so(settings):
    with pytest.raises(InputError, match="groups needs data"):
        open_faces(make_recipe(settings, {"debias.method": "groups", "debias.groups": []}))
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        open_faces(make_recipe(settings, {"debias.groups": "kinds"}))
    with pytest.raises(InputError, match="needs diversity"):
        make_recipe(settings, {"debias.method": "estimated_groups", "diversity": None})


def test_auto_explains_itself_without_group_labels_in_training(backbone_file, tmp_path, step):
    rng, rows = np.random.default_rng(0), []
    for n in range(400):
        kind, tested = ("amber", "slate")[n % 2], n >= 320
        smiling = rng.random() < (0.5 if tested else 0.92 if kind == "amber" else 0.08)
        making.save_face(tmp_path / f"{n}.png", n, smiling=smiling, kind=kind)
        rows.append((f"{n}.png", smiling, "test" if tested else "train", kind if tested else ""))
    pd.DataFrame(rows, columns=["file", "label", "split", "kind"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    settings = making.settings(tmp_path / "t.csv", backbone_file) | {"debias": {"method": "auto"}}
    recipe, out = making.recipe_file(tmp_path / "r.yaml", settings), tmp_path / "run"
    assert step("train_smile", recipe, "--out", out)[0] == step("evaluate", out)[0] == 0
    choice = json.loads((out / "metrics.json").read_text())["debiasing"]
    assert [each["method"] for each in choice["candidates"]] == [
        "none",
        "last_layer",
        "latent",
    ]
    assert "label x cluster" in choice["reason"]
    page = (out / "report.html").read_text()
    assert choice["reason"] in page
    assert "Worst cell against accuracy" in page


def test_default_methods():
    methods = {
        name: load_recipe(name).debias.method
        for name in ("smile", "expression", "expression_paper")
    }
    assert methods == {"smile": "auto", "expression": "auto", "expression_paper": "latent_paper"}
    scratch = {"data": {"source": ""}, "backbone": {"name": "compact"}}
    assert make_recipe(scratch).debias.method == "none"
    assert make_recipe(scratch, {"vae": {}}).debias.method == "latent"
