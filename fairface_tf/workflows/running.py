"""Every step of a recipe."""

from collections.abc import Mapping
from pathlib import Path

from fairface_tf.recipes import Recipe
from fairface_tf.runtime.devices import is_chief
from fairface_tf.runtime.progress import log
from fairface_tf.serving.manifest import MANIFEST
from fairface_tf.workflows.claiming import check_folder
from fairface_tf.workflows.evaluation import evaluate_run, has_report, has_search
from fairface_tf.workflows.exporting import export_run
from fairface_tf.workflows.run_folder import EXPORT, METRICS, RunFolder
from fairface_tf.workflows.sources import anchored
from fairface_tf.workflows.training import train_run


def run_recipes(recipes: Mapping[Path, Recipe]) -> list[RunFolder]:
    """Each recipe in its folder. A worker that is not the chief gets no runs back."""
    for out, recipe in recipes.items():
        check_folder(out, anchored(recipe), "classifier")
    runs = []
    for out, recipe in recipes.items():
        run = train_run(recipe, out, _later_steps)
        if is_chief():
            _later_steps(run)
            runs.append(run)
    return runs


def _later_steps(run: RunFolder) -> None:
    # The model card carries the blind spots.
    outdated = (run.results / METRICS).is_file() and not has_search(run)
    if not has_report(run):
        log.info("Evaluating.")
        evaluate_run(run)
    if outdated or not (run.results / EXPORT / MANIFEST).is_file():
        log.info("Exporting.")
        export_run(run)
