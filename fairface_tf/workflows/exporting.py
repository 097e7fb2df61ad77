"""Exports a trained run, with its crop recipe and model card."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairface_tf import __version__
from fairface_tf.errors import InputError
from fairface_tf.reports.model_card import model_card
from fairface_tf.serving.manifest import LITERT
from fairface_tf.workflows.diversity_run import find_diversity, load_diversity
from fairface_tf.workflows.naming import subject
from fairface_tf.workflows.records import ClassifierRecord, RunRecord
from fairface_tf.workflows.run_folder import EXPORT, METRICS, MODEL, RunFolder
from fairface_tf.workflows.run_notes import run_facts, run_notes

_FACENET_CREDIT = "FaceNet's weights are David Sandberg's, trained on CASIA-WebFace or VGGFace2."


def export_run(run: RunFolder, litert: bool = False) -> Path:
    """An export that has a LiteRT model keeps having one."""
    if run.kind == "comparison":
        raise InputError(
            f"{run.path} is a comparison, which keeps no model. Run one variant to export it."
        )
    record = run.record(RunRecord)
    run.output.check([EXPORT])
    from fairface_tf.models.diversity import HEADS
    from fairface_tf.models.saved import load_model
    from fairface_tf.serving.export import export_model

    litert = litert or (run.path / EXPORT / LITERT).is_file()
    if not (run.results / METRICS).is_file():
        from fairface_tf.workflows.evaluation import evaluate_run

        evaluate_run(run)
    crop, framing = record.crop, record.framing
    landmarks = framing and framing["landmarks"] if crop.aligned else crop.landmarks.tolist()
    manifest: dict[str, Any] = {"crop": crop.to_dict(), "landmarks": landmarks, "framing": framing}
    with run.output.replacing([EXPORT]) as staging:
        if run.kind == "diversity":
            shape = (crop.size, crop.size, 1 if crop.grey else 3)
            model = load_diversity(run).model(shape, hidden=list(HEADS)).plain()
        else:
            model, answers = load_model(run.results / MODEL), run.record(ClassifierRecord).answers
            several = {"labels": [asdict(each) for each in answers]}
            manifest |= several if len(answers) > 1 else {"classes": record.classes}
        export_model(model, staging / EXPORT, manifest, _card(run, manifest), litert)
    return run.path / EXPORT


def _card(run: RunFolder, manifest: dict[str, Any]) -> str:
    recipe, metrics = run.recipe, run.metrics()
    sizes = run.record(RunRecord).data.training_faces
    facts = {"Made by": f"fairface_tf {__version__}", **run_facts(run)}
    notes = run_notes(run) + [_FACENET_CREDIT] * (recipe.backbone.name == "facenet")
    if run.kind == "diversity":
        facts |= {"Training faces": f"{sum(sizes.values()):,}"}
        results = {
            f"Results of the {head} head, which is not exported": metrics[head]
            for head in ("race", "gender")
        }
        return model_card(
            title="diversity features", manifest=manifest, facts=facts, notes=notes, results=results
        )
    record = run.record(ClassifierRecord)
    choices = record.final.choices
    methods = [f"{n}: {fit.choices.debias_method}" for n, fit in record.final.labels.items()]
    facts |= {
        "Training faces": ", ".join(f"{count:,} {label}" for label, count in sizes.items()),
        "Debiasing": ", ".join(methods) or choices.debias_method or recipe.debias.method,
        "Prior correction, built in": str(choices.prior_correction or "none"),
    }
    if recipe.diversity.used:
        notes += _diversity_credit(run)
    results = {f"Results: {label}": each for label, each in metrics.get("labels", {}).items()}
    return model_card(
        title=subject(recipe, record.answers),
        manifest=manifest,
        facts=facts,
        notes=notes,
        results=results or {"Results": metrics},
    )


def _diversity_credit(run: RunFolder) -> list[str]:
    try:
        diversity = find_diversity(run.recipe, run.path)
        credit = diversity.record(RunRecord).data.credit if diversity else ""
    except InputError:
        credit = "its run is no longer at hand."  # The model holds all that it needs of it.
    return [
        f"A diversity classifier was used, with data of its own: {credit or 'no credit given.'}"
    ]
