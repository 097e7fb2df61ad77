"""More photos, without labels, on which a teacher can show a model the answers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fairface_tf.data.faces import Faces
from fairface_tf.data.store import open_store
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import MISSES
from fairface_tf.faces.images import file_problem
from fairface_tf.faces.photo_files import find_images


def with_unlabelled(faces: Faces, folder: Path) -> Faces:
    """The photos share a store with the labelled ones, so that copies between them are found."""
    if not folder.is_dir():
        raise InputError(f"data.unlabelled: there is no folder {folder}.")
    if faces.framing or faces.store.settings.aligned != faces.crop.aligned:
        raise InputError(
            "data.unlabelled cannot join a store or a set of ready crops, whose photos are gone. "
            "Give the labelled photos themselves as data.source."
        )
    listed, own = list(find_images(folder)), faces.store
    files = [file for file in listed if not file_problem(file)]
    boxes = np.vstack([own.boxes, np.full((len(files), 4), np.nan)])
    faces = replace(faces, wider=open_store([*own.sources, *files], boxes, own.settings))
    if not (usable := len(unlabelled_rows(faces))):
        raise InputError(f"data.unlabelled: no photo in {folder} shows a face that is new.")
    note = f"Unlabelled photos used: {usable:,} of {len(listed):,}."
    if usable < len(listed):
        note += " The rest cannot be read, show no face, or repeat a labelled photo."
    return replace(faces, notes=[*faces.notes, note])


def unlabelled_rows(faces: Faces) -> np.ndarray:
    """In `faces.wider`. A copy of a labelled photo is left out, since that may be a test face."""
    if not (store := faces.wider):
        return np.zeros(0, int)
    repeats = np.isin(store.copies, store.copies[: len(faces.rows)])
    return np.flatnonzero((store.problems == "") & ~np.isin(store.found, MISSES) & ~repeats)
