"""A trained run's errors by given and by estimated group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.reports.debiasing_section import debiasing_section
from fairface_tf.reports.fairness_page import write_report
from fairface_tf.reports.mistakes_section import mistakes_section
from fairface_tf.reports.page import Section
from fairface_tf.runtime.progress import log
from fairface_tf.storage import ledger
from fairface_tf.storage.outputs import Output
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import column_key, read_table
from fairface_tf.workflows.diversity_run import diversity_key, find_diversity, load_diversity
from fairface_tf.workflows.latent_space import latent_section
from fairface_tf.workflows.records import ClassifierRecord
from fairface_tf.workflows.run_folder import METRICS, PAGE, PREDICTIONS, REPORT, RunFolder
from fairface_tf.workflows.run_notes import run_notes
from fairface_tf.workflows.sources import open_faces


def evaluate_run(
    run: RunFolder, out: Path | None = None, afr_weights: Sequence[float] = (1.0, 1.0)
) -> FairnessReport:
    """Writes metrics.json and report.html into `out`, by default the run itself."""
    if run.kind != "classifier":
        raise InputError(
            f"{run.path} is a {run.kind} run. It wrote its report when it was trained."
        )
    elsewhere = out and out.resolve() != run.path.resolve()
    output = Output(out, ledger.REPORT) if out and elsewhere else run.output
    record = run.record(ClassifierRecord)
    with output.replacing([METRICS, *PAGE]) as staging:
        tested = _TestFaces(run, record)
        table, estimated = tested.table, tested.estimated_groups()
        scores = np.stack([to_numbers(table[column_key(f"p_{c}")]) for c in record.classes], axis=1)
        report = FairnessReport(
            table["label"],
            table["prediction"],
            scores=scores,
            groups={name: table[column_key(name)] for name in record.data.groups} | estimated,
            classes=record.classes,
            identities=tested.units(),
            estimated=list(estimated),
            afr_weights=afr_weights,
        )
        write_report(
            report,
            staging,
            title=f"{run.recipe.task.title()} model: errors by group",
            notes=run_notes(run),
            histories={"Training": record.final.history},
            class_sizes=record.data.training_faces,
            sections=_sections(tested, scores),
            details=_details(run, record),
        )
    return report


def has_report(run: RunFolder) -> bool:
    """Whether the run holds the report that its recipe asks for."""
    if not all((run.results / name).is_file() for name in (REPORT, METRICS)):
        return False
    return bool(run.metrics().get("galleries", False) == run.recipe.report.galleries)


@dataclass
class _TestFaces:
    """A run's test faces. The source is opened only for what the run does not hold."""

    run: RunFolder
    record: ClassifierRecord

    @cached_property
    def table(self) -> pd.DataFrame:
        return read_table(self.run.results / PREDICTIONS, ["file", "label", "prediction", "row"])

    @cached_property
    def faces(self) -> Faces:
        faces, known = open_faces(self.run.recipe), self.record.data.images_key
        if known not in (None, faces.store.key):
            raise self._changed()
        return faces

    @cached_property
    def rows(self) -> np.ndarray:
        """The row in `faces` of each prediction."""
        files, rows = self.faces.rows["file"], self.table["row"].astype(int).to_numpy()
        if files.reindex(rows).tolist() == self.table["file"].tolist():
            return rows
        # The release that trained may have passed over photos that this one reads.
        if not files.is_unique or not self.table["file"].isin(files).all():
            raise self._changed()
        return pd.Index(files).get_indexer(self.table["file"])

    def units(self) -> Any:
        """One value for a person's faces and for copies of a photo."""
        if self.record.units is not None and len(self.record.units) == len(self.table):
            return np.array(self.record.units)
        try:
            return self.faces.units[self.rows]
        except InputError as error:
            log.info("Copies among the test faces are not allowed for: %s", error)
            return self.table["identity"]

    def estimated_groups(self) -> dict[str, np.ndarray]:
        """Estimates are never stored, so they are made again from the faces."""
        diversity = find_diversity(self.run.recipe, self.run.path)
        if not diversity:
            return {}
        if diversity_key(diversity) != self.record.diversity_key:
            raise InputError(f"{diversity.path} has changed. Repeat the run's command.")
        estimates = load_diversity(diversity).estimated_groups(self.faces.store)
        return {name: values.to_numpy()[self.rows] for name, values in estimates.items()}

    def _changed(self) -> InputError:
        return InputError(
            f"{self.run.recipe.data.source} has changed since training. Repeat the run's command, "
            f"or evaluate {self.run.path / PREDICTIONS} as a CSV."
        )


def _sections(tested: _TestFaces, scores: np.ndarray) -> list[Section]:
    run, record = tested.run, tested.record
    sections, choice = [], record.final.debiasing
    if run.recipe.report.galleries:
        labels = pd.Index(record.classes).get_indexer(tested.table["label"])
        crops = tested.faces.store.crops
        sections.append(mistakes_section(crops, tested.rows, labels, scores, record.classes))
    if choice and choice.candidates:
        sections.append(debiasing_section(choice))
    choices = [
        {"model": name, **fit.choices.model_dump(exclude_none=True), **fit.validation}
        for name, fit in record.fits.items()
    ]
    tables = {
        "Rejected rows and detector misses": pd.DataFrame(record.data.losses),
        "Choices made in training, and validation scores": pd.DataFrame(choices),
    }
    sections.append(Section("Data and choices", tables=tables))
    if record.latent_space:
        sections.append(latent_section(run, record, tested.faces))
    return sections


def _details(run: RunFolder, record: ClassifierRecord) -> dict[str, Any]:
    """What metrics.json holds beside the report."""
    return {
        "data": record.data.model_dump(exclude={"images_key"}),
        "choices": {n: fit.choices.model_dump(exclude_none=True) for n, fit in record.fits.items()},
        "debiasing": record.final.model_dump(exclude_defaults=True).get("debiasing", {}),
        "balanced_groups": record.balanced_groups,
        "galleries": run.recipe.report.galleries,
    }
