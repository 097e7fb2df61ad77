"""A trained run's errors by given and by estimated group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from fairface_tf.reports.labels_page import write_labels_report
from fairface_tf.reports.mistakes_section import mistakes_section
from fairface_tf.reports.page import Section
from fairface_tf.runtime.progress import log
from fairface_tf.serving.answers import Answer, probability_columns
from fairface_tf.storage import ledger
from fairface_tf.storage.outputs import Output
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import column_key, read_table
from fairface_tf.workflows.diversity_run import diversity_key, find_diversity, load_diversity
from fairface_tf.workflows.latent_space import latent_section
from fairface_tf.workflows.naming import subject
from fairface_tf.workflows.records import ClassifierRecord, LabelFit
from fairface_tf.workflows.run_folder import METRICS, PAGE, PREDICTIONS, REPORT, RunFolder
from fairface_tf.workflows.run_notes import run_notes
from fairface_tf.workflows.sources import open_faces


def evaluate_run(
    run: RunFolder, out: Path | None = None, afr_weights: Sequence[float] = (1.0, 1.0)
) -> dict[str, FairnessReport]:
    """Writes metrics.json and report.html into `out`, or the run. Gives each label's report."""
    if run.kind != "classifier":
        raise InputError(
            f"{run.path} is a {run.kind} run. It wrote its report when it was trained."
        )
    elsewhere = out and out.resolve() != run.path.resolve()
    output = Output(out, ledger.REPORT) if out and elsewhere else run.output
    record = run.record(ClassifierRecord)
    with output.replacing([METRICS, *PAGE]) as staging:
        tested = _TestFaces(run, record)
        reports = _reports(tested, afr_weights)
        page: dict[str, Any] = {
            "title": f"Model of {subject(run.recipe, record.answers)}: errors by group",
            "notes": run_notes(run),
            "histories": {"Training": record.final.history},
            "sections": _sections(tested),
            "details": _details(run, record),
        }
        if len(reports) > 1:
            write_labels_report(reports, staging, **page)
        else:
            (report,) = reports.values()
            write_report(report, staging, class_sizes=record.data.training_faces, **page)
    return reports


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
        return read_table(self.run.results / PREDICTIONS, ["file", "row"])

    def scores(self, answer: Answer) -> np.ndarray:
        """(faces, classes)."""
        answers = self.record.answers
        columns = probability_columns(answers)[answers.index(answer)]
        return np.stack([to_numbers(self.column(name)) for name in columns], axis=1)

    def column(self, name: str) -> pd.Series:
        if column_key(name) not in self.table:
            raise InputError(f"{self.run.path / PREDICTIONS} has no column '{name}'.")
        return self.table[column_key(name)]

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


def _reports(tested: _TestFaces, afr_weights: Sequence[float]) -> dict[str, FairnessReport]:
    answers, units, estimated = tested.record.answers, tested.units(), tested.estimated_groups()
    given = {name: tested.column(name) for name in tested.record.data.groups}
    return {
        answer.name: FairnessReport(
            tested.column(answer.column("label")),
            tested.column(answer.column("prediction")),
            scores=tested.scores(answer),
            groups=given | estimated,
            classes=answer.classes,
            identities=units,
            estimated=list(estimated),
            afr_weights=afr_weights,
            one_of=len(answers),
        )
        for answer in answers
    }


def _mistakes(tested: _TestFaces, answer: Answer) -> Section:
    labels = pd.Index(answer.classes).get_indexer(tested.column(answer.column("label")))
    known, crops = labels >= 0, tested.faces.store.crops
    rows, scores = tested.rows[known], tested.scores(answer)[known]
    section = mistakes_section(crops, rows, labels[known], scores, answer.classes)
    return replace(section, title=f"Faces: {answer.name}") if answer.output else section


def _sections(tested: _TestFaces) -> list[Section]:
    run, record = tested.run, tested.record
    sections, choice = [], record.final.debiasing
    if run.recipe.report.galleries:
        sections += [_mistakes(tested, answer) for answer in record.answers]
    if choice and choice.candidates and not record.final.labels:
        sections.append(debiasing_section(choice))
    choices = [
        {"model": f"{name} {label}".strip(), **own.choices.model_dump(exclude_none=True)}
        | own.validation
        for name, fit in record.fits.items()
        for label, own in (fit.labels or {"": fit}).items()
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
    debiasing = {name: _debiasing(fit) for name, fit in record.final.labels.items()}
    return {
        "data": record.data.model_dump(exclude={"images_key"}),
        "choices": {n: fit.choices.model_dump(exclude_none=True) for n, fit in record.fits.items()},
        "debiasing": debiasing or _debiasing(record.final),
        "balanced_groups": record.balanced_groups,
        "galleries": run.recipe.report.galleries,
    }


def _debiasing(fit: LabelFit) -> dict[str, Any]:
    return dict(fit.model_dump(exclude_defaults=True).get("debiasing", {}))
