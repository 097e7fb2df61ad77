"""A run's folder: whose settings it holds, which steps are finished, and who may write to it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from fairface_tf import __version__
from fairface_tf.errors import InputError
from fairface_tf.recipes import Recipe, load_recipe
from fairface_tf.recipes.loading import dotted, parse_yaml
from fairface_tf.runtime import devices
from fairface_tf.storage.files import read_versioned, remove, write_json, write_text
from fairface_tf.storage.folders import CONFIG, LOCK, locked

FORMAT_VERSION = 1
MODEL, PREDICTIONS = "model.keras", "predictions.csv"
METRICS, REPORT, EXPORT = "metrics.json", "report.html", "export"
REJECTED, DBVAE_MODEL = "rejected.csv", "dbvae.keras"
_TRAINING, _CHECKPOINTS = "training.json", "checkpoints"
_RESULTS = (
    _TRAINING,
    MODEL,
    DBVAE_MODEL,
    PREDICTIONS,
    METRICS,
    REPORT,
    "figures",
    "tables",
    EXPORT,
)
# Sections that a folder's contents do not depend on. A comparison's trials are each named for their
# own settings, so it can gain variants and seeds.
_ALWAYS_FREE = ("compare", "report", "also", "hardware")
_FREE = {
    "classifier": _ALWAYS_FREE,
    "comparison": _ALWAYS_FREE,
    "diversity": (*_ALWAYS_FREE, "head", "vae", "train", "debias"),
}
_BARE = (CONFIG, REJECTED, LOCK)
_LIBRARIES = ("tensorflow", "keras", "numpy", "opencv-python-headless", "pillow")


class RunFolder:
    """`kind` is `classifier`, `diversity` or `comparison`."""

    def __init__(self, path: Path) -> None:
        if not (path / CONFIG).is_file():
            raise InputError(f"{path} is not a run: it has no {CONFIG}.")
        config = parse_yaml((path / CONFIG).read_bytes(), str(path / CONFIG))
        if not isinstance(config, dict) or not isinstance(config.get("format_version"), int):
            raise InputError(f"{path} is not a run: its {CONFIG} is some other file.")
        if config["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a later release. Upgrade fairface_tf to open it.")
        self.path, self.kind, self.recipe = path, config["kind"], load_recipe(path / CONFIG)

    def training(self) -> dict[str, Any]:
        """What the finished training recorded."""
        if not (self.path / _TRAINING).is_file():
            raise InputError(
                f"{self.path} has not finished training. Repeat its command to resume."
            )
        return read_versioned(self.path / _TRAINING, FORMAT_VERSION)

    def metrics(self) -> dict[str, Any]:
        self.training()
        return read_versioned(self.path / METRICS, FORMAT_VERSION)

    def is_trained(self, key: str) -> bool:
        """Whether training finished on the images, labels and weights that `key` stands for."""
        kept = all((self.path / name).is_file() for name in (_TRAINING, MODEL))
        return kept and self.training()["key"] == key

    def checkpoints(self, key: str) -> Path:
        return self.path / _CHECKPOINTS / key

    @contextmanager
    def saving(self, key: str) -> Iterator[dict[str, Any]]:
        """Yield the record to fill while the model is written. The run counts as trained after.

        Results from earlier data go only now, when their replacement is ready.
        """
        for name in _RESULTS:
            remove(self.path / name)
        record = {"format_version": FORMAT_VERSION, "key": key}
        yield record
        write_json(self.path / _TRAINING, record)
        remove(self.path / _CHECKPOINTS)


@contextmanager
def claim(path: Path, recipe: Recipe, kind: str) -> Iterator[RunFolder]:
    """The locked folder for this recipe: new, or one that the same settings began.

    Of several workers the chief holds it. The others only read, and leave when the chief does.
    """
    devices.connect(recipe.hardware.strategy)
    with _begun(path, recipe, kind) if devices.is_chief() else nullcontext():
        devices.meet()
        yield RunFolder(path)
        devices.meet()


@contextmanager
def _begun(path: Path, recipe: Recipe, kind: str) -> Iterator[None]:
    settings = recipe.model_dump(mode="json")
    with locked(path):
        # A run that failed before it learned anything, say on a misspelt key, has nothing to lose.
        begun = RunFolder(path) if (path / CONFIG).is_file() else None
        if begun and any(each.is_file() and each.name not in _BARE for each in path.rglob("*")):
            _require_same(begun, settings, kind)
        elif taken := [name for name in _RESULTS if (path / name).exists()]:
            raise InputError(
                f"{path} already holds {taken[0]} and is not a run. Choose another --out."
            )
        if begun and kind == "classifier" and begun.recipe.report != recipe.report:
            remove(path / METRICS)  # so that the run is evaluated again
        if not begun or begun.recipe != recipe or begun.kind != kind:
            header = {"format_version": FORMAT_VERSION, "kind": kind, "versions": _versions()}
            text = yaml.safe_dump(header | settings, sort_keys=False, allow_unicode=True)
            write_text(path / CONFIG, text)
        yield


def _require_same(run: RunFolder, settings: Mapping[str, Any], kind: str) -> None:
    old = dict(dotted({"kind": run.kind, **run.recipe.model_dump(mode="json")}))
    new = dict(dotted({"kind": kind, **settings}))
    changed = [key for key in {**new, **old} if old.get(key) != new.get(key)]
    changed = [key for key in changed if key.split(".")[0] not in _FREE[kind]]
    if changed:
        before, now = (json.dumps(each.get(changed[0])) for each in (old, new))
        raise InputError(
            f"{run.path} holds a run with other settings ({changed[0]}: {before}, now {now}). "
            "Choose another --out."
        )


def _versions() -> dict[str, str]:
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    return {"fairface_tf": __version__} | {n: installed[n] for n in _LIBRARIES if n in installed}
