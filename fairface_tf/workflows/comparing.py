"""Variants x seeds on the same splits, and the verdict on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.errors import InputError
from fairface_tf.fairness import Comparison, Trial
from fairface_tf.recipes import Recipe, make_recipe, variants_of
from fairface_tf.recipes.variants import companion_settings
from fairface_tf.reports import paper_tables
from fairface_tf.reports.comparison_page import write_comparison
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.page import Section
from fairface_tf.runtime.progress import log
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.claiming import check_folder, claim, report_losses
from fairface_tf.workflows.diversity_run import (
    diversity_for,
    load_diversity,
    train_diversity_run,
)
from fairface_tf.workflows.naming import answers_of, subject
from fairface_tf.workflows.run_folder import REJECTED, RESULTS, RunFolder
from fairface_tf.workflows.sources import anchored, make_splits, open_faces, require_one_label
from fairface_tf.workflows.trials import Task, data_key, run_tasks

_GALLERY_FACES = 12


def compare(settings: Mapping[str, Any], out: Path) -> dict[Path, tuple[Comparison, list[str]]]:
    """The comparison in `out` and those that `compare.also` adds, each with its notes."""
    companions = companion_settings(settings, make_recipe(settings).compare.also, out)
    plans = {
        folder: (make_recipe(each), variants_of(each))
        for folder, each in {out: settings, **companions}.items()
    }
    # A missing source or a taken folder should not wait until the first comparison is over.
    for folder, (recipe, variants) in plans.items():
        check_folder(folder, anchored(recipe), "comparison")
        if any(each.hardware.strategy == "multi_worker" for each in [recipe, *variants.values()]):
            raise InputError(
                "compare runs on one machine; hardware.strategy cannot be multi_worker."
            )
    return {folder: _compare(*plan, folder) for folder, plan in plans.items()}


def _compare(
    recipe: Recipe, variants: dict[str, Recipe], out: Path
) -> tuple[Comparison, list[str]]:
    recipe, variants = anchored(recipe), {name: anchored(each) for name, each in variants.items()}
    for each in variants.values():
        each.backbone.resolved().weights_file()  # Missing weights show before the folder is made.
    with claim(out, recipe, "comparison") as run:
        run.output.check(RESULTS[run.kind])
        distinct = {data_key(each.data): each for each in variants.values()}
        opened = {key: open_faces(each) for key, each in distinct.items()}
        faces_of = {name: opened[data_key(each.data)] for name, each in variants.items()}
        faces = next(iter(faces_of.values()))
        require_one_label(faces, "compare")
        report_losses(faces, run)
        make_splits(recipe, faces)  # A class that is too small shows before any training.
        diversity = diversity_for(recipe, out)
        tasks = []
        for seed in range(recipe.seed, recipe.seed + recipe.compare.seeds):
            for name, variant in variants.items():
                seeded, own = variant.model_copy(update={"seed": seed}), faces_of[name]
                splits = make_splits(seeded if variant.compare.resplit else variant, own)
                splits = [split for split in splits if len(split.test)]
                tasks.append(Task.of(name, seeded, own, splits, diversity, out))
        estimates = _prepare_features(variants, faces_of, diversity)
        log.info("%d variants x %d seeds.", len(variants), recipe.compare.seeds)
        run_tasks(tasks)

        groups = faces.groups.join(estimates)
        trials = [task.trial(faces, groups) for task in tasks]
        comparison = Comparison(
            trials,
            baseline=tasks[0].variant,
            metric=recipe.compare.metric,
            estimated=list(estimates),
        )
        sections = _paper_sections(recipe, comparison, faces, groups, diversity, out)
        sections.append(_training_section(tasks))
        if recipe.report.galleries:
            sections.append(_galleries(trials[: len(variants)], faces))
        notes = _notes(variants, faces, tasks[0])
        title = f"Models of {subject(recipe, answers_of(faces))} compared"
        with run.saving() as new:
            write_table(new.results / REJECTED, faces.rejected)
            write_comparison(comparison, new.results, title=title, notes=notes, sections=sections)
        return comparison, notes


def _prepare_features(
    variants: dict[str, Recipe], faces_of: dict[str, Faces], diversity_run: RunFolder | None
) -> pd.DataFrame:
    """Fills the cache for all frozen variants in few passes, and gives the estimated groups."""
    from fairface_tf.training.learner import cache_features
    from fairface_tf.workflows.arguments import attribute_training

    diversity = load_diversity(diversity_run) if diversity_run else None
    alike: dict[tuple, list[str]] = {}
    for name, variant in variants.items():
        if variant.backbone.frozen:
            alike.setdefault((variant.backbone, data_key(variant.data)), []).append(name)
    for names in alike.values():
        faces = faces_of[names[0]]
        cache_features([attribute_training(variants[n], faces) for n in names], faces, diversity)
    store = next(iter(faces_of.values())).store
    return diversity.estimated_groups(store) if diversity else pd.DataFrame()


def _training_section(tasks: list[Task]) -> Section:
    table = pd.DataFrame(task.facts() for task in tasks)
    table = table.groupby(["variant", "method", "head weights"], sort=False, as_index=False).agg(
        seeds=("epochs", "size"), epochs=("epochs", "mean")
    )
    return Section("Training", tables={"Head sizes and mean epochs trained": table})


def _notes(variants: dict[str, Recipe], faces: Faces, task: Task) -> list[str]:
    notes = [faces.credit] if faces.credit else []
    budget = task.recipe.train.epochs
    for name, variant in variants.items():
        if variant.train.epochs != budget:
            notes.append(
                f"Unequal training: {name} has {variant.train.epochs} epochs, not {budget}."
            )
    if left_out := len(task.splits[0].left_out):
        notes.append(f"{left_out} held-out faces repeat one from another split and are left out.")
    return notes


def _paper_sections(
    recipe: Recipe,
    comparison: Comparison,
    faces: Faces,
    groups: pd.DataFrame,
    diversity: RunFolder | None,
    out: Path,
) -> list[Section]:
    if recipe.compare.paper == "expression":
        sizes = faces.rows["label"].iloc[faces.usable].value_counts()
        return [paper_tables.expression_section(comparison, sizes)]
    if recipe.compare.paper != "smile" or not diversity:
        return []
    sections = [
        paper_tables.smile_section(comparison, groups.iloc[faces.usable], faces.units[faces.usable])
    ]
    if not recipe.diversity.run:
        masked = make_recipe(recipe.model_dump(), {"diversity.region": "eyes_and_nose"})
        runs = {
            "whole face": diversity,
            "eyes and nose": train_diversity_run(masked, out / "eyes_and_nose"),
        }
        sections.append(
            paper_tables.gender_section({k: run.metrics()["gender"] for k, run in runs.items()})
        )
    return sections


def _galleries(trials: list[Trial], faces: Faces) -> Section:
    baseline, *others = trials
    was_right, figures = baseline.predictions == baseline.labels, {}
    for trial in others:
        right = trial.predictions == trial.labels
        for verb, changed in {"fixed": right & ~was_right, "broke": ~right & was_right}.items():
            if len(shown := np.flatnonzero(changed)[:_GALLERY_FACES]):
                caption = f"{trial.variant} {verb} {changed.sum()} faces"
                crops = faces.store.crops[trial.rows[shown]]
                figures[caption] = face_gallery(crops, list(trial.labels[shown]))
    text = f"Against {baseline.variant}, with the first seed. Captions are the true labels."
    return Section("Faces", text, figures=figures)
