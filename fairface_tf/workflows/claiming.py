"""Takes a folder for a recipe's training, unless other settings have work there to lose."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from fairface_tf import __version__
from fairface_tf.data.faces import Faces
from fairface_tf.errors import DivergedError, InputError
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.loading import dotted
from fairface_tf.runtime import devices
from fairface_tf.runtime.progress import log
from fairface_tf.storage.cache import digest
from fairface_tf.storage.files import write_text
from fairface_tf.storage.ledger import RUN
from fairface_tf.storage.outputs import Output, written_in
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.records import FORMAT_VERSION
from fairface_tf.workflows.run_folder import (
    CHECKPOINTS,
    CONFIG,
    DIVERGED,
    REJECTED,
    RESULTS,
    TRIALS,
    RunFolder,
)
from fairface_tf.workflows.sources import log_notes

# Sections that a folder's contents do not depend on. A comparison's trials are each named for their
# own settings, so it can gain variants and seeds.
_ALWAYS_FREE = ("compare", "report", "traits", "also", "hardware")
_FREE = {
    "classifier": _ALWAYS_FREE,
    "comparison": _ALWAYS_FREE,
    "diversity": (*_ALWAYS_FREE, "head", "vae", "train", "debias"),
}
_LIBRARIES = ("tensorflow", "keras", "numpy", "opencv-python-headless", "pillow")


@contextmanager
def claim(path: Path, recipe: Recipe, kind: str) -> Iterator[RunFolder]:
    """The locked folder for this recipe: new, or one that the same settings began.

    Of several workers the chief holds it. The others only read, and leave when the chief does.
    """
    devices.connect(recipe.hardware.strategy)
    with _begun(path, recipe, kind) if devices.is_chief() else nullcontext():
        devices.meet()
        yield RunFolder.open(path)
        devices.meet()


def check_folder(path: Path, recipe: Recipe, kind: str) -> RunFolder | None:
    """Raises InputError if `claim` would. Gives the run that is there already, if any."""
    begun = (
        RunFolder.open(path) if CONFIG in written_in(path) and (path / CONFIG).exists() else None
    )
    if begun and _has_work(begun):
        _require_same(begun, recipe, kind)
    if not (begun and begun.finished):
        unfinished = TRIALS if kind == "comparison" else CHECKPOINTS
        Output(path, RUN).check([*RESULTS[kind], unfinished, *([] if begun else [CONFIG])])
    return begun


@contextmanager
def checkpointing(run: RunFolder, key: str) -> Iterator[Path]:
    """Yields the folder for a training's checkpoints, and says what to do if it diverges."""
    folder = run.path / CHECKPOINTS / digest(key, _binding(run.recipe, run.kind))
    try:
        yield folder
    except DivergedError as error:
        if devices.is_chief() and not run.finished:
            write_text(folder / DIVERGED, "")
        rate = f"{'diversity.' if run.kind == 'diversity' else ''}train.learning_rate"
        then = "choose another --out" if run.finished else "repeat the command"
        raise InputError(f"{error} Lower {rate}, and {then}.") from None


def report_losses(faces: Faces, run: RunFolder) -> None:
    """Says at once what was lost, and from which groups: lopsided losses are a bias too."""
    if not devices.is_chief():
        return
    log_notes(faces)
    losses = faces.losses
    for what in ("rejected", "no face found"):
        # A diversity set's label is also its first group column.
        lost = losses[losses[what] > 0].drop_duplicates(["value", "listed", what], keep="last")
        parts = [
            f"{row['column']} {row['value']}: {row[what]} of {row['listed']}"
            for _, row in lost.iterrows()
        ]
        if parts:
            log.info("%s - %s", what.capitalize(), "; ".join(parts))
    if len(faces.rejected):
        first = faces.rejected.iloc[0]
        log.info("The first is %r (%s). They go in %s.", *first, run.path / REJECTED)
    # A finished run's list is part of its results, and is replaced with them.
    if not run.finished:
        with run.output.replacing([REJECTED]) as staging:
            write_table(staging / REJECTED, faces.rejected)


@contextmanager
def _begun(path: Path, recipe: Recipe, kind: str) -> Iterator[None]:
    output = Output(path, RUN)
    check_folder(path, recipe, kind)  # A refused folder does not even get a lock.
    with output.locked():
        begun = check_folder(path, recipe, kind)
        if not begun or (begun.recipe, begun.kind) != (recipe, kind):
            if begun and _binding(begun.recipe, begun.kind) != _binding(recipe, kind):
                begun.drop_checkpoints()
            header = {"format_version": FORMAT_VERSION, "kind": kind, "versions": _versions()}
            settings = header | recipe.model_dump(mode="json")
            text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
            with output.replacing([CONFIG]) as staging:
                write_text(staging / CONFIG, text)
        yield


def _has_work(run: RunFolder) -> bool:
    """A training that failed before it learned anything, or that diverged, has nothing to lose."""
    names = [file.name for file in run.checkpoint_files()]
    return run.finished or (bool(names) and DIVERGED not in names)


def _binding(recipe: Recipe, kind: str) -> dict[str, Any]:
    """The settings that a run's contents depend on, by dotted key."""
    free = set(_FREE[kind]) - ({"traits"} if kind == "classifier" and recipe.may_repair else set())
    settings = recipe.model_dump(mode="json", exclude=free)
    return dict(dotted({"kind": kind, **settings}))


def _require_same(run: RunFolder, recipe: Recipe, kind: str) -> None:
    old, new = _binding(run.recipe, run.kind), _binding(recipe, kind)
    if changed := [key for key in {**new, **old} if old.get(key) != new.get(key)]:
        before, now = (json.dumps(each.get(changed[0])) for each in (old, new))
        raise InputError(
            f"{run.path} holds a run with other settings ({changed[0]}: {before}, now {now}). "
            "Choose another --out."
        )


def _versions() -> dict[str, str]:
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    return {"fairface_tf": __version__} | {n: installed[n] for n in _LIBRARIES if n in installed}
