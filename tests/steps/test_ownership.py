"""Each step replaces only what it wrote, once the new result is whole, and never reads it back."""

import errno
import json
import shutil

import keras
import pandas as pd
import pytest

from pipelines.cli import main
from tests import making
from tests.making import contents

QUICK = ["data.aligned=true", "data.size=24"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return making.face_table(tmp_path_factory.mktemp("source"), 48)


@pytest.fixture(scope="module")
def recipe(source, backbone_file):
    settings = making.settings(source, backbone_file)
    settings["compare"] = {"seeds": 1, "variants": {"a": {}, "b": {"train.epochs": 1}}}
    return making.recipe_file(source.with_name("r.yaml"), settings)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, recipe):
    out = tmp_path_factory.mktemp("run")
    assert main(["run", str(recipe), "--out", str(out)]) == 0
    return out


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def relabelled(source):
    """The source with one label changed, which makes the run's command train again."""
    text = source.read_text()
    source.write_text(text.replace("/0.png,0", "/0.png,1"))
    yield
    source.write_text(text)


@pytest.mark.parametrize(
    ("command", "own"),
    [
        ("run", "checkpoints/best.h5"),
        ("run", "metrics.json"),
        ("run", "rejected.csv"),
        ("run", "config.yaml"),
        ("run", "export/saved_model.pb"),
        ("compare", "comparison.json"),
        ("compare", "trials/notes.txt"),
        ("prepare", "rejected.csv"),
        ("prepare", "store.json"),
        ("audit", "leaks.csv"),
        ("audit", "report.html"),
        ("evaluate run", "metrics.json"),
        ("evaluate table", "report.html"),
        ("predict", "labels.csv"),
        ("annotate", "1-0.jpg"),
    ],
)
def test_a_users_file_is_refused_before_any_work(
    command, own, source, recipe, finished, tmp_path, step, monkeypatch
):
    out, photo = tmp_path / "out", source.parent / "img/0.png"
    (out / own).parent.mkdir(parents=True)
    (out / own).write_text("mine")
    monkeypatch.setenv("FAIRFACE_TF_CACHE", str(tmp_path / "cache"))
    predict = ["predict", finished / "export", photo, "--out"]
    arguments = {
        "run": ["run", recipe, "--out", out],
        "compare": ["compare", recipe, "--out", out],
        "prepare": ["prepare", source, *QUICK, "--out", out],
        "audit": ["audit", source, *QUICK, "--out", out],
        "evaluate run": ["evaluate", finished, "--out", out],
        "evaluate table": ["evaluate", finished / "predictions.csv", "--out", out],
        "predict": [*predict, out / own],
        "annotate": [*predict, tmp_path / "p.csv", "--annotated", out],
    }
    status, printed = step(*arguments[command])
    assert (status, str(out / own.split("/")[0]) in printed) == (2, True)
    assert [path.name for path in out.iterdir()] == [own.split("/")[0]]
    assert contents(tmp_path) == {f"out/{own}": b"mine"}


def test_notes_among_a_runs_files_outlive_every_step(run, recipe, relabelled, step):
    notes = ["export/notes.md", "export/variables/notes", "figures/mine.png", "checkpoints/mine"]
    for name in notes:
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text("mine")
    before = (run / "training.json").read_text()
    for command in (["evaluate", run], ["export", run], ["run", recipe, "--out", run]):
        assert step(*command)[0] == 0
        assert [(run / name).read_text() for name in notes] == ["mine"] * 4
    assert (run / "training.json").read_text() != before


def test_an_edited_file_is_never_replaced(run, recipe, source, tmp_path, step, request):
    store = ["prepare", source, *QUICK, "--out", tmp_path / "store"]
    predict = ["predict", run / "export", source.parent / "img", "--out", tmp_path / "p.csv"]
    for command in (store, store, predict, predict):
        assert step(*command)[0] == 0
    for name in ("run/export/MODEL_CARD.md", "store/table.csv", "p.csv"):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace("not_smiling", "mine"))
    before = contents(tmp_path)
    assert step("run", recipe, "--out", run)[0] == 0  # Nothing is left to do.
    request.getfixturevalue("relabelled")
    for command in (store, predict, ["export", run], ["run", recipe, "--out", run]):
        status, printed = step(*command)
        assert (status, "was edited" in printed, "Training" in printed) == (2, True, False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "stage",
    [
        "keras.Model.save",
        "fairface_tf.workflows.training.write_table",
        "fairface_tf.workflows.run_folder.write_json",
        "fairface_tf.reports.page.write_text",
        "fairface_tf.serving.export.write_json",
        "fairface_tf.storage.outputs.write_ledger",
    ],
)
def test_a_full_disk_while_training_again_leaves_the_old_run(stage, run, recipe, relabelled, step):
    def fail(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(run)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stage, fail)
        status, printed = step("run", recipe, "--out", run)
    assert (status, "No space left" in printed) == (2, True)
    assert {k: v for k, v in contents(run).items() if "checkpoints/" not in k} == before
    assert keras.models.load_model(run / "model.keras").weights


def test_outputs_inside_the_photos_are_never_read_as_input(
    backbone_file, tmp_path, step, monkeypatch
):
    for n in range(40):
        making.save_face(tmp_path / ["no", "yes"][n % 2] / f"{n}.png", n, smiling=n % 2)
    making.recipe_file(tmp_path / "r.yaml", making.settings(".", backbone_file))
    monkeypatch.chdir(tmp_path)
    for again in (False, True):
        status, printed = step("run", "r.yaml", "--out", "runs/mine")
        assert (status, "already trained" in printed) == (0, again)
        command = ["predict", "runs/mine/export", ".", "--out", "p.csv", "--annotated", "drawn"]
        assert step(*command)[0] == 0
        assert len(pd.read_csv("p.csv")) == len(list(tmp_path.glob("drawn/*.jpg"))) == 40
    assert len(json.loads((tmp_path / "runs/mine/metrics.json").read_text())["classes"]) == 2
    status, printed = step("prepare", ".", "--out", ".")
    assert (status, "is the source" in printed) == (2, True)


@pytest.mark.parametrize("key", ["train.learning_rate", "diversity.train.learning_rate"])
def test_the_advice_after_a_loss_that_is_not_finite_works(
    key, table, backbone_file, tmp_path, step
):
    settings = making.settings(table, backbone_file, twofold=True)
    command = ["train_smile", making.recipe_file(tmp_path / "r.yaml", settings), "--out"]
    # Decay that overshoots makes the weights grow for some good epochs, which are kept.
    section = key.removesuffix(".learning_rate")
    command += [tmp_path / "run", f"{section}.weight_decay=1", f"{section}.schedule=constant"]
    status, printed = step(*command, f"{key}=12")
    assert (status, "last good epoch" in printed, f"Lower {key}" in printed) == (2, True, True)
    assert step(*command, f"{key}=0.01")[0] == 0
    assert not list(tmp_path.rglob("checkpoints"))


@pytest.mark.parametrize("kind", ["python", "tensorflow"])
def test_running_out_of_memory_is_not_a_missed_gate(kind, finished, step, monkeypatch):
    import numpy as np
    import tensorflow as tf

    def take_too_much(*arguments, **keywords):
        return np.ones(2**50) if kind == "python" else tf.ones(2**50)

    monkeypatch.setattr("fairface_tf.workflows.evaluation.searched_reports", take_too_much)
    status, printed = step("evaluate", finished, "--min-accuracy", "0.1")
    assert (status, "Out of memory" in printed) == (2, True)
