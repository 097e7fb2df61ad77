import argparse
import pickle
import subprocess
import sys

import numpy as np
import pytest

from fairface_tf.errors import InputError
from fairface_tf.storage import cache, rows
from fairface_tf.storage.cache import digest
from pipelines import cache as cache_step

METHOD = digest("method")
# Fills rows FIRST to LAST, each with its number. It can wait at one, or run out of room.
SCRIPT = """
import sys
import numpy as np
from fairface_tf.storage import rows
from fairface_tf.storage.cache import digest
first, last, wait_at, room = map(int, sys.argv[1:])
if room:
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
rows._SAVE_SECONDS = 0
def compute(missing, names):
    for number in missing + first:
        if number == wait_at:
            print("waiting", flush=True)
            input()
        yield {"a": np.full((1, 5, 3), number, np.int64)}
keys = [digest(number) for number in range(first, last)]
rows.cached_rows("numbers", digest("method"), keys, ["a"], compute)
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRFACE_TF_CACHE", str(tmp_path))
    return tmp_path


def filler(first, last, wait_at=-1, room=0):
    command = [sys.executable, "-c", SCRIPT, *map(str, (first, last, wait_at, room))]
    return subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1)


def expected(numbers):
    return np.array(numbers, np.int64)[:, None, None] * np.ones((5, 3), np.int64)


def fetch(numbers, names=("a",), stop_at=None):
    """The arrays, which are checked, and the numbers that had to be computed."""
    numbers, computed = np.array(numbers), []

    def compute(missing, lacking):
        for number in numbers[missing].tolist():
            if number == stop_at:
                raise KeyboardInterrupt
            computed.append(number)
            yield dict.fromkeys(lacking, expected([number]))

    keys = [digest(number) for number in numbers.tolist()]
    arrays = rows.cached_rows("numbers", METHOD, keys, names, compute)
    assert all(np.array_equal(arrays[name], expected(numbers)) for name in names)
    return arrays, computed


def test_only_missing_items_are_computed_and_each_once():
    assert fetch([3, 1, 3, 2])[1] == [3, 1, 2]
    assert fetch([2, 7, 1])[1] == [7]
    assert fetch([7, 3])[1] == []
    assert fetch([7, 8], ["a", "block/b"])[1] == [7, 8]
    assert fetch([8, 7], ["block/b", "a"])[1] == []


@pytest.mark.parametrize("numbers", [[1, 2, 3, 4], [4, 0, 4, 2]])
def test_rows_are_indexed_as_an_array_is(numbers):
    fetch(range(6))
    found, array = fetch(numbers)[0]["a"], expected(numbers)
    picks = [2, -1, [3, 0], np.array([[0, 1], [2, 2]]), np.zeros(0, int), array[:, 0, 0] > 2]
    for index in [*picks, *np.s_[1:3, ::-1, ...], np.s_[1:, 2], np.s_[[1, 2], :2], np.s_[..., 0]]:
        assert np.array_equal(found[index], array[index]), index
    assert (found.shape, found.dtype, len(found)) == (array.shape, array.dtype, 4)
    assert np.array_equal(list(found), array)
    assert np.array_equal(pickle.loads(pickle.dumps(found)), array)


def test_an_interrupted_pass_resumes():
    with pytest.raises(KeyboardInterrupt):
        fetch(range(10), stop_at=7)
    assert fetch(range(10))[1] == [7, 8, 9]


def test_a_killed_pass_resumes_and_is_not_cleared_while_it_runs():
    with filler(0, 10, wait_at=6) as process:
        assert process.stdout.readline().strip() == b"waiting"
        with pytest.raises(InputError, match="Another process is using the cache"):
            cache.clear()
        process.kill()
    assert fetch(range(10))[1] == [6, 7, 8, 9]
    cache.clear()
    assert fetch(range(2))[1] == [0, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_an_error_and_keeps_the_whole_rows():
    with filler(0, 10, room=4 * 120 + 50) as process:
        assert b"OSError" in process.communicate()[1]
    assert fetch(range(10))[1] == [4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("part", ["rows", "keys", "type"])
def test_a_file_that_was_cut_short_is_made_good(part, root):
    fetch(range(4))
    file = root / "numbers" / METHOD / f"a.ff{part}"
    file.write_bytes(file.read_bytes()[:-5])
    assert fetch([9])[1] == [9]
    assert 3 in fetch(range(4))[1]


def test_processes_with_overlapping_items_share_the_arrays():
    earlier = fetch([500])[0]["a"]
    processes = [filler(0, 300), filler(100, 400)]
    assert [process.communicate()[1] for process in processes] == [b"", b""]
    assert fetch(range(400))[1] == []
    assert np.array_equal(earlier, expected([500]))


def test_the_step_counts_and_clears_only_what_the_package_wrote(root, capsys):
    fetch(range(100))
    released = [
        *(f"crops/{METHOD}/{name}" for name in ("crops.npy", "faces.npz")),
        f"crops/.partial-12-{METHOD}/.partial-12-crops.npy",
        f"crops/.{METHOD}.lock",
        f"features/{METHOD}-bfloat16/block8_average2.npy",
    ]
    others = [
        *["notes.txt", "crops/me.jpg", "crops/mine/crops.npy", f"numbers/{METHOD}/notes.txt"],
        *[f"features/{digest(1)}/mine.npy", f"other/{METHOD}/crops.npy", f"other/.{METHOD}.lock"],
    ]
    for name in released + others:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(bytes(1000))
    assert cache_step.run(argparse.Namespace(clear=False)) == 0
    assert capsys.readouterr().out.split()[:9] == [
        *["crops", "4.0", "kB", "features", "1.0", "kB", "numbers", "15.2", "kB"]
    ]
    assert cache_step.run(argparse.Namespace(clear=True)) == 0
    left = [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]
    assert {name for name in left if "in-use" not in name} == set(others)
    assert not (root / "crops" / METHOD).exists()
    assert cache.sizes() == {}
