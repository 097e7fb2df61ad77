import json
import re
import shutil
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import yaml
from PIL import Image

from fairface_tf import predict_photos
from fairface_tf.recipes import make_recipe
from fairface_tf.reports.model_card import model_card
from fairface_tf.serving.manifest import TOLERANCE
from fairface_tf.storage.ledger import HIDDEN
from fairface_tf.storage.locations import cache_root
from fairface_tf.workflows.exporting import export_run
from fairface_tf.workflows.run_folder import RunFolder
from fairface_tf.workflows.sources import make_splits, open_faces
from pipelines.cli import main
from tests import making

PROBABILITIES = ["p_not_smiling", "p_smiling"]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, table, backbone_file):
    settings = making.settings(table, backbone_file, twofold=True)
    return making.recipe_file(tmp_path_factory.mktemp("recipe") / "r.yaml", settings)


@pytest.fixture(scope="module")
def run(tmp_path_factory, recipe):
    out = tmp_path_factory.mktemp("run")
    assert main(["run", str(recipe), "--out", str(out)]) == 0
    return out


def stamps(folder):
    kept = [p for p in folder.rglob("*") if p.is_file() and HIDDEN not in p.parts]
    return {path: path.stat().st_mtime_ns for path in kept}


def all_layers(model):
    for layer in model.layers:
        yield from all_layers(layer) if isinstance(layer, keras.Model) else [layer]


def test_a_run_holds_its_files_and_rates_by_given_and_estimated_group(run):
    config = yaml.safe_load((run / "config.yaml").read_text())
    metrics = json.loads((run / "metrics.json").read_text())
    predictions = pd.read_csv(run / "predictions.csv")
    assert (config["format_version"], config["versions"]["keras"]) == (1, keras.__version__)
    assert (
        metrics["overall"]["accuracy"] == (predictions["label"] == predictions["prediction"]).mean()
    )
    assert metrics["overall"]["accuracy"] > 0.7
    assert (run / "report.html").is_file()
    columns = {
        (name, e["estimated"])
        for e in metrics["groups"]
        if len(e["group"]) == 1
        for name in e["group"]
    }
    assert columns == {
        ("kind", False),
        ("hair", False),
        ("estimated subgroup", True),
        ("estimated gender", True),
    }
    heads = json.loads((run / "diversity/metrics.json").read_text())
    assert heads["race"]["auc_by_class"]["Subgroup 1"] > 0.9


def test_a_second_call_skips_finished_work(run, recipe, step):
    before = stamps(run)
    status, printed = step("run", recipe, "--out", run)
    assert (status, stamps(run)) == (0, before)
    assert all(word in printed for word in ("slate", "AFR", "report.html"))


def test_other_settings_never_overwrite_a_run(run, recipe, step, tmp_path):
    before = stamps(run)
    status, printed = step("run", recipe, "--out", run, "seed=1")
    assert (status, stamps(run)) == (2, before)
    assert "seed: 0, now 1" in printed
    (tmp_path / "export").mkdir()
    assert step("run", recipe, "--out", tmp_path)[0] == 2


def test_other_steps_never_overwrite_a_runs_files(run, table, step):
    before = stamps(run)
    for arguments in (
        ["evaluate", run / "predictions.csv", "--out", run],
        ["evaluate", run, "--out", run / "diversity"],
        ["prepare", table, "--out", run],
        ["audit", table, "--out", run],
        ["predict", run / "export", table.parent, "--out", run / "predictions.csv"],
    ):
        status, printed = step(*arguments)
        assert (status, "is a run" in printed, stamps(run)) == (2, True, before)


def test_no_output_holds_an_images_estimated_race_or_gender(run, step):
    estimate, image = re.compile(r"Subgroup \d|Gender \d"), re.compile(r"img/\d+\.png")
    texts = [
        path.read_text() for path in run.rglob("*") if path.suffix in (".csv", ".json", ".html")
    ]
    assert any(map(estimate.search, texts))
    assert not any(estimate.search(text) and image.search(text) for text in texts)
    assert list(pd.read_csv(run / "predictions.csv")) == [
        *["file", "label", "prediction", *PROBABILITIES, "kind", "hair", "identity", "row"]
    ]
    assert not (run / "diversity/predictions.csv").exists()
    cached = {path.stem.split("_")[0] for path in cache_root().glob("features/*/*.ffrows")}
    assert {"mid", "avgpool"} <= cached
    assert not cached & {"race", "gender"}
    groups = json.loads((run / "metrics.json").read_text())["groups"]
    assert min(entry["n"] for entry in groups if entry["estimated"]) >= 10

    # Neither export holds the weights that turn hidden features into an estimate.
    diversity = {
        layer.name: layer
        for layer in all_layers(keras.models.load_model(run / "diversity/model.keras"))
    }
    assert step("export", run / "diversity")[0] == 0
    for export in (run / "export", run / "diversity/export"):
        reader = tf.train.load_checkpoint(str(export / "variables/variables"))
        stored = [reader.get_tensor(name) for name in reader.get_variable_to_shape_map()]
        for name, expected in {"race_features": True, "race": False, "gender": False}.items():
            assert any(np.array_equal(each, diversity[name].kernel) for each in stored) == expected
    status, printed = step("predict", run / "diversity/export", run, "--out", run / "no.csv")
    assert status == 2
    assert "features and no predictions" in printed


def test_the_export_works_in_a_fresh_process_without_this_package(run, table, tmp_path):
    files = [str(table.parent / file) for file in pd.read_csv(run / "predictions.csv")["file"]]
    code = """
import sys
sys.modules["fairface_tf"] = None
import numpy as np, tensorflow as tf
export, out, *files = sys.argv[1:]
signatures = tf.saved_model.load(export).signatures
encoded = tf.stack([tf.io.read_file(file) for file in files])
small = tf.cast(np.load(out + "/crops.npy"), tf.uint8)
np.savez(out + "/found.npz", pixels=signatures["pixels"](small)["probabilities"],
         encoded=signatures["serving_default"](encoded)["probabilities"])
"""
    crops = making.faces_of(table).store.crops[pd.read_csv(run / "predictions.csv")["row"]]
    np.save(tmp_path / "crops.npy", crops)
    subprocess.run([sys.executable, "-I", "-c", code, run / "export", tmp_path, *files], check=True)
    expected = keras.models.load_model(run / "model.keras").predict_on_batch(crops)
    with np.load(tmp_path / "found.npz") as found:
        assert found["pixels"] == pytest.approx(expected, abs=TOLERANCE)
        # These are resized inside the export, whose rounding may differ by a grey level.
        assert found["encoded"] == pytest.approx(expected, abs=0.05)
    reported = pd.read_csv(run / "predictions.csv")[PROBABILITIES].to_numpy()
    assert reported == pytest.approx(expected, abs=TOLERANCE)


def test_predict_gives_every_input_a_row_and_agrees_with_the_run(run, table, tmp_path, step):
    (tmp_path / "=empty.jpg").touch()
    inputs = [table.parent / "img", tmp_path, tmp_path / "gone.png"]
    assert step("predict", run / "export", *inputs, "--out", tmp_path / "p.csv")[0] == 0
    found = pd.read_csv(tmp_path / "p.csv").set_index("file")
    assert list(found)[:4] == ["status", "prediction", *PROBABILITIES]
    assert found["status"].tolist() == ["ok"] * 160 + ["empty file", "missing file"]
    reported = pd.read_csv(run / "predictions.csv")
    again = found.loc[[str(table.parent / file) for file in reported["file"]]]
    assert again["p_smiling"].tolist() == pytest.approx(
        reported["p_smiling"].tolist(), abs=TOLERANCE
    )


def test_evaluate_gates_a_run_and_shows_a_diversity_run(run, step, tmp_path):
    assert step("evaluate", run, "--out", tmp_path, "--min-accuracy", "0.5")[0] == 0
    assert (tmp_path / "metrics.json").read_text() == (run / "metrics.json").read_text()
    status, printed = step("evaluate", run / "diversity")
    assert status == 0
    assert "AUC: Subgroup 1" in printed


def test_folds_score_every_face_once_and_reuse_a_diversity_run(run, recipe, step, tmp_path):
    assert (
        step("train_smile", recipe, "split.folds=2", f"diversity.run={run}", "--out", tmp_path)[0]
        == 0
    )
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert predictions["row"].tolist() == list(range(160))
    assert predictions.groupby("identity")["fold"].nunique().max() == 1
    assert not (tmp_path / "diversity").exists()


def test_changed_labels_images_or_weights_refresh_the_run(tmp_path, backbone_file, step):
    table, backbone = making.face_table(tmp_path, 48), shutil.copy(backbone_file, tmp_path)
    recipe = making.recipe_file(tmp_path / "r.yaml", making.settings(table, backbone))

    def trains():
        status, printed = step("train_smile", recipe, "train.epochs=1", "--out", tmp_path / "run")
        assert status == 0
        return "already trained" not in printed

    assert [trains(), trains()] == [True, False]
    assert step("export", tmp_path / "run")[0] == 0
    table.write_text(table.read_text().replace("/0.png,0", "/0.png,1"))
    assert trains()
    assert not (tmp_path / "run/export").exists()
    making.save_face(tmp_path / "img/5.png", 999)
    assert trains()
    model = keras.models.load_model(backbone)
    model.set_weights([2 * each for each in model.get_weights()])
    model.save(backbone)
    assert trains()


def test_real_photos_from_scratch_with_only_smile_labels(benchmark_data, tmp_path, step):
    benchmark_data("models")
    for n in [*range(1, 21), *range(3001, 3021)]:
        folder = tmp_path / "photos" / ("smile" if n < 100 else "non_smile")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(benchmark_data("genki4k") / f"files/file{n:04d}.jpg", folder)
    command = [
        "smile",
        f"data.source={tmp_path / 'photos'}",
        "backbone.name=compact",
        "diversity.source=null",
    ]
    assert (
        step("run", *command, "train.epochs=1", "backbone.width=2", "--out", tmp_path / "run")[0]
        == 0
    )
    Image.new("RGB", (50, 50)).save(tmp_path / "photos/wall.png")
    assert (
        step("predict", tmp_path / "run/export", tmp_path / "photos", "--out", tmp_path / "p.csv")[
            0
        ]
        == 0
    )
    found = pd.read_csv(tmp_path / "p.csv").groupby("file").first()
    assert found["status"].iloc[-1] == "no face found"
    for file, expected in pd.read_csv(tmp_path / "run/predictions.csv")[
        ["file", "p_smiling"]
    ].values:
        assert found["p_smiling"][str(tmp_path / "photos" / file)] == pytest.approx(
            expected, abs=TOLERANCE
        )


def test_a_dbvae_run_shows_faces_only_on_request(table, tmp_path, step):
    changes = {"task": "expression", "vae": {"latent_dim": 4}, "debias": {"method": "latent_paper"}}
    settings = making.settings(table) | changes | {"head": {"prior_correction": 1}}
    recipe, out = making.recipe_file(tmp_path / "r.yaml", settings), tmp_path / "run"
    assert step("run", recipe, "--out", out)[0] == 0
    page = (out / "report.html").read_text()
    assert all(part in page for part in ("Reconstructions", "Histograms", "effective_sample_size"))
    assert "rarest faces" not in page
    crops = making.faces_of(table).store.crops[:8]
    classifier, dbvae = (keras.models.load_model(out / n) for n in ("model.keras", "dbvae.keras"))
    assert dbvae.predict_on_batch(crops)["probabilities"] == pytest.approx(
        classifier.predict_on_batch(crops), abs=1e-5
    )
    assert step("run", recipe, "report.galleries=true", "--out", out)[0] == 0
    assert "rarest faces" in (out / "report.html").read_text()


def test_a_dbvae_agrees_with_its_classifier_after_a_refit(table):
    changes = {"vae.latent_dim": 2, "debias.method": "last_layer", "train.epochs": 1}
    recipe = make_recipe(making.settings(table), changes | {"head.prior_correction": "auto"})
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    learner = making.trained(recipe, faces, split).learner
    found = learner.dbvae.predict_on_batch(faces.store.crops[split.test])["probabilities"]
    assert found == pytest.approx(learner.probabilities(split.test), abs=1e-5)


def test_a_plain_run_shows_its_mistakes_on_request(run, recipe, step, tmp_path):
    out = shutil.copytree(run, tmp_path / "run")
    assert not list(out.glob("figures/labelled_*"))
    assert step("run", recipe, "report.galleries=true", "--out", out)[0] == 0
    assert list(out.glob("figures/labelled_*"))
    assert step("run", recipe, "--out", out)[0] == 0
    assert not list(out.glob("figures/labelled_*"))


def test_copies_of_a_test_photo_are_one_piece_of_evidence(backbone_file, tmp_path, step):
    table = pd.read_csv(making.face_table(tmp_path))[["file", "label"]]
    table["split"] = ["train"] * 100 + ["test"] * 60
    table.loc[[101, 104, 107, 110, 113, 116], "label"] ^= 1  # so that there are errors
    repeated = [table]
    for n in range(3):
        shutil.copytree(tmp_path / "img", tmp_path / f"img{n}")
        repeated.append(table[100:].assign(file=table["file"].str.replace("img", f"img{n}")))
    widths = []
    for name, rows in {"once": table, "four": pd.concat(repeated)}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
        settings = making.settings(tmp_path / f"{name}.csv", backbone_file)
        recipe, out = making.recipe_file(tmp_path / "r.yaml", settings), tmp_path / name
        assert step("train_smile", recipe, "--out", out)[0] == step("evaluate", out)[0] == 0
        overall = json.loads((out / "metrics.json").read_text())["overall"]
        widths.append(np.ptp(overall["intervals"]["accuracy"]))
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_training_balances_only_on_columns_about_people_and_says_so(backbone_file, tmp_path, step):
    path = making.face_table(tmp_path, 80)
    table = pd.read_csv(path)[["file", "label"]]
    gender = ["female", "female", "male", "male"] * 20
    table.assign(teeth=table["label"], batch=["a", "b", "c", "d"] * 20, gender=gender).to_csv(
        path, index=False
    )
    recipe = making.recipe_file(tmp_path / "r.yaml", making.settings(path, backbone_file))
    status, printed = step("train_smile", recipe, "debias.method=groups", "--out", tmp_path / "o")
    assert (status, "may balance on: gender. Only reported: teeth, batch" in printed) == (0, True)


def test_a_diversity_run_follows_split_given(backbone_file, tmp_path, step):
    path = making.face_table(tmp_path)
    pd.read_csv(path).assign(split=["train"] * 128 + ["test"] * 32).to_csv(path, index=False)
    settings = making.settings(path, backbone_file, twofold=True)
    recipe, tested = making.recipe_file(tmp_path / "r.yaml", settings), []
    for given in ("true", "false"):
        out = tmp_path / given
        assert step("train_diversity", recipe, f"split.given={given}", "--out", out)[0] == 0
        tested.append(json.loads((out / "metrics.json").read_text())["race"]["overall"]["n"])
    assert tested == [32, pytest.approx(48, abs=8)]


def test_the_model_card_holds_the_results_and_keeps_names_as_text(run):
    card = (run / "export/MODEL_CARD.md").read_text()
    metrics = json.loads((run / "metrics.json").read_text())
    slate = next(entry for entry in metrics["groups"] if entry["group"] == {"kind": "slate"})
    low, high = (100 * end for end in slate["intervals"]["accuracy"])
    assert (
        f"| kind: slate | {slate['n']} | {100 * slate['accuracy']:.1f} ({low:.1f} to {high:.1f})"
        in card
    )
    assert all(
        word in card for word in ("Intended use", "Limits", "not_smiling", "estimated subgroup: ")
    )
    assert str(run.parent.parent) not in card
    slate["group"] = {"kind": "<b>[a](x)|\n# _c_"}
    manifest = json.loads((run / "export/fairface_tf.json").read_text())
    card = model_card(title="", manifest=manifest, facts={}, notes=[], results={"": metrics})
    assert r"| kind: \<b\>\[a\](x)\| \# \_c\_ |" in card


def test_predict_annotates_and_does_not_depend_on_the_batch_size(run, table, tmp_path):
    photos = [table.parent / f"img/{n}.png" for n in range(5)]
    one = predict_photos(run / "export", photos, batch_size=1, annotated=tmp_path)
    many = predict_photos(str(run / "export"), photos, batch_size=4)
    assert one["p_smiling"].tolist() == pytest.approx(many["p_smiling"].tolist(), abs=1e-6)
    assert sorted(making.contents(tmp_path)) == [f"{n + 1}-{n}.jpg" for n in range(5)]
    with Image.open(tmp_path / "1-0.jpg") as drawn, Image.open(photos[0]) as photo:
        assert np.abs(np.array(drawn, int) - photo)[:10].mean() > 20


def test_an_export_that_differs_from_its_model_does_not_replace_the_last(run, monkeypatch):
    before = stamps(run / "export")
    monkeypatch.setattr(keras.Model, "predict_on_batch", lambda self, x: np.full((2, 2), 9.0))
    with pytest.raises(RuntimeError, match="does not match"):
        export_run(RunFolder.open(run))
    assert stamps(run / "export") == before
