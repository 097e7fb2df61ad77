"""The order of the rooms, as docs/architecture.md gives it, and the package's names."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "fairface_tf"
ROOMS = ["errors", "runtime", "storage", "tabular", "faces", "data", "models", "fairness"]
ROOMS += ["traits", "debiasing", "training", "reports", "serving", "recipes", "workflows"]
SOURCES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imported(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def room_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_every_module_is_in_a_room_that_is_documented_and_installed():
    assert {room_of(path) for path in SOURCES} == set(ROOMS)
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert re.findall(r"(?m)^\| `(\w+)` \|", page) == [*ROOMS[1:], "pipelines"]
    packages = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert packages <= set((ROOT / "setup.cfg").read_text().split())


@pytest.mark.parametrize("room", ROOMS)
def test_a_room_uses_only_those_above_it(room):
    allowed = {*ROOMS[: ROOMS.index(room) + 1], "__version__"}
    wrong = [
        (path.name, name)
        for path in SOURCES
        if room_of(path) == room
        for name in imported(path)
        if name.startswith("pipelines")
        or (name.startswith("fairface_tf.") and name.split(".")[1] not in allowed)
    ]
    assert wrong == []


def test_no_two_classes_share_a_name():
    classes = [n for path in SOURCES for n in nodes(path) if isinstance(n, ast.ClassDef)]
    assert [name for name, count in Counter(n.name for n in classes).items() if count > 1] == []
