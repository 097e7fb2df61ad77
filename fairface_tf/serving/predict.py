"""Predictions for raw photos from an export: a row per face, and one per file without any."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.readers.listing import BOX
from fairface_tf.errors import InputError
from fairface_tf.faces import images
from fairface_tf.faces.alignment import Crop, Cropper, CropSettings
from fairface_tf.faces.photo_files import find_images
from fairface_tf.runtime.batches import at_least_two
from fairface_tf.runtime.pool import in_parallel
from fairface_tf.runtime.progress import track
from fairface_tf.serving.annotate import annotate
from fairface_tf.serving.answers import answer_columns
from fairface_tf.serving.manifest import answers_in, read_manifest
from fairface_tf.storage.ledger import ANNOTATED
from fairface_tf.storage.outputs import Output

OK, NO_FACE = "ok", "no face found"


def predict_photos(
    export: Path | str,
    inputs: Sequence[Path | str] | Path | str,
    batch_size: int = 32,
    annotated: Path | str | None = None,
) -> pd.DataFrame:
    """`inputs` are image files or folders of them. A photo's most prominent face comes first.

    The columns are `file`, `status`, `prediction`, `p_<class>` and the box; with several labels,
    each has a `prediction_<label>`. A file that is unusable
    or shows no face has a row with the first two alone.
    The folder `annotated` gets a copy of each photo with its boxes and predictions.
    """
    manifest = read_manifest(Path(export))
    if batch_size < 1:
        raise InputError(f"The batch size must be 1 or more; got {batch_size}.")
    if not (answers := answers_in(manifest)):
        raise InputError(
            f"{export} is a diversity export, which gives features and no predictions."
        )
    files = _files(
        [Path(each) for each in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    )
    cropper = Cropper(CropSettings(**manifest["crop"]), manifest.get("framing"))
    # Numbered, because photos in different folders may share a name.
    copies = [f"{n}-{file.stem[:50]}.jpg" for n, file in enumerate(files, 1) if annotated]
    if annotated:
        Output(Path(annotated), ANNOTATED).check(copies)
    import tensorflow as tf

    model = tf.saved_model.load(str(export))
    columns = list(answer_columns(answers, [np.zeros((0, len(a.classes))) for a in answers]))
    rows, faces = [], _faces(files, cropper)
    while batch := list(islice(faces, max(batch_size, 2))):
        rows += [row for row, _ in batch]
        if cropped := [(row, crop) for row, crop in batch if crop]:
            pixels = tf.constant(at_least_two(np.stack([crop.pixels for _, crop in cropped])))
            outputs = model.signatures["pixels"](images=pixels)
            shares = [outputs[each.tensor("probabilities")].numpy() for each in answers]
            said = answer_columns(answers, shares)
            for number, (row, crop) in enumerate(cropped):
                row |= {name: values[number] for name, values in said.items()}
                row |= dict(zip(BOX, crop.box, strict=True))
    table = pd.DataFrame(rows, columns=["photo", "file", "status", *columns, *BOX])
    table = table.astype(dict.fromkeys(BOX, "Int64"))
    if annotated:
        with Output(Path(annotated), ANNOTATED).replacing(copies) as staging:
            for number, faces_of_photo in table[table["status"] == OK].groupby("photo"):
                annotate(files[number], faces_of_photo, answers, staging / copies[number])
    return table.drop(columns="photo")


def _files(inputs: Sequence[Path]) -> list[Path]:
    if not any(path.exists() for path in inputs):
        raise InputError(f"There is no file or folder {inputs[0] if inputs else 'to predict on'}.")
    files = [file for path in inputs for file in (find_images(path) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"There are no images in {', '.join(map(str, inputs))}.")
    return files


def _faces(files: list[Path], cropper: Cropper) -> Iterator[tuple[dict[str, Any], Crop | None]]:
    def crops(file: Path) -> list[tuple[str, Crop | None]]:
        try:
            found = cropper.everyone(images.decode(file))
        except InputError as error:
            return [(str(error), None)]
        return [(OK, crop) for crop in found] or [(NO_FACE, None)]

    results = track(in_parallel(crops, files), "Predicting", len(files))
    for number, (file, faces) in enumerate(zip(files, results, strict=True)):
        # A name that is not valid UTF-8 must not stop the whole table from being written.
        name = os.fsencode(file).decode(errors="backslashreplace")
        yield from (
            ({"photo": number, "file": name, "status": status}, crop) for status, crop in faces
        )
