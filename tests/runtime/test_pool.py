import os
import subprocess
import sys

import numpy as np
import pytest

from fairface_tf.data.store import open_store
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.runtime import pool

# No main guard, as in the examples of docs/python.md.
SCRIPT = """
import os, time
from fairface_tf.runtime import pool
pool.cpu_count = lambda: 2
for worker in pool.in_parallel(lambda _: os.getpid(), range(5000)):
    print(worker, flush=True)
    time.sleep(60)
"""


@pytest.fixture
def in_processes(monkeypatch):
    monkeypatch.setattr(pool, "_MANY", 1)
    monkeypatch.setattr(pool, "cpu_count", lambda: 2)


def test_processes_keep_the_order(in_processes):
    found = list(pool.in_parallel(lambda n: (n, os.getpid()), range(300)))
    assert [n for n, _ in found] == list(range(300))
    assert os.getpid() not in {worker for _, worker in found}


def test_processes_make_the_crops_that_threads_make(benchmark_data, tmp_path, monkeypatch, request):
    photos = [*sorted(benchmark_data("genki4k/files").glob("*.jpg"))[:20], b"not a picture"]
    arguments = photos, np.full((21, 4), np.nan), CropSettings()
    threads = open_store(*arguments)
    request.getfixturevalue("in_processes")
    monkeypatch.setenv("FAIRFACE_TF_CACHE", str(tmp_path))
    processes = open_store(*arguments)
    assert [bool(problem) for problem in processes.problems] == [False] * 20 + [True]
    for name, expected in vars(threads).items():
        assert np.array_equal(getattr(processes, name), expected), name


def test_workers_end_when_a_script_is_killed(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "mine.py"], stdout=subprocess.PIPE) as script:
        worker = int(script.stdout.readline())
        script.kill()
        # The pipe closes when the last process that holds it has ended.
        assert script.communicate(timeout=60)[0] == b""
    assert worker != script.pid
