"""The diversity classifier as a run of its own: train, save, load and report."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fairface_tf.data import splits
from fairface_tf.data.faces import Faces
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.groupings import LOOKS
from fairface_tf.models.backbones.key import weights_key
from fairface_tf.recipes import Recipe
from fairface_tf.runtime.devices import is_chief
from fairface_tf.runtime.progress import log
from fairface_tf.storage.cache import digest
from fairface_tf.tabular.roles import holds_race_or_gender
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.claiming import checkpointing, claim, report_losses
from fairface_tf.workflows.records import FORMAT_VERSION, DiversityRecord, run_record
from fairface_tf.workflows.run_folder import DIVERSITY, METRICS, MODEL, REJECTED, RESULTS, RunFolder
from fairface_tf.workflows.sources import anchored, open_diversity_faces

if TYPE_CHECKING:
    from fairface_tf.models.diversity import FrozenDiversity
    from fairface_tf.training.diversity import TrainedDiversity

_PLURALS = {"female": "like women", "woman": "like women", "male": "like men", "man": "like men"}


def train_diversity_run(recipe: Recipe, out: Path) -> RunFolder:
    """Trains and reports in one go, because its predictions are never written down."""
    weights = weights_key(recipe.backbone.resolved())
    recipe = anchored(recipe, with_data=False)
    with claim(out, recipe, "diversity") as run:
        faces = open_diversity_faces(recipe)
        report_losses(faces, run)
        key = digest(faces.key, weights)
        if run.is_trained(key):
            log.info("The diversity classifier in %s is already trained.", out)
        else:
            run.output.check(RESULTS[run.kind])
            _train(run, key, faces)
        return run


def _train(run: RunFolder, key: str, faces: Faces) -> None:
    recipe, shares = run.recipe, run.recipe.split
    split = splits.holdout(faces, shares.validation, shares.test, recipe.seed, shares.given)
    log.info("Training the diversity classifier on %d faces.", len(split.train))
    from fairface_tf.training.diversity import head_values, train_diversity
    from fairface_tf.workflows.arguments import diversity_training, job_for

    with checkpointing(run, key) as folder:
        job = job_for(recipe, "Diversity", folder)
        trained = train_diversity(diversity_training(recipe), faces, split, job)
    if not is_chief():
        return
    classifier = trained.classifier
    record = DiversityRecord(
        **dict(run_record(key, faces, split)),
        weights_key=digest(classifier.backbone.key, *classifier.heads.get_weights()),
        backbone_key=classifier.backbone.key,
        values=head_values(faces),
    )
    with run.saving() as new:
        classifier.model(faces.store.crops.shape[1:]).save(new.results / MODEL)
        write_table(new.results / REJECTED, faces.rejected)
        _write_reports(new.results, faces, split.test, trained, record)
        new.write_record(record)


def diversity_for(recipe: Recipe, out: Path) -> RunFolder | None:
    """The run that the recipe names, or one trained now in `out/diversity`, or none."""
    if recipe.diversity.source and not recipe.diversity.run:
        return train_diversity_run(recipe, out / DIVERSITY)
    run = find_diversity(recipe, out)
    wanted = recipe.backbone.resolved().eye_distance
    if run and run.record(DiversityRecord).crop.eye_distance != wanted:
        raise InputError(
            f"diversity.run: {run.path} was trained on faces framed for another backbone. "
            "Train one for this backbone, with diversity.source."
        )
    return run


def find_diversity(recipe: Recipe, out: Path) -> RunFolder | None:
    if not recipe.diversity.used:
        return None
    return open_diversity(Path(recipe.diversity.run or out / DIVERSITY))


def open_diversity(path: Path) -> RunFolder:
    """The diversity run at `path`, or the one that the run there used."""
    run = RunFolder.open(path)
    if run.kind == "diversity":
        return run
    if inner := find_diversity(run.recipe, run.path):
        return inner
    raise InputError(f"The run {run.path} holds no diversity classifier.")


def diversity_key(run: RunFolder | None) -> str:
    """Changes if the classifier is trained again on other data or with other settings."""
    return run.record(DiversityRecord).weights_key if run else ""


def load_diversity(run: RunFolder) -> "FrozenDiversity":
    from fairface_tf.models.diversity import FrozenDiversity
    from fairface_tf.models.saved import load_model

    key = run.record(DiversityRecord).backbone_key
    return FrozenDiversity.from_model(load_model(run.path / MODEL), key, run.recipe.backbone.mirror)


def estimated_names(run: RunFolder) -> dict[str, str]:
    """From `Gender 1` to `faces that look like women`. Empty for a run that kept no names."""
    from fairface_tf.models.diversity import HEADS, class_names

    names: dict[str, str] = {}
    columns = run.record(DiversityRecord).values.items()
    for head, (column, values) in zip(HEADS, columns, strict=False):
        numbers = class_names(head, len(values))
        names |= dict(zip(numbers, _looks(column, values), strict=True))
    return names if len(set(names.values())) == len(names) else {}


def _looks(column: str, values: list[str]) -> list[str]:
    if not holds_race_or_gender(values) or min(map(len, values)) == 1:
        return [f'{LOOKS}like "{column} = {value}"' for value in values]
    return [LOOKS + _PLURALS.get(value.lower(), value.replace("_", " or ")) for value in values]


def _write_reports(
    out: Path, faces: Faces, rows: np.ndarray, trained: "TrainedDiversity", record: DiversityRecord
) -> None:
    from sklearn.metrics import roc_auc_score

    from fairface_tf.models.diversity import class_names
    from fairface_tf.reports.fairness_page import write_report
    from fairface_tf.reports.page import Section, write_page
    from fairface_tf.training.diversity import head_labels

    results, sections = {}, []
    for head, labels in head_labels(faces).items():
        scores, labels = trained.test_probabilities[head], labels[rows]
        names = class_names(head, scores.shape[1])
        report = FairnessReport(
            np.array(names)[labels],
            scores=scores,
            classes=names,
            groups=faces.groups.iloc[rows],
            identities=faces.units[rows],
        )
        auc = {
            name: roc_auc_score(labels == n, scores[:, n]) if 0 < np.mean(labels == n) < 1 else None
            for n, name in enumerate(names)
        }
        results[head] = report.to_dict() | {"auc_by_class": auc}
        write_report(
            report,
            out / head,
            title=f"The diversity classifier's {head} head",
            notes=[faces.credit] if faces.credit else [],
            histories={"Training": trained.history},
            details={"auc_by_class": auc},
        )
        shown = ["by", "group", "n", "accuracy", "accuracy_low", "accuracy_high", "auc"]
        tables = {
            f"{head.title()} head by group": report.table()[shown],
            f"{head.title()} head: AUC of each class against the rest": pd.DataFrame(
                auc.items(), columns=["class", "auc"]
            ),
        }
        text = f"{report.finding()} The full report is {head}/report.html."
        sections.append(Section(f"{head.title()} head", text, tables))
    tables = {"Sampling": trained.cells, "Rejected rows and detector misses": faces.losses}
    metrics = {"format_version": FORMAT_VERSION, **results, "data": record.data.model_dump()}
    accuracy = {head: f"{result['overall']['accuracy']:.1%}" for head, result in results.items()}
    write_page(
        out,
        title="Diversity classifier",
        finding=f"On {len(rows):,} held-out faces the race head is right for {accuracy['race']} "
        f"and the gender head for {accuracy['gender']}.",
        notes=[faces.credit] if faces.credit else [],
        sections=[*sections, Section("Data", tables=tables)],
        records={METRICS: metrics},
    )
