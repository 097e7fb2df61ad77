"""Writes a source's faces to a folder that any later step can take as its source."""

from pathlib import Path

import numpy as np

from fairface_tf.data.faces import Faces, require_usable
from fairface_tf.data.readers import prepared
from fairface_tf.errors import InputError
from fairface_tf.recipes import Recipe
from fairface_tf.storage.files import array_writer, remove, write_json
from fairface_tf.storage.folders import locked, refuse_run
from fairface_tf.tabular.tables import column_key, write_table
from fairface_tf.workflows.run_folder import REJECTED
from fairface_tf.workflows.sources import open_faces

_BEGUN = ".preparing"


def prepare(recipe: Recipe, out: Path) -> Faces:
    refuse_run(out)
    ours = any((out / name).exists() for name in (prepared.MANIFEST, _BEGUN))
    if not ours and any((out / name).exists() for name in (prepared.TABLE, prepared.CROPS)):
        raise InputError(
            f"{out} already holds a {prepared.TABLE} or {prepared.CROPS}. Choose another --out."
        )
    faces = open_faces(recipe, to_train=False)
    with locked(out):
        # The manifest goes first and returns last, so a half-written store is never read.
        (out / _BEGUN).touch()
        remove(out / prepared.MANIFEST)
        write_table(out / REJECTED, faces.rejected)
        require_usable(faces)
        rows, crops = faces.usable, faces.store.crops
        with array_writer(out / prepared.CROPS, (len(rows), *crops.shape[1:]), np.uint8) as append:
            for row in rows:
                append(crops[row])
        table = faces.rows.drop(columns="reason").join(faces.groups).iloc[rows]
        write_table(out / prepared.TABLE, table.assign(crop=np.arange(len(rows))))
        manifest = {
            "format_version": prepared.FORMAT_VERSION,
            "classes": faces.classes,
            "groups": list(faces.groups.columns),
            "demographic": [column_key(name) for name in faces.demographic],
            "from_photos": not faces.crop.aligned,
            "framing": faces.framing,
            "credit": faces.credit,
        }
        write_json(out / prepared.MANIFEST, manifest)
        remove(out / _BEGUN)
    return faces
