"""One model for several labels, on synthetic faces."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import fairface_tf as ff
from fairface_tf.data.splits import Split
from fairface_tf.fairness import Thresholds
from fairface_tf.recipes import make_recipe
from fairface_tf.serving.answers import Answer, probability_columns
from fairface_tf.serving.export import run_litert
from fairface_tf.serving.manifest import TOLERANCE
from fairface_tf.workflows.sources import open_faces
from pipelines.cli import main
from tests import making

LABELS = "data.label=[smile, Long Hair, kind]"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Yes/no labels and a named one, each with empty cells; the first face has none at all."""
    path = making.face_table(tmp_path_factory.mktemp("source"), 240)
    table = pd.read_csv(path, dtype=str).rename(columns={"label": "smile"})
    table["Long Hair"] = table.pop("hair").map({"long": "yes", "short": "no"})
    table["site"] = ["north"] * 120 + ["south"] * 120
    for step, column in {3: "smile", 5: "Long Hair", 239: "kind"}.items():
        table.loc[::step, column] = ""
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def recipe(source, backbone_file):
    settings = making.settings(source, backbone_file) | {"task": "attribute"}
    settings["head"] = {"taps": [{"layer": "mid", "grid": 5}]}
    return making.recipe_file(source.with_name("r.yaml"), settings)


@pytest.fixture(scope="module")
def run(recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    changes = ["debias.method=auto", "head.prior_correction=auto", "report.galleries=true"]
    assert main(["run", str(recipe), LABELS, *changes, "--out", str(out)]) == 0
    return out


def test_each_label_is_learned_and_scored_on_the_faces_that_have_it(run):
    metrics, table = (
        json.loads((run / "metrics.json").read_text()),
        pd.read_csv(run / "predictions.csv"),
    )
    assert list(metrics["labels"]) == ["smile", "long_hair", "kind"]
    for name, result in metrics["labels"].items():
        known = table.dropna(subset=f"label_{name}")
        right = known[f"label_{name}"] == known[f"prediction_{name}"]
        assert (result["overall"]["n"], result["overall"]["accuracy"]) == (len(known), right.mean())
        assert right.mean() > 0.8
        assert [list(each["group"]) for each in result["groups"]] == [["site"], ["site"]]
    assert table["label_smile"].isna().any()
    assert pd.read_csv(run / "rejected.csv").values.tolist() == [["img/0.png", "no label"]]
    page = (run / "report.html").read_text()
    assert page.index('id="section-labels"') < page.index('id="section-smile"')
    assert "Model of smile, long_hair, kind" in page
    card = (run / "export/MODEL_CARD.md").read_text()
    assert "# Model card: smile, long_hair, kind" in card
    assert "## Results: kind" in card


def test_every_route_gives_every_labels_answer(run, source, tmp_path, step):
    table = pd.read_csv(run / "predictions.csv").head(4)
    photos = [source.parent / file for file in table["file"]]
    assert step("export", run, "--litert")[0] == 0
    found = ff.predict_photos(run / "export", photos, annotated=tmp_path)
    answers = [name for name in table if name.startswith(("prediction_", "p_"))]
    assert answers[:3] == ["prediction_smile", "p_not_smiling", "p_smiling"]
    pd.testing.assert_frame_equal(found[answers], table[answers], atol=TOLERANCE, check_dtype=False)
    assert len(making.contents(tmp_path)) == 4

    crops = making.faces_of(source, label="smile").store.crops[table["row"].to_numpy()]
    expected = table[["p_amber", "p_slate"]].to_numpy()
    served = tf.saved_model.load(str(run / "export")).signatures["pixels"](images=crops)
    assert [each.decode() for each in served["prediction_kind"].numpy()] == list(
        table["prediction_kind"]
    )
    for probabilities in (
        served["probabilities_kind"].numpy(),
        keras.models.load_model(run / "model.keras").predict_on_batch(crops)["kind"],
        run_litert(run / "export/model.tflite", crops)[:, :2],
    ):
        assert probabilities == pytest.approx(expected, abs=TOLERANCE)


def test_the_gate_holds_every_label_to_its_limit(run, step):
    labels = json.loads((run / "metrics.json").read_text())["labels"]
    accuracy = {name: result["overall"]["accuracy"] for name, result in labels.items()}
    lowest = min(accuracy, key=accuracy.get)
    assert step("evaluate", run, "--min-accuracy", accuracy[lowest])[0] == 0
    status, printed = step("evaluate", run, "--min-accuracy", accuracy[lowest] + 0.001)
    assert (status, f"Gate missed: {lowest}: " in printed) == (1, True)


def test_an_empty_cell_teaches_nothing(source, backbone_file):
    """The head is linear, so a label's weights must be those that its own faces alone give."""
    settings = making.settings(source, backbone_file) | {"train": {"epochs": 3, "batch_size": 240}}
    recipe = make_recipe(settings, {"data.label": ["smile", "kind"], "train.weight_decay": 0})
    kernels = []
    for flipped in (False, True):
        faces = open_faces(recipe)
        smile, rows = faces.several[0], faces.usable
        targets, unknown = smile.one_hot(), smile.codes < 0
        if flipped:  # Whatever stands in a masked row must not matter.
            targets[unknown, 1] = 1
            faces.targets = lambda label, own=targets: (
                own if label.name == "smile" else label.one_hot()
            )
        trained = making.trained(recipe, faces, Split(rows, rows[:0], rows[:0]))
        kernels.append(trained.learner.model.head.get_layer("logits_smile").get_weights()[0])
    assert np.abs(kernels[0]).max() > 0
    assert kernels[0] == pytest.approx(kernels[1], abs=1e-7)


def test_a_store_and_load_data_keep_every_label(source, tmp_path, step):
    assert step("prepare", source, LABELS, "data.aligned=true", "--out", tmp_path)[0] == 0
    direct = ff.load_data(source, label=["smile", "Long Hair", "kind"], aligned=True, size=16)
    stored = ff.load_data(tmp_path, size=16)
    assert stored.classes == direct.classes
    assert direct.classes["long_hair"] == ["not_long_hair", "long_hair"]
    for name in direct.classes:
        counts = [
            np.bincount(
                np.concatenate([p.labels[name] for p in (d.train, d.validation, d.test)]) + 1
            )
            for d in (direct, stored)
        ]
        assert counts[0].tolist() == counts[1].tolist()


def test_forty_labels_train_together(backbone_file, tmp_path, step):
    path = making.face_table(tmp_path, 80)
    table = pd.read_csv(path)
    columns = {f"a{n}": table["label"] ^ (n % 2) for n in range(40)}
    table[["file"]].assign(**columns).to_csv(path, index=False)
    recipe = making.recipe_file(tmp_path / "r.yaml", making.settings(path, backbone_file))
    labels = f"data.label=[{','.join(columns)}]"
    assert (
        step(
            "train_smile",
            recipe,
            labels,
            "head.taps=[{layer: mid, grid: 10}]",
            "--out",
            tmp_path / "run",
        )[0]
        == 0
    )
    status, printed = step("evaluate", tmp_path / "run", "--min-accuracy", "0.7")
    assert (status, "Over 40 labels" in printed) == (0, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["data.label=[smile,smile]"], "named twice"),
        (["data.label=[smile,kind]", "data.groups=kind"], "named twice"),
        (["data.label=[smile,knid]"], "Did you mean 'kind'"),
        (["data.label=[smile,empty]"], "No usable face has a value for the label 'empty'"),
        (["data.label=[smile,same]"], "training needs two classes"),
        (["data.label=[smile,sex]"], "train_diversity"),
        (["data.label=[smile,kind]", "vae={}", "backbone.fine_tune=1"], "take one label"),
    ],
)
def test_mistakes_are_named(changes, message, source, recipe, tmp_path, step):
    wider = source.with_name("wider.csv")
    pd.read_csv(source).assign(empty="", same="x", sex=["m", "f"] * 120).to_csv(wider, index=False)
    status, printed = step("run", recipe, f"data.source={wider}", *changes, "--out", tmp_path)
    assert (status, message in printed) == (2, True)


def test_a_class_that_two_labels_share_gets_their_names():
    answers = [Answer("hair", ["dark", "other"], "hair"), Answer("eyes", ["blue", "Other"], "eyes")]
    assert probability_columns([*answers, Answer("hat", ["not_hat", "hat"], "hat")]) == [
        ["p_hair_dark", "p_hair_other"],
        ["p_eyes_blue", "p_eyes_Other"],
        ["p_not_hat", "p_hat"],
    ]


def test_labels_share_the_chance_of_a_false_alarm():
    right = [True] * 190 + [False] * 10 + [True] * 2 + [False] * 4
    labels, groups = np.arange(206) % 2, {"site": ["north"] * 200 + ["island"] * 6}
    alone, among = (
        ff.FairnessReport(labels, np.where(right, labels, 1 - labels), groups=groups, one_of=count)
        for count in (1, 40)
    )
    gate = Thresholds(min_worst_group=0.85)
    assert (len(gate.misses(alone)), len(gate.misses(among))) == (1, 0)
