"""The diversity classifier as a run of its own: train, save, load and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairface_tf.data import splits
from fairface_tf.data.faces import Faces
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.models.weights import weights_key
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.schema import Tap
from fairface_tf.runtime.devices import is_chief
from fairface_tf.runtime.progress import log
from fairface_tf.storage.cache import digest
from fairface_tf.storage.files import atomic, write_json
from fairface_tf.workflows.run_folder import FORMAT_VERSION, METRICS, MODEL, RunFolder, claim
from fairface_tf.workflows.sources import anchored, data_record, open_diversity_faces, report_losses

if TYPE_CHECKING:
    from fairface_tf.training.diversity import DiversityClassifier, TrainedDiversity


def train_diversity_run(recipe: Recipe, out: Path) -> RunFolder:
    """Trains and reports in one go, because its predictions are never written down."""
    weights = weights_key(recipe.backbone)
    recipe = anchored(recipe, with_data=False)
    with claim(out, recipe, "diversity") as run:
        faces = open_diversity_faces(recipe)
        report_losses(faces, out)
        key = digest(faces.key, weights)
        if run.is_trained(key):
            log.info("The diversity classifier in %s is already trained.", out)
            return run
        split = splits.holdout(faces, recipe.split.validation, recipe.split.test, recipe.seed)
        log.info("Training the diversity classifier on %d faces.", len(split.train))
        from fairface_tf.training.diversity import train_diversity
        from fairface_tf.training.fitting import Job

        trained = train_diversity(recipe, faces, split, Job("Diversity", run.checkpoints(key)))
        classifier = trained.classifier
        if not is_chief():
            return run
        with run.saving(key) as record:
            with atomic(out / MODEL) as scratch:
                classifier.as_model(faces.store.crops.shape[1:]).save(scratch)
            record |= data_record(faces, split)
            record["weights_key"] = digest(classifier.backbone.key, *classifier.heads.get_weights())
            record["backbone_key"] = classifier.backbone.key
            record["taps"] = [tap.model_dump() for tap in classifier.taps]
            _write_reports(out, faces, split.test, trained, record)
        return run


def diversity_for(recipe: Recipe, out: Path) -> RunFolder | None:
    """The run that the recipe names, or one trained now in `out/diversity`, or none."""
    if recipe.diversity.source and not recipe.diversity.run:
        return train_diversity_run(recipe, out / "diversity")
    return find_diversity(recipe, out)


def find_diversity(recipe: Recipe, out: Path) -> RunFolder | None:
    if not recipe.diversity.used:
        return None
    run = RunFolder(Path(recipe.diversity.run or out / "diversity"))
    if run.kind == "diversity":
        return run
    if inner := find_diversity(run.recipe, run.path):
        return inner
    raise InputError(f"diversity.run: {run.path} holds no diversity classifier.")


def diversity_key(run: RunFolder | None) -> str:
    """Changes if the classifier is trained again on other data or with other settings."""
    return run.training()["weights_key"] if run else ""


def load_diversity(run: RunFolder) -> "DiversityClassifier":
    from fairface_tf.models.saved import load_model
    from fairface_tf.training.diversity import DiversityClassifier

    record = run.training()
    taps = [Tap(**tap) for tap in record["taps"]]
    model = load_model(run.path / MODEL)
    return DiversityClassifier.from_model(
        model, record["backbone_key"], taps, run.recipe.backbone.mirror
    )


def _write_reports(
    out: Path, faces: Faces, rows: np.ndarray, trained: "TrainedDiversity", record: dict[str, Any]
) -> None:
    from sklearn.metrics import roc_auc_score

    from fairface_tf.reports.fairness_page import write_report
    from fairface_tf.reports.page import Section, write_page
    from fairface_tf.training.diversity import class_names, head_labels

    results, sections = {}, []
    for head, labels in head_labels(faces).items():
        scores, labels = trained.test_probabilities[head], labels[rows]
        names = class_names(head, scores.shape[1])
        report = FairnessReport(
            np.array(names)[labels],
            scores=scores,
            classes=names,
            groups=faces.groups.iloc[rows],
            identities=faces.rows["identity"].iloc[rows],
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
    write_json(out / METRICS, {"format_version": FORMAT_VERSION, **results, "data": record["data"]})
    accuracy = {head: f"{result['overall']['accuracy']:.1%}" for head, result in results.items()}
    write_page(
        out,
        title="Diversity classifier",
        finding=f"On {len(rows):,} held-out faces the race head is right for {accuracy['race']} "
        f"and the gender head for {accuracy['gender']}.",
        notes=[faces.credit] if faces.credit else [],
        sections=[*sections, Section("Data", tables=tables)],
    )
