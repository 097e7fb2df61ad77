"""Two real worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from tests import making
from tests.scaling.every_model import SGD

# Runs a step while noting each batch that it is fed and each file that it opens to write.
WORKER = """
import json, os, signal, sys
from fairface_tf.runtime.process import set_up_process
set_up_process()
from fairface_tf.data.feed import Feed
from pipelines.cli import main

notes, fatal_epoch, *arguments = sys.argv[1:]
notes, batch = open(notes, "a", buffering=1), Feed.batch

def noted(feed, step, part=0, parts=1):
    if not isinstance(feed.arrays[1], dict):
        if feed.epoch == int(fatal_epoch):
            os.kill(os.getpid(), signal.SIGKILL)
        found = batch(feed, step, part, parts)
        rows = feed.rows[step].reshape(parts, -1)[part]
        assert (found[1] == feed.arrays[1][rows]).all()
        print(json.dumps({"epoch": feed.epoch, "rows": rows.tolist()}), file=notes)
    return batch(feed, step, part, parts)

def watch(event, details):
    if event == "open" and str(details[0]).startswith(arguments[-1]) and details[2] & 3:
        print(json.dumps({"wrote": str(details[0])}), file=notes)

Feed.batch = noted
sys.addaudithook(watch)
sys.exit(main(arguments))
"""


def start_workers(recipe, folder, fatal_epochs):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    step = ["run", recipe, "hardware.strategy=multi_worker", "--out", folder / "run"]
    return [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, folder / f"{index}.jsonl", str(epoch), *step],
            env=os.environ
            | {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                )
            },
        )
        for index, epoch in enumerate(fatal_epochs)
    ]


def statuses(workers):
    try:
        return [worker.wait(300) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_job_resumes_after_a_kill_and_ends_as_on_one_device(table, backbone_file, tmp_path, step):
    settings = making.settings(table, backbone_file, twofold=True)
    settings["train"] = SGD | {"epochs": 3, "learning_rate": 0.002}
    settings["diversity"] |= {"train": SGD, "dropout": 0}
    recipe = making.recipe_file(tmp_path / "r.yaml", settings)

    chief, victim = statuses(start_workers(recipe, tmp_path, [-1, 1]))
    assert (chief != 0, victim) == (True, -9)
    assert list(tmp_path.glob("run/checkpoints/*/final/checkpoint.npz"))
    assert statuses(start_workers(recipe, tmp_path, [-1, -1])) == [0, 0]
    assert step("train_smile", recipe, "--out", tmp_path / "alone")[0] == 0

    together, alone = (
        pd.read_csv(tmp_path / name / "predictions.csv") for name in ("run", "alone")
    )
    assert together["row"].tolist() == alone["row"].tolist()
    assert np.abs(together["p_smiling"] - alone["p_smiling"]).max() < 1e-3
    histories = [
        json.loads((tmp_path / name / "training.json").read_text())["fits"]["final"]["history"]
        for name in ("run", "alone")
    ]
    assert histories[0]["val_loss"] == pytest.approx(histories[1]["val_loss"], abs=1e-4)
    assert (tmp_path / "run/export/saved_model.pb").is_file()

    notes = [pd.read_json(tmp_path / f"{index}.jsonl", lines=True) for index in range(2)]
    assert ["wrote" in each for each in notes] == [True, False]
    drawn = [each.query("epoch == 2")["rows"].sum() for each in notes]
    trained = json.loads((tmp_path / "run/training.json").read_text())["data"]["training_faces"]
    assert len(drawn[0]) == len(drawn[1])
    assert len({*drawn[0], *drawn[1]}) == sum(trained.values())
    # Only the faces that fill up the last batch can be seen by both.
    assert len({*drawn[0]} & {*drawn[1]}) <= 2 * len(drawn[0]) - sum(trained.values())
