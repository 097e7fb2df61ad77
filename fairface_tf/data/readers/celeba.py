"""CelebA, as its authors publish it (`.txt`) or as Kaggle's copy has it (`.csv`)."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.listing import Listing, decoded, read_words, words_table
from fairface_tf.errors import InputError
from fairface_tf.tabular.columns import FLAGS, value_key
from fairface_tf.tabular.tables import column_key, read_table

_IMAGES = ("img_align_celeba/img_align_celeba", "img_align_celeba", "Img/img_align_celeba")
_ANSWERS = {key: "yes" if flag else "no" for key, flag in FLAGS.items()}
_SPLITS = {"0": "train", "1": "validation", "2": "test"}


def read(folder: Path) -> Listing | None:
    attributes = _find(folder, "list_attr_celeba")
    if attributes is None:
        return None
    images = next((name for name in _IMAGES if (folder / name).is_dir()), None)
    if images is None:
        raise InputError(f"{folder} has CelebA's attributes but no img_align_celeba folder.")
    if attributes.suffix == ".csv":
        rows = read_table(attributes, ["image_id"])
    else:
        # A line with the count, a line of names, then the faces.
        lines = read_words(attributes)
        names = [column_key(name) for header in lines[1:2] for name in header]
        rows = words_table(attributes, lines[2:], ["image_id", *names])
    for name in rows.columns.drop("image_id"):
        rows[name] = decoded(rows[name], _ANSWERS)
    if partition := _find(folder, "list_eval_partition"):
        rows["split"] = decoded(decoded(rows["image_id"], _by_image(partition)), _SPLITS)
    if identities := _find(folder, "identity_CelebA"):
        rows["identity"] = decoded(rows["image_id"], _by_image(identities))
    rows["file"] = f"{images}/" + rows.pop("image_id")
    return Listing(
        rows,
        folder,
        label="smiling",
        groups=["male"] if "male" in rows else [],
        demographic=("male",),
        credit="CelebA (Liu, Luo, Wang and Tang, ICCV 2015), for non-commercial research.",
    )


def _find(folder: Path, stem: str) -> Path | None:
    places = (
        folder / sub / f"{stem}.{end}" for sub in ("", "Anno", "Eval") for end in ("txt", "csv")
    )
    return next((path for path in places if path.is_file()), None)


def _by_image(path: Path) -> dict[str, str]:
    table: pd.DataFrame = (
        read_table(path, ["image_id"])
        if path.suffix == ".csv"
        else words_table(path, read_words(path), ["image_id", "value"])
    )
    if table.empty or len(table.columns) < 2:
        raise InputError(f"{path} should hold each image's name and its value.")
    return dict(
        zip(
            table["image_id"].map(value_key), table.drop(columns="image_id").iloc[:, 0], strict=True
        )
    )
