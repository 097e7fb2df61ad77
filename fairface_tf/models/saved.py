"""Loads a `.keras` file without running code from it."""

import zipfile
from pathlib import Path

import keras

from fairface_tf.errors import InputError


def load_model(path: Path) -> keras.Model:
    # Keras reads a file that is not an archive as legacy HDF5; only the safe format is wanted.
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is missing, damaged or not a .keras model.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        cause = str(error).strip().splitlines()[0].split(". ")[0][:200]
        raise InputError(f"{path} cannot be loaded in Keras's safe mode: {cause}.") from error
