"""A new backbone or debiasing method is one class and one registry line."""

import json

import numpy as np

from fairface_tf.debiasing.method import EpochWeights, Method
from fairface_tf.debiasing.methods import METHODS
from fairface_tf.models.backbones import BACKBONES, Backbone, FeatureLayer
from tests import making


class Patches(Backbone):
    pretrained = False
    input_size = crop_size = 20
    feature_layers = (FeatureLayer("patches", grid=5),)

    def build(self, shape, frozen):
        import keras

        pixels = keras.Input(shape)
        scaled = keras.layers.Rescaling(1 / 128, -1)(pixels)
        return keras.Model(pixels, keras.layers.Conv2D(4, 4, 4, name="patches")(scaled))


class OnlySmiles(Method):
    def weights(self, faces):
        return EpochWeights(np.where(faces.labels == 1, 1.0, 1e-9))


def recipe(table, tmp_path, **changes):
    data = {"source": str(table), "aligned": True}
    settings = {"data": data, "backbone": {"name": "patches"}, "train": {"epochs": 6}}
    return making.recipe_file(tmp_path / "r.yaml", settings | changes)


def test_a_backbone_from_outside_runs_every_step(table, tmp_path, step, monkeypatch):
    monkeypatch.setitem(BACKBONES, "patches", Patches)
    monkeypatch.setitem(METHODS, "only_smiles", OnlySmiles)
    out = tmp_path / "run"
    assert step("run", recipe(table, tmp_path), "debias.method=auto", "--out", out)[0] == 0
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["choices"]["final"]["layer"] == "patches"
    assert json.loads((out / "export/fairface_tf.json").read_text())["crop"]["size"] == 20
    assert "only_smiles" in [each["method"] for each in metrics["debiasing"]["candidates"]]


def test_a_method_from_outside_trains_in_the_workers_of_compare(table, tmp_path, step, monkeypatch):
    monkeypatch.setitem(BACKBONES, "patches", Patches)
    monkeypatch.setitem(METHODS, "only_smiles", OnlySmiles)
    variants = {"plain": {}, "smiles": {"debias.method": "only_smiles"}}
    file = recipe(table, tmp_path, compare={"seeds": 1, "variants": variants})
    assert step("compare", file, "--out", tmp_path / "o")[0] == 0
    rows = json.loads((tmp_path / "o/comparison.json").read_text())["by_class"]
    recall = {(row["variant"], row["class"]): row["recall"] for row in rows}
    assert (recall["smiles", "smiling"], recall["smiles", "not_smiling"]) == (1, 0)
    assert recall["plain", "not_smiling"] > 0
