"""Trains a recipe's smile or expression model into a run folder."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.data.splits import Split
from fairface_tf.models.weights import weights_key
from fairface_tf.recipes import Recipe
from fairface_tf.runtime.devices import is_chief
from fairface_tf.runtime.progress import log
from fairface_tf.storage.cache import digest
from fairface_tf.storage.files import atomic
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.diversity_run import diversity_for, diversity_key, load_diversity
from fairface_tf.workflows.run_folder import MODEL, PREDICTIONS, RunFolder, claim
from fairface_tf.workflows.sources import (
    anchored,
    data_record,
    make_splits,
    open_faces,
    report_losses,
)

if TYPE_CHECKING:
    from fairface_tf.training.classifier import Classifier


def train_run(recipe: Recipe, out: Path) -> RunFolder:
    """Does nothing if `out` holds this recipe trained on these images, labels and weights."""
    recipe = anchored(recipe)
    weights = weights_key(recipe.backbone)
    with claim(out, recipe, "classifier") as run:
        faces = open_faces(recipe)
        report_losses(faces, out)
        splits = make_splits(recipe, faces)
        diversity = diversity_for(recipe, out)
        key = digest(faces.key, weights, diversity_key(diversity))
        if run.is_trained(key):
            log.info("The %s model in %s is already trained.", recipe.task, out)
        else:
            _train(run, key, faces, splits, diversity)
        return run


def _train(
    run: RunFolder, key: str, faces: Faces, splits: list[Split], diversity_run: RunFolder | None
) -> None:
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.training.fitting import Job
    from fairface_tf.workflows.latent_space import save_latent_space

    recipe, job = run.recipe, Job(run.recipe.task.title(), run.checkpoints(key))
    diversity = load_diversity(diversity_run) if diversity_run else None
    tables, fits = [], {}
    for number, split in enumerate(splits, 1):
        name = "final" if number == len(splits) else f"fold {number}"
        log.info("Training the %s model (%s) on %d faces.", recipe.task, name, len(split.train))
        classifier = train_classifier(recipe, faces, split, diversity, job.part(name))
        fits[name] = {
            "history": classifier.history,
            "choices": classifier.choices,
            "debiasing": classifier.debiasing,
            "validation": _validation_scores(classifier, faces, split.validation),
        }
        if len(split.test) and is_chief():
            table = _predictions(faces, split.test, classifier.probabilities(split.test))
            tables.append(table.assign(fold=number) if recipe.split.folds else table)

    if not is_chief():
        return
    with run.saving(key) as record:
        with atomic(run.path / MODEL) as scratch:
            classifier.as_model().save(scratch)
        if classifier.dbvae:
            record["latent_space"] = save_latent_space(classifier.dbvae, faces, split, run.path)
        write_table(run.path / PREDICTIONS, pd.concat(tables).sort_values("row"))
        record |= data_record(faces, split)
        record |= {"fits": fits, "diversity_key": diversity_key(diversity_run)}


def _validation_scores(
    classifier: "Classifier", faces: Faces, rows: np.ndarray
) -> dict[str, float]:
    if not len(rows):
        return {}
    labels = faces.labels[rows]
    right = pd.Series(classifier.probabilities(rows).argmax(axis=1) == labels)
    scores = {"accuracy": right.mean(), "balanced_accuracy": right.groupby(labels).mean().mean()}
    log.info("On validation faces: accuracy %.3f, balanced accuracy %.3f.", *scores.values())
    return scores


def _predictions(faces: Faces, rows: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    table = faces.rows.loc[rows, ["file", "label"]]
    table["prediction"] = np.array(faces.classes)[probabilities.argmax(axis=1)]
    table[[f"p_{name}" for name in faces.classes]] = probabilities
    return table.join([faces.groups, faces.rows[["identity"]]]).assign(row=rows)
