"""Writes a source's faces to a folder that any later step can take as its source."""

from pathlib import Path

from fairface_tf.data.faces import Faces, require_usable
from fairface_tf.data.readers import locate, prepared
from fairface_tf.errors import InputError
from fairface_tf.recipes import Recipe
from fairface_tf.storage.ledger import STORE
from fairface_tf.storage.outputs import Output, written_in
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.run_folder import REJECTED
from fairface_tf.workflows.sources import open_faces

_FILES = (prepared.MANIFEST, prepared.TABLE, prepared.CROPS, REJECTED)


def prepare(recipe: Recipe, out: Path) -> Faces:
    if Path(locate(recipe.data.source)).resolve() in (
        out.resolve(),
        out.resolve() / prepared.TABLE,
    ):
        raise InputError(f"{out} is the source, which a store would hide. Choose another --out.")
    output = Output(out, STORE)
    output.check(_FILES)
    faces = open_usable_faces(recipe, output)
    with output.replacing(_FILES) as staging:
        write_table(staging / REJECTED, faces.rejected)
        prepared.write(staging, faces)
    return faces


def open_usable_faces(recipe: Recipe, output: Output) -> Faces:
    """If there is none, lists the reasons first, unless that would spoil an earlier result."""
    faces = open_faces(recipe, to_train=False)
    earlier = {name for name, each in written_in(output.folder).items() if each.kind == output.kind}
    if not len(faces.usable) and earlier <= {REJECTED}:
        with output.replacing([REJECTED]) as staging:
            write_table(staging / REJECTED, faces.rejected)
    require_usable(faces)
    return faces
