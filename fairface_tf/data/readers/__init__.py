"""Tells what kind of source a name or path is, and hands it to the reader for that kind."""

from pathlib import Path

from fairface_tf.data import synthetic
from fairface_tf.data.readers import (
    celeba,
    csv_table,
    fairface,
    fer,
    folders,
    fotw,
    genki,
    mtfl,
    prepared,
    tfds_set,
    utkface,
)
from fairface_tf.data.readers.listing import Listing
from fairface_tf.errors import InputError, suggestion
from fairface_tf.storage.locations import data_root

# In order of how sure their signs are; any folder with images in subfolders suits the last.
_FOLDER_READERS = (prepared, fairface, genki, mtfl, fer, celeba, fotw, utkface, folders)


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
        return tfds_set.read(name, image_key)
    path = Path(locate(source))
    if path.is_file() and not _belongs_to_its_folder(path):
        return csv_table.read(path, label)
    for reader in _FOLDER_READERS:
        if listing := reader.read(path if path.is_dir() else path.parent):
            return listing
    raise InputError(
        f"{path} holds neither a known data set nor a folder of images per class. "
        "For a table, name the CSV file itself."
    )


def _belongs_to_its_folder(file: Path) -> bool:
    """Whether the file is a known set's own table, which that set's reader must interpret."""
    if file.name == prepared.TABLE:
        return (file.parent / prepared.MANIFEST).is_file()
    return file.name.startswith(("fer2013", "list_attr_celeba", "gender_fex_"))


def _synthetic(name: str) -> Listing:
    if name not in synthetic.SETS:
        raise InputError(f"There is no synthetic set '{name}'. {suggestion(name, synthetic.SETS)}")
    rows, pixels = synthetic.make(name)
    credit = "Synthetic faces, drawn by this package. They say nothing about real people."
    return Listing(rows, Path(), groups=("kind",), pixels=pixels, aligned=True, credit=credit)
