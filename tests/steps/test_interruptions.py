"""Real processes, really interrupted."""

import os
import re
import resource
import signal
import subprocess
import sys
import time

import keras
import numpy as np
import pytest

from fairface_tf.storage.outputs import Output
from tests import making


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, table):
    settings = making.settings(table) | {"head": {"dropout": 0.2}}
    settings["train"] |= {"epochs": 30, "batch_size": 8}
    return making.recipe_file(tmp_path_factory.mktemp("recipe") / "r.yaml", settings)


def start(*arguments, largest_file=None, **environment):
    def set_up():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if largest_file:  # Writes fail past this size, as they do on a full disk.
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    return subprocess.Popen(
        [sys.executable, "-m", "pipelines", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=set_up,
        env=os.environ | environment,
    )


def finish(process):
    printed = process.communicate()[0]
    assert "Traceback" not in printed
    return process.returncode, printed


def interrupt(process, how, when):
    while not when():
        assert process.poll() is None, finish(process)
        time.sleep(0.005)
    process.send_signal(how)
    return finish(process)


def test_a_run_broken_at_every_step_ends_with_the_weights_of_an_unbroken_one(
    recipe, tmp_path, step
):
    out, cache = tmp_path / "broken", tmp_path / "cache"

    def run(**options):
        return start("run", recipe, "--out", out, FAIRFACE_TF_CACHE=str(cache), **options)

    def checkpoints():
        return [path.stat().st_mtime_ns for path in out.glob("checkpoints/*/*/checkpoint.npz")]

    status, printed = finish(run(largest_file=100_000))  # while storing crops
    assert (status, "File too large" in printed) == (2, True)
    assert interrupt(run(), signal.SIGKILL, lambda: any(cache.glob("crops/*/*.ffkeys")))[0] == -9
    assert interrupt(run(), signal.SIGKILL, checkpoints)[0] == -9
    first = checkpoints()
    status, printed = interrupt(run(), signal.SIGINT, lambda: checkpoints() != first)
    assert (status, "resuming after epoch" in printed) == (130, True)
    assert finish(run(largest_file=90_000))[0] == 2  # while saving the model
    assert not (out / "model.keras").exists()
    assert interrupt(run(), signal.SIGKILL, lambda: any(out.glob(".*/partial*/*/export")))[0] == -9
    assert not (out / "export").exists()
    assert finish(start("export", out, largest_file=20_000))[0] == 2
    status, printed = finish(run())
    assert status == 0
    assert not re.search(r"WARNING|Warning|[IWE]0000 ", printed)
    assert not [*out.rglob("*partial*"), *cache.rglob(".partial*"), *out.glob("checkpoints")]

    assert step("train_smile", recipe, "--out", tmp_path / "unbroken")[0] == 0
    models = [
        keras.models.load_model(tmp_path / name / "model.keras") for name in ("broken", "unbroken")
    ]
    for resumed, unbroken in zip(*(model.get_weights() for model in models), strict=True):
        assert np.array_equal(resumed, unbroken)


def test_a_killed_comparison_leaves_no_worker_and_resumes(table, backbone_file, tmp_path, step):
    variants = {"short": {"train.epochs": 1}, "long": {"train.epochs": 60}}
    settings = making.settings(table, backbone_file) | {
        "compare": {"seeds": 2, "variants": variants}
    }
    command = [
        "compare",
        making.recipe_file(tmp_path / "r.yaml", settings),
        "--out",
        tmp_path / "o",
    ]

    def trials():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("o/trials/[!.]*")}

    # The workers share its output pipe, so this returns only once they have ended too.
    assert interrupt(start(*command), signal.SIGKILL, trials)[0] == -9
    finished = trials()
    assert 0 < len(finished) < 4
    assert step(*command)[0] == 0
    assert finished.items() < trials().items()


def test_a_store_stays_whole_when_preparing_it_again_fails(table, tmp_path, step):
    command = ["prepare", table, "data.aligned=true", "data.size=24", "--out", tmp_path]
    assert step(*command)[0] == 0
    before = making.contents(tmp_path)
    assert finish(start(*command, largest_file=100_000))[0] == 2
    assert making.contents(tmp_path) == before
    assert np.array_equal(making.faces_of(tmp_path).store.crops, making.faces_of(table).store.crops)


def test_a_second_process_is_kept_out_of_a_folder(recipe, tmp_path):
    with Output(tmp_path, "run").locked():
        status, printed = finish(start("run", recipe, "--out", tmp_path))
    assert (status, "Another process is working in" in printed) == (2, True)
    assert not (tmp_path / "config.yaml").exists()


def test_a_run_from_a_later_release_is_refused(tmp_path, step):
    (tmp_path / "config.yaml").write_text("format_version: 2\n")
    status, printed = step("export", tmp_path)
    assert (status, "Upgrade fairface_tf" in printed) == (2, True)


def test_training_goes_on_after_ctrl_z():
    code = """
import time, keras, numpy as np
from fairface_tf.data.feed import Feed

def suspend(step, logs):
    if step == 20:
        print(flush=True)
        time.sleep(0.5)

model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
feed = Feed((np.ones((40, 1)), np.ones(40)), lambda rng: np.arange(40), 1)
callbacks = [feed, keras.callbacks.LambdaCallback(on_train_batch_end=suspend)]
model.fit(feed.dataset(), epochs=2, callbacks=callbacks, shuffle=False, verbose=0)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGSTOP)
            time.sleep(2)
            process.send_signal(signal.SIGCONT)
            assert process.wait(60) == 0
        finally:
            process.kill()
