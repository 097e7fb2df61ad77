"""Where data sets, weights and the cache live."""

import os
from pathlib import Path


def data_root() -> Path:
    return Path(os.environ.get("FAIRFACE_TF_DATA") or "data").expanduser()


def models_folder() -> Path:
    return data_root() / "models"


def cache_root() -> Path:
    return Path(os.environ.get("FAIRFACE_TF_CACHE") or "~/.cache/fairface_tf").expanduser()
