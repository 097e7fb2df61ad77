"""Runs the trainings of a comparison, one per core, and keeps each one's test predictions."""

import gc
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from fairface_tf.data.faces import Faces
from fairface_tf.data.splits import Split
from fairface_tf.fairness import Trial
from fairface_tf.models.weights import weights_key
from fairface_tf.recipes import Recipe, schema
from fairface_tf.runtime.process import follow_parent, set_up_process
from fairface_tf.runtime.progress import track
from fairface_tf.storage.cache import digest
from fairface_tf.storage.files import atomic
from fairface_tf.workflows.diversity_run import diversity_key, load_diversity
from fairface_tf.workflows.run_folder import RunFolder
from fairface_tf.workflows.sources import open_faces

if TYPE_CHECKING:
    from fairface_tf.training.diversity import DiversityClassifier

# What a worker has opened already.
_faces: dict[str, Faces] = {}
_diversity: dict[Path, "DiversityClassifier"] = {}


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
            weights_key(recipe.backbone),
            diversity_key(diversity),
            splits[0].train,
            splits[0].test,
        )
        file = out / "trials" / f"{key}.npz"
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
            identities=faces.clusters[rows],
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
    import tensorflow as tf

    # Processes would fight over an accelerator's memory, which this one may hold already.
    spread_out = any(task.recipe.hardware.strategy != "one_device" for task in waiting)
    if spread_out or len(tf.config.list_physical_devices()) > 1:
        for task in track(waiting, "Training variants", len(waiting)):
            _train(task)
        return
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    workers = min(cpu_count(), len(waiting))
    with ProcessPoolExecutor(workers, context, _start_worker, (os.getpid(),)) as pool:
        try:
            futures = [pool.submit(_train, task) for task in waiting]
            for future in track(as_completed(futures), "Training variants", len(waiting)):
                future.result()
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _start_worker(parent: int) -> None:
    follow_parent(parent)
    set_up_process()
    import cv2
    import tensorflow as tf
    from threadpoolctl import threadpool_limits

    # One thread each also makes a result independent of how many cores there are.
    threadpool_limits(1)
    cv2.setNumThreads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def _train(task: Task) -> None:
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.training.fitting import Job

    gc.collect()  # The last task's model is held by reference cycles.
    key = data_key(task.recipe.data)
    if key not in _faces:
        _faces[key] = open_faces(task.recipe)
    if task.diversity and task.diversity not in _diversity:
        _diversity[task.diversity] = load_diversity(RunFolder(task.diversity))
    diversity = _diversity[task.diversity] if task.diversity else None
    predictions = []
    for split in task.splits:
        classifier = train_classifier(task.recipe, _faces[key], split, diversity, Job(task.variant))
        predictions.append(classifier.probabilities(split.test).argmax(axis=1))
    with atomic(task.file) as scratch:
        np.savez(
            scratch,
            predictions=np.concatenate(predictions),
            head_weights=classifier.choices["head_weights"],
            method=classifier.choices["debias_method"],
            epochs=len(classifier.history["loss"]),
        )


def data_key(data: schema.Data) -> str:
    return data.model_dump_json()
