"""Runs the trainings of a comparison, one per core, and keeps each one's test predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.data.splits import Split
from fairface_tf.debiasing.methods import METHODS
from fairface_tf.errors import DivergedError, InputError
from fairface_tf.fairness import Trial
from fairface_tf.models.backbones import BACKBONES
from fairface_tf.models.backbones.key import weights_key
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.schema import DataSettings
from fairface_tf.runtime.devices import has_accelerator
from fairface_tf.runtime.pool import in_processes
from fairface_tf.runtime.process import release_memory, set_up_process
from fairface_tf.runtime.progress import track
from fairface_tf.storage.cache import digest
from fairface_tf.storage.files import atomic
from fairface_tf.workflows.diversity_run import diversity_key, load_diversity
from fairface_tf.workflows.run_folder import TRIALS, RunFolder
from fairface_tf.workflows.sources import open_faces

if TYPE_CHECKING:
    from fairface_tf.models.diversity import FrozenDiversity

# What a worker holds at its peak, as measured while fine-tuning FaceNet.
WORKER_BYTES = 3_000_000_000
# What a worker has opened already.
_faces: dict[str, Faces] = {}
_diversity: dict[Path, "FrozenDiversity"] = {}


@dataclass(frozen=True)
class Task:
    """One variant with one seed. `file` is named for everything that the result depends on."""

    variant: str
    recipe: Recipe
    splits: list[Split]
    diversity: Path | None
    file: Path

    @classmethod
    def of(
        cls,
        variant: str,
        recipe: Recipe,
        faces: Faces,
        splits: list[Split],
        diversity: RunFolder | None,
        out: Path,
    ) -> "Task":
        key = digest(
            recipe.model_dump(exclude={"compare", "report", "also"}),
            faces.key,
            faces.classes,
            faces.balanced_groups,
            weights_key(recipe.backbone.resolved()),
            diversity_key(diversity),
            splits[0].train,
            splits[0].test,
        )
        file = out / TRIALS / f"{key}.npz"
        return cls(variant, recipe, splits, diversity.path if diversity else None, file)

    def trial(self, faces: Faces, groups: pd.DataFrame) -> Trial:
        """The finished task's test predictions."""
        rows = np.concatenate([split.test for split in self.splits])
        classes = np.array(faces.classes)
        return Trial(
            self.variant,
            self.recipe.seed,
            rows,
            classes[faces.labels[rows]],
            classes[self._result()["predictions"]],
            n_train=len(self.splits[0].train),
            groups={name: values.to_numpy()[rows] for name, values in groups.items()},
            identities=faces.units[rows],
        )

    def facts(self) -> dict[str, Any]:
        """What the finished task trained, and for how long."""
        result = self._result()
        return {
            "variant": self.variant,
            "method": str(result["method"]),
            "head weights": int(result["head_weights"]),
            "epochs": int(result["epochs"]),
        }

    def _result(self) -> dict[str, np.ndarray]:
        with np.load(self.file) as result:
            return dict(result)


def run_tasks(tasks: Sequence[Task]) -> None:
    """Those without a result yet. Small models train faster side by side than on all cores each."""
    waiting = list({task.file: task for task in tasks if not task.file.is_file()}.values())
    if not waiting:
        return
    # Processes would fight over an accelerator's memory, which this one may hold already.
    spread_out = any(task.recipe.hardware.strategy != "one_device" for task in waiting)
    if spread_out or has_accelerator():
        for task in track(waiting, "Training variants", len(waiting)):
            _train(task)
        return
    start = partial(_start_worker, dict(BACKBONES), dict(METHODS))
    finished = in_processes(_train, waiting, WORKER_BYTES, start)
    for _ in track(finished, "Training variants", len(waiting)):
        pass


def _start_worker(backbones: dict[str, Any], methods: dict[str, Any]) -> None:
    """The registries come along, since the caller may have added to them."""
    BACKBONES.update(backbones)
    METHODS.update(methods)
    use_one_thread()


def use_one_thread() -> None:
    """For a worker. It also makes a result independent of how many cores there are."""
    set_up_process()
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def _train(task: Task) -> None:
    _train_and_keep(task)
    release_memory()  # The pool replaces a worker that seems to grow, and a new one starts slowly.


def _train_and_keep(task: Task) -> None:
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.workflows.arguments import attribute_training, job_for

    key = data_key(task.recipe.data)
    if key not in _faces:
        _faces[key] = open_faces(task.recipe)
    if task.diversity and task.diversity not in _diversity:
        _diversity[task.diversity] = load_diversity(RunFolder.open(task.diversity))
    diversity = _diversity[task.diversity] if task.diversity else None
    training, job = attribute_training(task.recipe, _faces[key]), job_for(task.recipe, task.variant)
    predictions = []
    for split in task.splits:
        try:
            trained = train_classifier(training, _faces[key], split, diversity, job)
        except DivergedError as error:
            advice = f"Lower train.learning_rate in the variant '{task.variant}'."
            raise InputError(f"{error} {advice}") from None
        predictions.append(trained.learner.probabilities(split.test).argmax(axis=1))
    with atomic(task.file) as scratch:
        np.savez(
            scratch,
            predictions=np.concatenate(predictions),
            head_weights=trained.head_weights,
            method=trained.debiasing[0].method,
            epochs=len(trained.history["loss"]),
        )


def data_key(data: DataSettings) -> str:
    return data.model_dump_json()
