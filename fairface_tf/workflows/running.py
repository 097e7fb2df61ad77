"""Every step of a recipe."""

from pathlib import Path
from typing import Any

from fairface_tf.recipes import Recipe
from fairface_tf.runtime.devices import is_chief
from fairface_tf.runtime.progress import log
from fairface_tf.workflows.evaluation import evaluate_run, run_notes
from fairface_tf.workflows.exporting import export_run
from fairface_tf.workflows.run_folder import EXPORT, METRICS, REPORT
from fairface_tf.workflows.training import train_run


def run_recipe(recipe: Recipe, out: Path) -> tuple[dict[str, Any], list[str]] | None:
    """The run's metrics and notes; None on a worker that is not the chief.

    New training removes the later steps' files, so they follow.
    """
    run = train_run(recipe, out)
    if not is_chief():
        return None
    if not ((out / REPORT).is_file() and (out / METRICS).is_file()):
        log.info("Evaluating.")
        evaluate_run(out)
    if not (out / EXPORT).is_dir():
        log.info("Exporting.")
        export_run(out)
    return run.metrics(), run_notes(out)
