"""The owner of output folders, on its own. tests/steps/test_ownership.py has it in each step."""

import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest

from fairface_tf.errors import InputError
from fairface_tf.storage.ledger import HIDDEN, LEDGER
from fairface_tf.storage.outputs import Output, settle, written_in
from tests.making import contents

NAMES = ["a.txt", "gone.txt", "sub"]
OLD = {"a.txt": b"old a", "gone.txt": b"old", "sub/b.txt": b"old b", "sub/deep/gone.txt": b"old"}
NEW = {"a.txt": b"new a", "sub/b.txt": b"new b", "sub/c.txt": b"new c"}
NOTES = {"notes.txt": b"mine", "sub/notes.txt": b"mine too"}

# Replaces OLD by NEW in copies of a folder, each in a child that is stopped one operation later.
STOPPED_EVERYWHERE = """
import errno, itertools, os, shutil, signal, sys
from pathlib import Path
from fairface_tf.storage.outputs import Output

folder, how = Path(sys.argv[1]), sys.argv[2]
for stage in itertools.count():
    copy = shutil.copytree(folder, folder.with_name(f"stage {{stage}}"))
    if not os.fork():
        seen = itertools.count()
        def stop(event, details):
            if event.startswith(("open", "os.", "shutil.")) and (now := next(seen)) >= stage:
                if how == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                if event in ("os.mkdir", "os.rename") or (event == "open" and details[2] & 3):
                    raise OSError(errno.ENOSPC, "No space left on device")
        sys.addaudithook(stop)
        try:
            with Output(copy, "store").replacing({NAMES}) as staging:
                for name, text in {NEW}.items():
                    (staging / name).parent.mkdir(exist_ok=True)
                    (staging / name).write_bytes(text)
        except OSError:
            os._exit(2)
        os._exit(0)
    if not os.wait()[1]:
        break
"""


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def replace(folder, files, kind="store"):
    with Output(folder, kind).replacing(NAMES) as staging:
        put(staging, files)


@pytest.fixture
def folder(tmp_path):
    replace(tmp_path / "out", OLD)
    put(tmp_path / "out", NOTES)
    return tmp_path / "out"


def test_only_its_own_files_are_replaced(folder):
    replace(folder, NEW)
    assert contents(folder) == NEW | NOTES
    assert written_in(folder).keys() == NEW.keys()
    assert not (folder / "sub/deep").exists()


def test_a_copied_folder_is_still_its_own(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    replace(copy, NEW)
    assert contents(copy) == NEW | NOTES


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a.txt": b"old A"}, "a.txt was edited"),
        ({"sub/deep/gone.txt": b"edited"}, "gone.txt was edited"),
        ({"sub/c.txt": b"mine"}, "c.txt exists and was not written by this step"),
    ],
)
def test_nothing_changes_if_anything_would_be_lost(folder, change, message):
    put(folder, change)
    with pytest.raises(InputError, match=message):
        replace(folder, NEW)
    assert contents(folder) == OLD | NOTES | change


def test_another_steps_files_are_not_its_own(folder):
    with pytest.raises(InputError, match=r"is a store, and this would replace its a\.txt"):
        replace(folder, NEW, kind="report")


def test_a_refused_folder_is_left_exactly_as_it_was(tmp_path):
    put(tmp_path, {"a.txt": b"mine"})
    with pytest.raises(InputError):
        replace(tmp_path, NEW)
    assert os.listdir(tmp_path) == ["a.txt"]  # noqa: PTH208


def test_a_ledger_cannot_name_files_outside_its_folder(folder, tmp_path):
    (tmp_path / "precious.txt").write_text("mine")
    ledger = json.loads((folder / HIDDEN / LEDGER).read_text())
    ledger["files"]["sub/../../precious.txt"] = {"kind": "store", "sha256": None}
    (folder / HIDDEN / LEDGER).write_text(json.dumps(ledger))
    replace(folder, NEW)
    assert (tmp_path / "precious.txt").read_text() == "mine"


@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_stopped_at_any_operation_it_leaves_the_old_result_or_the_new(folder, how):
    code = STOPPED_EVERYWHERE.format(NAMES=NAMES, NEW=NEW)
    subprocess.run([sys.executable, "-c", code, folder, how], check=True)
    outcomes = []
    for stage in itertools.count():
        if not (copy := folder.with_name(f"stage {stage}")).exists():
            break
        settle(copy)
        assert contents(copy) in (OLD | NOTES, NEW | NOTES), stage
        outcomes.append(contents(copy) == NEW | NOTES)
        replace(copy, OLD)
        assert contents(copy) == OLD | NOTES
        assert [path.name for path in (copy / HIDDEN).iterdir() if path.is_dir()] == []
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(False), outcomes.count(True)) > 5
