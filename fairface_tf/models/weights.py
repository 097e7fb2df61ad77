"""Finds the weights that a backbone needs. Nothing here imports Keras, so mistakes show at once."""

from functools import lru_cache
from pathlib import Path

from fairface_tf.errors import InputError, suggestion
from fairface_tf.recipes import schema
from fairface_tf.storage.cache import digest
from fairface_tf.storage.locations import models_folder

FACENET_RELEASES = ("20180408-102900", "20180402-114759")
HUB_PREFIX = "hub:"


def weights_file(settings: schema.Backbone) -> Path | None:
    """None for a backbone that starts from scratch or that KerasHub fetches."""
    name = settings.name
    if name == "facenet":
        # Sandberg's archives unpack into a folder named like the file.
        places = [
            models_folder() / folder / f"{release}.pb"
            for release in FACENET_RELEASES
            for folder in ("", release)
        ]
        places = [Path(settings.weights).expanduser()] if settings.weights else places
        if found := next((place for place in places if place.is_file()), None):
            return found
        raise InputError(
            f"FaceNet's weights are not at {places[0]}. Get them from "
            "https://github.com/davidsandberg/facenet, or set backbone.name=compact, "
            "which needs no download."
        )
    if settings.weights:
        raise InputError(f"backbone.weights is for FaceNet, but backbone.name is '{name}'.")
    if name.endswith(".keras"):
        if not Path(name).expanduser().is_file():
            raise InputError(f"backbone.name: there is no file {name}.")
        return Path(name).expanduser()
    if settings.pretrained and not name.startswith(HUB_PREFIX):
        hint = suggestion(name, ["facenet", "compact", "paper_cnn", "FILE.keras", "hub:PRESET"])
        raise InputError(f"backbone.name: there is no backbone '{name}'. {hint}")
    return None


def weights_key(settings: schema.Backbone) -> str:
    """Changes when the backbone's starting point does."""
    file = weights_file(settings)
    if file is None:
        return digest(settings.name, settings.size)
    return _file_key(file.absolute(), file.stat().st_ctime_ns, settings.size)


@lru_cache
def _file_key(file: Path, changed: int, size: int | None) -> str:
    """Every fold and trial asks, and FaceNet's file is 90 MB."""
    return digest(file.read_bytes(), size)
