"""A trained run's errors by given and by estimated group."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.recipes.schema import ReportSettings, TraitSettings
from fairface_tf.reports.blind_spot_galleries import blind_spot_galleries
from fairface_tf.reports.debiasing_section import debiasing_section
from fairface_tf.reports.fairness_page import write_report
from fairface_tf.reports.labels_page import write_labels_report
from fairface_tf.reports.mistakes_section import mistakes_section
from fairface_tf.reports.page import Section
from fairface_tf.runtime.progress import log
from fairface_tf.serving.answers import Answer
from fairface_tf.storage import ledger
from fairface_tf.storage.outputs import Output
from fairface_tf.traits.looking import TraitOptions
from fairface_tf.workflows.latent_space import latent_section
from fairface_tf.workflows.naming import subject
from fairface_tf.workflows.records import ClassifierRecord, LabelFit
from fairface_tf.workflows.run_folder import METRICS, PAGE, REPORT, RunFolder
from fairface_tf.workflows.run_notes import run_facts, run_notes
from fairface_tf.workflows.scored_faces import ScoredFaces
from fairface_tf.workflows.searching import searched_reports
from fairface_tf.workflows.sources import trait_options

_NO_TRAITS = TraitSettings().model_dump()  # as a report from before there were traits counts


def evaluate_run(
    run: RunFolder,
    out: Path | None = None,
    afr_weights: Sequence[float] = (1.0, 1.0),
    traits: TraitOptions | None = None,
) -> dict[str, FairnessReport]:
    """Writes metrics.json and report.html into `out`, or the run. Gives each label's report.

    `traits` take the place of the recipe's.
    """
    if run.kind != "classifier":
        raise InputError(
            f"{run.path} is a {run.kind} run. It wrote its report when it was trained."
        )
    elsewhere = out and out.resolve() != run.path.resolve()
    output = Output(out, ledger.REPORT) if out and elsewhere else run.output
    record = run.record(ClassifierRecord)
    traits = traits or usual_traits(run)
    with output.replacing([METRICS, *PAGE]) as staging:
        tested = ScoredFaces(run, record)
        reports = _reports(tested, afr_weights, traits)
        page: dict[str, Any] = {
            "title": f"Model of {subject(run.recipe, record.answers)}: whom it fails",
            "facts": run_facts(run),
            "notes": run_notes(run),
            "histories": {"Training": record.final.history},
            "sections": _sections(tested),
            "evidence": _galleries(tested, reports),
            "numbers": {name: number for number, name in tested.estimated_names.items()},
            "details": _details(run, record) | {"traits": asdict(traits)},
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
    metrics = run.metrics()
    made = {key: metrics.get(key, usual) for key, usual in ReportSettings()}
    return made == run.recipe.report.model_dump() and has_search(run)


def has_search(run: RunFolder) -> bool:
    """Whether the run's report searched by the traits that its recipe names."""
    return bool(run.metrics().get("traits", _NO_TRAITS) == asdict(usual_traits(run)))


def usual_traits(run: RunFolder) -> TraitOptions:
    return trait_options(run.recipe, run.record(ClassifierRecord).data.groups)


def _reports(
    tested: ScoredFaces, afr_weights: Sequence[float], traits: TraitOptions
) -> dict[str, FairnessReport]:
    answers, units, estimated = tested.record.answers, tested.units(), tested.estimated_groups()
    given = {name: tested.column(name) for name in tested.record.data.groups}
    cases: dict[str, dict[str, Any]] = {
        answer.name: {
            "labels": tested.column(answer.column("label")),
            "predictions": tested.column(answer.column("prediction")),
            "scores": tested.scores(answer),
            "groups": given | estimated,
            "classes": answer.classes,
            "identities": units,
            "estimated": list(estimated),
            "afr_weights": afr_weights,
            "one_of": len(answers),
            **tested.repair(answer),
        }
        for answer in answers
    }
    try:
        photos = tested.photos()
        traits.check(list(given | estimated))
    except InputError as error:
        earlier = tested.run.metrics() if (tested.run.results / METRICS).is_file() else {}
        # What was asked for anew cannot be had. What the run has found before is kept.
        if asdict(traits) != earlier.get("traits", _NO_TRAITS):
            raise
        log.info("No new search for blind spots is made: %s", error)
        reports = {name: FairnessReport(**case) for name, case in cases.items()}
        for name, report in reports.items():
            report.keep_search(earlier.get("labels", {}).get(name, earlier))
        return reports
    return searched_reports(photos, traits, cases)


def _galleries(tested: ScoredFaces, reports: dict[str, FairnessReport]) -> list[Section]:
    if not tested.run.recipe.report.galleries:
        return []
    photos, several = tested.photos(), len(reports) > 1
    return [
        section
        for name, report in reports.items()
        for section in blind_spot_galleries(report, photos.crops, name if several else "")
    ]


def _mistakes(tested: ScoredFaces, answer: Answer) -> Section:
    labels = pd.Index(answer.classes).get_indexer(tested.column(answer.column("label")))
    known, crops = labels >= 0, tested.faces.store.crops
    rows, scores = tested.rows[known], tested.scores(answer)[known]
    section = mistakes_section(crops, rows, labels[known], scores, answer.classes)
    return replace(section, title=f"Faces: {answer.name}") if answer.output else section


def _sections(tested: ScoredFaces) -> list[Section]:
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
        **run.recipe.report.model_dump(),
    }


def _debiasing(fit: LabelFit) -> dict[str, Any]:
    return dict(fit.model_dump(exclude_defaults=True).get("debiasing", {}))
