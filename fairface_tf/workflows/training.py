"""Trains a recipe's attribute model into a run folder."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.data.label import Label
from fairface_tf.data.splits import Split
from fairface_tf.debiasing.methods import NONE, TRAITS
from fairface_tf.models.backbones.key import weights_key
from fairface_tf.recipes import Recipe
from fairface_tf.runtime.devices import is_chief
from fairface_tf.runtime.progress import log
from fairface_tf.storage.cache import digest
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.claiming import checkpointing, claim, report_losses
from fairface_tf.workflows.diversity_run import diversity_for, diversity_key, load_diversity
from fairface_tf.workflows.naming import answers_of
from fairface_tf.workflows.records import (
    FINAL,
    ClassifierRecord,
    FitRecord,
    LabelChoices,
    LabelFit,
    TrainingChoices,
    run_record,
)
from fairface_tf.workflows.run_folder import MODEL, PREDICTIONS, REJECTED, RESULTS, RunFolder
from fairface_tf.workflows.run_notes import balancing_note
from fairface_tf.workflows.run_predictions import joined_folds, prediction_rows, unrepaired_columns
from fairface_tf.workflows.sources import anchored, checked_traits, make_splits, open_faces

if TYPE_CHECKING:
    from fairface_tf.training.attribute import TrainedClassifier

LaterSteps = Callable[[RunFolder], None]


def train_run(recipe: Recipe, out: Path, later_steps: LaterSteps | None = None) -> RunFolder:
    """Does nothing if `out` holds this recipe trained on these images, labels and weights.

    Where a new model replaces an old one, `later_steps` run on it first, so that the old report
    and export stay until there are new ones.
    """
    recipe = anchored(recipe)
    weights = weights_key(recipe.backbone.resolved())
    with claim(out, recipe, "classifier") as run:
        faces = open_faces(recipe)
        report_losses(faces, run)
        splits = make_splits(recipe, faces)
        checked_traits(recipe, faces)
        diversity = diversity_for(recipe, out)
        key = digest(faces.key, weights, diversity_key(diversity))
        if run.is_trained(key):
            log.info("The %s model in %s is already trained.", recipe.task, out)
        else:
            run.output.check(RESULTS[run.kind])
            _train(run, key, faces, splits, diversity, later_steps if run.finished else None)
        return run


def _train(
    run: RunFolder,
    key: str,
    faces: Faces,
    splits: list[Split],
    diversity_run: RunFolder | None,
    later_steps: LaterSteps | None,
) -> None:
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.workflows.arguments import attribute_training, job_for
    from fairface_tf.workflows.latent_space import save_latent_space

    recipe, training = run.recipe, attribute_training(run.recipe, faces)
    if training.method != NONE and len(faces.groups.columns):
        log.info("%s", balancing_note(list(faces.groups), list(training.groups)))
    diversity = load_diversity(diversity_run) if diversity_run else None
    tables, fits = [], {}
    with checkpointing(run, key) as folder:
        job = job_for(recipe, recipe.task.title(), folder)
        for number, split in enumerate(splits, 1):
            name = FINAL if number == len(splits) else f"fold {number}"
            log.info("Training the %s model (%s) on %d faces.", recipe.task, name, len(split.train))
            trained = train_classifier(training, faces, split, diversity, job.part(name))
            fits[name] = _fit_record(recipe, trained, faces, split.validation)
            repaired = [n for n, each in enumerate(trained.debiasing) if each.method == TRAITS]
            if not len(split.test):
                continue
            table = prediction_rows(faces, split.test, trained.learner.probabilities(split.test))
            if repaired:
                log.info("Training it without the repair, to compare.")
                plain, part = replace(training, method=NONE, traits=None), f"{name}, plain"
                before = train_classifier(plain, faces, split, diversity, job.part(part)).learner
                outputs = before.probabilities(split.test)
                table = table.assign(**unrepaired_columns(faces, repaired, outputs))
            tables.append(table.assign(fold=number) if len(splits) > 1 else table)
    if not is_chief():
        return

    predictions, learner = joined_folds(faces, tables, repaired), trained.learner
    record = ClassifierRecord(
        **dict(run_record(key, faces, split)),
        fits=fits,
        labels=answers_of(faces),
        diversity_key=diversity_key(diversity_run),
        balanced_groups=None if training.method == NONE else list(training.groups),
        units=faces.units[predictions["row"]].tolist(),
    )
    with run.saving() as new:
        learner.model.save(new.results / MODEL)
        if learner.dbvae:
            record.latent_space = save_latent_space(learner.dbvae, faces, split, new.results)
        write_table(new.results / PREDICTIONS, predictions)
        write_table(new.results / REJECTED, faces.rejected)
        new.write_record(record)
        if later_steps:
            later_steps(new)


def _fit_record(
    recipe: Recipe, trained: "TrainedClassifier", faces: Faces, validation: np.ndarray
) -> FitRecord:
    outputs = trained.learner.probabilities(validation) if len(validation) else None
    fits = {}
    for number, label in enumerate(faces.each_label):
        choices = LabelChoices(
            debias_method=trained.debiasing[number].method,
            prior_correction=recipe.head.prior_correction or None,
            rare_class_bonus=trained.rare_class_bonuses[number],
        )
        scores = _scores(label, validation, outputs) if len(label.known(validation)) else {}
        fits[label.name] = LabelFit(
            choices=choices, debiasing=trained.debiasing[number], validation=scores
        )
    first = fits[faces.label_name]
    shared = TrainingChoices(
        **dict(first.choices), **asdict(trained.learner.layer), head_weights=trained.head_weights
    )
    return FitRecord(
        history=trained.history,
        choices=shared,
        debiasing=first.debiasing,
        validation=first.validation,
        labels=fits if faces.several else {},
    )


def _scores(label: Label, rows: np.ndarray, outputs: Any) -> dict[str, float]:
    codes = label.codes[rows]
    right = pd.Series(label.part_of(outputs).argmax(axis=1) == codes)[codes >= 0]
    balanced = right.groupby(codes[codes >= 0]).mean().mean()
    which = f" ({label.name})" if label.output else ""
    log.info("On validation faces%s: accuracy %.3f, balanced %.3f.", which, right.mean(), balanced)
    return {"accuracy": right.mean(), "balanced_accuracy": balanced}
