"""A trained run's errors by given and by estimated group."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.reports.debiasing_section import debiasing_section
from fairface_tf.reports.fairness_page import write_report
from fairface_tf.reports.page import Section
from fairface_tf.storage.folders import locked, refuse_run
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import column_key, read_table
from fairface_tf.workflows.diversity_run import diversity_key, find_diversity, load_diversity
from fairface_tf.workflows.latent_space import latent_section
from fairface_tf.workflows.run_folder import PREDICTIONS, RunFolder
from fairface_tf.workflows.sources import open_faces


def evaluate_run(
    folder: Path, out: Path | None = None, afr_weights: Sequence[float] = (1.0, 1.0)
) -> FairnessReport:
    """Writes metrics.json and report.html into `out`, by default the run itself."""
    run = RunFolder(folder)
    if run.kind != "classifier":
        raise InputError(f"{folder} is a {run.kind} run. It wrote its report when it was trained.")
    if out and out.resolve() != folder.resolve():
        refuse_run(out)
    with locked(out or folder):
        record = run.training()
        data, classes = record["data"], record["classes"]
        table = read_table(folder / PREDICTIONS, ["label", "prediction", "row"])
        groups = {name: table[column_key(name)].to_numpy() for name in data["groups"]}
        sections = [_data_section(record)]
        if "candidates" in (choice := _debiasing(record)):
            sections.insert(0, debiasing_section(choice))

        # Estimates are never stored, so they are made again from the faces.
        estimated = {}
        if diversity := find_diversity(run.recipe, folder):
            if diversity_key(diversity) != record["diversity_key"]:
                raise InputError(f"{diversity.path} has changed. Repeat the run's command.")
            estimates = load_diversity(diversity).estimated_groups(_same_faces(run))
            estimated = dict(estimates.iloc[table["row"].astype(int)].items())
        if "latent_space" in record:
            galleries = run.recipe.report.galleries
            sections.append(latent_section(folder, record, _same_faces(run), galleries))

        report = FairnessReport(
            table["label"],
            table["prediction"],
            scores=np.stack(
                [to_numbers(table[column_key(f"p_{name}")]) for name in classes], axis=1
            ),
            groups=groups | estimated,
            classes=classes,
            identities=table["identity"],
            estimated=list(estimated),
            afr_weights=afr_weights,
        )
        fits = record["fits"]
        write_report(
            report,
            out or folder,
            title=f"{run.recipe.task.title()} model: errors by group",
            notes=run_notes(folder),
            histories={"Training": fits["final"]["history"]},
            class_sizes=data["training_faces"],
            sections=sections,
            details={
                "data": data,
                "choices": {name: fit["choices"] for name, fit in fits.items()},
                "debiasing": choice,
            },
        )
        return report


def run_notes(folder: Path) -> list[str]:
    """What a reader must know to take the figures rightly."""
    run = RunFolder(folder)
    data = run.training()["data"]
    notes = [data["credit"]] if data["credit"] else []
    if run.kind == "classifier" and (reason := _debiasing(run.training()).get("reason")):
        notes.append(f"debias.method=auto: {reason}")
    if folds := run.recipe.split.folds:
        notes.append(
            f"Each face was scored by the one of {folds} models that did not train on it. "
            "The saved model was trained the same way on all folds."
        )
    for part, count in data["left_out"].items():
        notes.append(
            f"{count} {part} faces repeat an image or person from another split and are left out."
        )
    total = data["losses"][0]
    if total["rejected"]:
        notes.append(
            f"{total['rejected']} of {total['listed']} rows were unusable; see rejected.csv."
        )
    if total["no face found"]:
        notes.append(
            f"In {total['no face found']} photos no face was found, so the box or photo was used."
        )
    return notes


def _debiasing(record: dict[str, Any]) -> dict[str, Any]:
    return record["fits"]["final"].get("debiasing", {})  # Runs of release 0.1 have none.


def _same_faces(run: RunFolder) -> Faces:
    faces = open_faces(run.recipe)
    if faces.key != run.training()["data"]["key"]:
        raise InputError(
            f"{run.recipe.data.source} has changed since training. Repeat the run's command, or "
            f"evaluate {run.path / PREDICTIONS} as a CSV."
        )
    return faces


def _data_section(record: dict[str, Any]) -> Section:
    choices = [
        {"model": name, **fit["choices"], **fit["validation"]}
        for name, fit in record["fits"].items()
    ]
    tables = {
        "Rejected rows and detector misses": pd.DataFrame(record["data"]["losses"]),
        "Choices made in training, and validation scores": pd.DataFrame(choices),
    }
    return Section("Data and choices", tables=tables)
