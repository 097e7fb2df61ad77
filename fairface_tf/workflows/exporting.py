"""Exports a trained run."""

from pathlib import Path

from fairface_tf.data.alignment import LANDMARKS
from fairface_tf.errors import InputError
from fairface_tf.folders import locked
from fairface_tf.workflows.diversity_run import load_diversity
from fairface_tf.workflows.run_folder import EXPORT, MODEL, RunFolder


def export_run(folder: Path) -> Path:
    run = RunFolder(folder)
    if run.kind == "comparison":
        raise InputError(
            f"{folder} is a comparison, which keeps no model. Run one variant to export it."
        )
    with locked(folder):
        record = run.training()
        from fairface_tf.models.saved import load_model
        from fairface_tf.serving.export import export_model

        crop = record["crop"]
        manifest = {"crop": crop, "landmarks": None if crop["aligned"] else LANDMARKS.tolist()}
        if run.kind == "diversity":
            shape = (crop["size"], crop["size"], 1 if crop["grey"] else 3)
            model = load_diversity(run).as_model(shape, features_only=True)
        else:
            model, manifest["classes"] = load_model(folder / MODEL), record["classes"]
        export_model(model, folder / EXPORT, manifest)
    return folder / EXPORT
