"""Exports a trained run, with its crop recipe and model card."""

from pathlib import Path
from typing import Any

from fairface_tf import __version__
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import LANDMARKS
from fairface_tf.reports.model_card import model_card
from fairface_tf.serving.manifest import LITERT
from fairface_tf.storage.folders import locked
from fairface_tf.workflows.diversity_run import find_diversity, load_diversity
from fairface_tf.workflows.evaluation import evaluate_run, run_notes
from fairface_tf.workflows.run_folder import EXPORT, METRICS, MODEL, RunFolder

_FACENET_CREDIT = "FaceNet's weights are David Sandberg's, trained on CASIA-WebFace or VGGFace2."


def export_run(folder: Path, litert: bool = False) -> Path:
    """An export that has a LiteRT model keeps having one."""
    run = RunFolder(folder)
    if run.kind == "comparison":
        raise InputError(
            f"{folder} is a comparison, which keeps no model. Run one variant to export it."
        )
    with locked(folder):
        record = run.training()
        from fairface_tf.models.saved import load_model
        from fairface_tf.serving.export import export_model
        from fairface_tf.serving.litert import require_litert

        if litert := litert or (folder / EXPORT / LITERT).is_file():
            require_litert()
        if not (folder / METRICS).is_file():
            evaluate_run(folder)
        crop, framing = record["crop"], record.get("framing")
        landmarks = framing and framing["landmarks"] if crop["aligned"] else LANDMARKS.tolist()
        manifest = {"crop": crop, "landmarks": landmarks, "framing": framing}
        if run.kind == "diversity":
            shape = (crop["size"], crop["size"], 1 if crop["grey"] else 3)
            model = load_diversity(run).as_model(shape, features_only=True)
        else:
            model, manifest["classes"] = load_model(folder / MODEL), record["classes"]
        export_model(model, folder / EXPORT, manifest, _card(run, manifest), litert)
    return folder / EXPORT


def _card(run: RunFolder, manifest: dict[str, Any]) -> str:
    """It names files without their folders, since a card is made to be shared."""
    recipe, record, metrics = run.recipe, run.training(), run.metrics()
    backbone, sizes = recipe.backbone, record["data"]["training_faces"]
    name = Path(backbone.name).name if backbone.name.endswith(".keras") else backbone.name
    state = "frozen" if backbone.frozen else "fine-tuned" if backbone.pretrained else "from scratch"
    facts = {"Made by": f"fairface_tf {__version__}", "Backbone": f"{name}, {state}"}
    notes = run_notes(run.path) + [_FACENET_CREDIT] * (name == "facenet")
    if run.kind == "diversity":
        facts |= {"Data": Path(str(recipe.diversity.source)).name}
        facts |= {"Training faces": f"{sum(sizes.values()):,}"}
        results = {
            f"Results of the {head} head, which is not exported": metrics[head]
            for head in ("race", "gender")
        }
        return model_card(
            title="diversity features", manifest=manifest, facts=facts, notes=notes, results=results
        )
    choices = record["fits"]["final"]["choices"]
    facts |= {
        "Data": Path(recipe.data.source).name,
        "Training faces": ", ".join(f"{count:,} {label}" for label, count in sizes.items()),
        "Debiasing": choices.get("debias_method", recipe.debias.method),
        "Prior correction, built in": choices.get("prior_correction", "none"),
    }
    if recipe.diversity.used:
        notes += _diversity_credit(run)
    return model_card(
        title=recipe.task, manifest=manifest, facts=facts, notes=notes, results={"Results": metrics}
    )


def _diversity_credit(run: RunFolder) -> list[str]:
    try:
        diversity = find_diversity(run.recipe, run.path)
        credit = diversity.training()["data"]["credit"] if diversity else ""
    except InputError:
        credit = "its run is no longer at hand."  # The model holds all that it needs of it.
    return [
        f"A diversity classifier was used, with data of its own: {credit or 'no credit given.'}"
    ]
