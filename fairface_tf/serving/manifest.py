"""The file beside a SavedModel that names its classes and says how to crop a photo for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairface_tf.errors import InputError
from fairface_tf.serving.answers import Answer
from fairface_tf.storage.files import read_versioned
from fairface_tf.storage.outputs import settle

MANIFEST, MODEL_CARD, LITERT = "fairface_tf.json", "MODEL_CARD.md", "model.tflite"
FORMAT_VERSION = 1
# How far the probabilities of the Keras model, the export and `predict` may differ.
TOLERANCE = 1e-4


def read_manifest(folder: Path) -> dict[str, Any]:
    settle(folder.absolute().parent)
    if not (folder / MANIFEST).is_file():
        advice = f" Did you mean {folder / 'export'}?" if (folder / "export").is_dir() else ""
        raise InputError(f"{folder} is not an export: it has no {MANIFEST}.{advice}")
    return read_versioned(folder / MANIFEST, FORMAT_VERSION)


def answers_in(manifest: Mapping[str, Any]) -> list[Answer]:
    """The export's labels. One that gives features has none."""
    if "classes" in manifest:
        return [Answer("label", manifest["classes"])]
    return [Answer(**each) for each in manifest.get("labels", ())]
