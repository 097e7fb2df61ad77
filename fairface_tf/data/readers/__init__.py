"""Tells what kind of source a name or path is, and hands it to the reader for that kind."""

from pathlib import Path

from fairface_tf.data import synthetic
from fairface_tf.data.readers import (
    celeba,
    ck_plus,
    fairface,
    fer,
    folders,
    fotw,
    genki,
    hugging_face,
    mtfl,
    own_table,
    prepared,
    tfds_set,
    utkface,
)
from fairface_tf.data.readers.listing import Listing, split_name, subfolders
from fairface_tf.errors import InputError, suggestion
from fairface_tf.faces.photo_files import find_images
from fairface_tf.storage.locations import data_root

# Sets that are known by the names of their own files.
_KNOWN_SETS = (fairface, genki, mtfl, fer, celeba, fotw, ck_plus)


def locate(source: str) -> str:
    """The source in a form that holds in any working directory."""
    if source.startswith(("synthetic:", "tfds:")):
        return source
    for path in (Path(source).expanduser(), data_root() / source):
        if source and path.exists():
            return str(path.absolute())
    also = "" if Path(source).is_absolute() else f" here or in {data_root()} (FAIRFACE_TF_DATA)"
    raise InputError(f"There is no folder or file '{source}'{also}.")


def read_source(source: str, label: str | None = None, image_key: str = "image") -> Listing:
    scheme, _, name = source.partition(":")
    if scheme == "synthetic":
        return _synthetic(name)
    if scheme == "tfds":
        return tfds_set.read(name, label, image_key)
    path = Path(locate(source))
    if path.is_file() and not _belongs_to_its_folder(path):
        return own_table.read(path, label)
    folder = path if path.is_dir() else path.parent
    if listing := prepared.read(folder) or _described(folder, label):
        return listing
    files = [photo.relative_to(folder).as_posix() for photo in find_images(folder)]
    if listing := utkface.read(folder, files) or folders.read(folder, files):
        return listing
    raise InputError(
        f"{path} holds neither a known data set nor a folder of images per class. "
        "For a table, name the table's file itself."
    )


def _described(folder: Path, label: str | None) -> Listing | None:
    """A set that brings its own table, here or inside folders that only wrap it."""
    for reader in _KNOWN_SETS:
        if listing := reader.read(folder):
            return listing
    if listing := hugging_face.read(folder, label):
        return listing
    inner = subfolders(folder)
    wraps = len(inner) == 1 and not split_name(inner[0].name)
    return _described(inner[0], label) if wraps else None


def _belongs_to_its_folder(file: Path) -> bool:
    """Whether the file is a known set's own table, which that set's reader must interpret."""
    if file.name == prepared.TABLE:
        return (file.parent / prepared.MANIFEST).is_file()
    if file.name == "labels.txt":
        return (file.parent / "files").is_dir()
    known = ("list_attr_celeba.", "gender_fex_", "GENKI-4K_")
    return file.name in (*fer.PIXELS, fer.VOTES) or file.name.startswith(known)


def _synthetic(name: str) -> Listing:
    if name not in synthetic.SETS:
        raise InputError(f"There is no synthetic set '{name}'. {suggestion(name, synthetic.SETS)}")
    rows, pixels = synthetic.make(name)
    credit = "Synthetic faces, drawn by this package. They say nothing about real people."
    return Listing(rows, Path(), groups=("kind",), pixels=pixels, aligned=True, credit=credit)
