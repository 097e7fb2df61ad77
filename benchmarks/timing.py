"""Times a child process and watches its memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_CALL = """
import importlib, json, sys
module, name, arguments = sys.argv[1:]
found = getattr(importlib.import_module(module), name)(*json.loads(arguments))
print(json.dumps(found))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak over the process and its children, apart from mapped files
    resident: float  # likewise, with them
    output: str

    def __getitem__(self, key: str) -> Any:
        """A part of what a `call` returned."""
        return json.loads(self.output.splitlines()[-1])[key]


def measure(*arguments: object, cache: Path | None = None, status: int = 0) -> Timing:
    """Runs Python with these arguments, which must end with `status`."""
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | ({"FAIRFACE_TF_CACHE": str(cache)} if cache else {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak, resident = time.perf_counter(), 0, 0
        process = psutil.Popen(command, stdout=output, stderr=errors, env=env)
        while process.poll() is None:
            with suppress(psutil.Error):
                used = [each.memory_info() for each in [process, *process.children(recursive=True)]]
                peak = max(peak, sum(each.rss - getattr(each, "shared", 0) for each in used))
                resident = max(resident, sum(each.rss for each in used))
            time.sleep(min(0.2, (time.perf_counter() - start) / 50))
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode != status:
            print(errors.read(), file=sys.stderr)
            raise subprocess.CalledProcessError(process.returncode, command)
        return Timing(seconds, peak / 1e6, resident / 1e6, output.read())


def call(function: Callable[..., Any], *arguments: Any, cache: Path | None = None) -> Timing:
    """Calls a function in a process of its own. It takes and returns what JSON can hold."""
    name = function.__module__, function.__name__
    return measure("-c", _CALL, *name, json.dumps(arguments, default=str), cache=cache)
