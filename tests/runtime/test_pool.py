import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from fairface_tf.data.store import open_store
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.runtime import memory, pool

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
        if name != "sources":  # NaN equals NaN here.
            np.testing.assert_array_equal(getattr(processes, name), expected, name)


def test_workers_end_when_a_script_is_killed(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "mine.py"], stdout=subprocess.PIPE) as script:
        worker = int(script.stdout.readline())
        script.kill()
        # The pipe closes when the last process that holds it has ended.
        assert script.communicate(timeout=60)[0] == b""
    assert worker != script.pid


def test_long_jobs_come_back_as_they_finish_from_started_workers(in_processes, tmp_path):
    def work(name):
        while name == "slow" and not (tmp_path / "go").exists():
            time.sleep(0.01)
        return name, os.environ["STARTED"], os.environ["OMP_NUM_THREADS"]

    results = pool.in_processes(work, ["slow", "quick"], 1, lambda: os.environ.update(STARTED="y"))
    assert next(results) == ("quick", "y", "1")
    (tmp_path / "go").touch()
    assert list(results) == [("slow", "y", "1")]


def test_an_error_kills_the_other_workers(in_processes, tmp_path):
    def work(name):
        if name == "slow":
            (tmp_path / str(os.getpid())).touch()
            time.sleep(600)
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        raise KeyError(name)

    with pytest.raises(KeyError, match="bad"):
        list(pool.in_processes(work, ["slow", "bad", *["slow"] * 9], 1))
    assert not any(psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows kills no process for its memory")
def test_a_worker_that_the_system_kills_is_a_memory_error():
    with pytest.raises(MemoryError, match="when memory runs out"):
        list(pool.in_processes(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0], 1))


def test_a_worker_that_grows_is_replaced(monkeypatch):
    def work(size):
        sys.leaked = b"x" * size
        time.sleep(1.1 if size else 0)  # loky looks once a second
        return os.getpid(), os.environ["STARTED"]

    monkeypatch.setattr(pool, "cpu_count", lambda: 1)
    results = pool.in_processes(work, [0, 350_000_000, 0], 1, lambda: os.environ.update(STARTED=""))
    assert len(set(results)) == 2


@pytest.mark.parametrize(("free", "workers"), [(0, 1), (35, 3), (10**6, 60)])
def test_workers_fit_in_memory_and_in_windows(free, workers, monkeypatch):
    monkeypatch.setattr(pool, "cpu_count", lambda: 128)
    monkeypatch.setattr(pool, "available_memory", lambda: free)
    assert pool.worker_count(500, worker_bytes=10) == workers


@pytest.mark.parametrize("controller", ["", "memory"])
def test_the_limit_of_an_enclosing_cgroup_counts(controller, tmp_path, monkeypatch):
    limit, use, prefix = memory._FILES[controller]
    (tmp_path / "member").write_text(f"2:cpu:/\n1:{controller}:/job/step\n")
    for group, most in {"job": "9000", "job/step": "max"}.items():
        folder = tmp_path / controller / group
        folder.mkdir(parents=True)
        (folder / limit).write_text(most + "\n")
        (folder / use).write_text("7000\n")
        (folder / "memory.stat").write_text(f"anon 6500\n{prefix}inactive_file 500\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "member")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available_memory() == 2500
