"""From a recipe to its faces and splits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fairface_tf.data import splits
from fairface_tf.data.faces import Faces, load_faces
from fairface_tf.data.readers import locate, read_source
from fairface_tf.data.readers.listing import Listing
from fairface_tf.data.several_labels import build_joint_table
from fairface_tf.data.table import build_table
from fairface_tf.data.unlabelled import with_unlabelled
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.fairness.groupings import make_groupings
from fairface_tf.recipes import Recipe, make_recipe
from fairface_tf.runtime.progress import log
from fairface_tf.tabular.labels import missing_names
from fairface_tf.tabular.roles import is_race_or_gender
from fairface_tf.tabular.tables import column_key
from fairface_tf.traits.looking import TraitOptions

# With fewer people than this, a fifth of them would leave the report's intervals too wide.
_FEW_FACES, _AUTO_FOLDS = 1000, 4


def open_faces(recipe: Recipe, *, to_train: bool = True) -> Faces:
    data = recipe.data
    listing = read_source(data.source, next(iter(data.labels), None), data.image_key)
    names = data.labels or listing.several_labels or [listing.label]
    if len(names) > 1:
        table = build_joint_table(listing, names, data.groups)
    else:
        smile = recipe.task == "smile"
        table = build_table(listing, names[0], data.groups, smile=smile, votes=data.votes)
    classes = {each.name: each.classes for each in table.several} or {names[0]: table.classes}
    for label, own in classes.items():
        if column_key(label) in listing.demographic or is_race_or_gender(label, own):
            if to_train:
                raise InputError(
                    f"The label '{label}' ({', '.join(own[:3])}) is race, gender or skin tone, "
                    "which only the diversity classifier learns (train_diversity), and which no "
                    "step reports for an image. Use it in data.groups."
                )
            listing.demographic = [*listing.demographic, label if table.several else "label"]
    # Groups that are too many for a report, or unknown, are refused now, not after training.
    make_groupings(table.groups, len(table.rows))
    recipe.debias.columns(list(table.groups), table.balanced_groups)
    crop = _crop_settings(recipe, listing, data.aligned)
    if not to_train and listing.aligned and listing.pixels is not None:
        # No model is waiting for a size, so ready crops keep theirs unless one was asked for.
        side, _, channels = max(np.shape(each) for each in listing.pixels)
        native: dict[str, Any] = {"size": side, "grey": channels == 1}
        crop = replace(crop, **{k: v for k, v in native.items() if k not in data.model_fields_set})
    faces = load_faces(listing, table, crop)
    if data.unlabelled and to_train:
        faces = with_unlabelled(faces, Path(data.unlabelled))
    if not to_train:  # Training says this with its losses, once, however often it opens the faces.
        log_notes(faces)
    return faces


def open_diversity_faces(recipe: Recipe) -> Faces:
    """Faces whose two group columns are race and gender; the label is the race."""
    settings = recipe.diversity
    if not settings.source:
        raise InputError("The recipe needs 'diversity.source', a set with race and gender columns.")
    listing = read_source(settings.source, settings.race, recipe.data.image_key)
    for key in ("race", "gender"):
        if column_key(getattr(settings, key)) not in listing.rows:
            raise InputError(
                f"diversity.{key}: {settings.source} has no column '{getattr(settings, key)}'."
            )
    table = build_table(listing, settings.race, [settings.race, settings.gender])
    for column, values in table.groups.items():
        # Here the groups are what is learnt, so `NA` is no value.
        table.groups[column] = values.mask(values.isin(missing_names(values.unique())), "")
        if len(set(table.groups[column].unique()) - {""}) < 2:
            raise InputError(f"The diversity classifier needs two or more values in '{column}'.")
    unlabelled = (table.groups[settings.gender] == "") & (table.rows["reason"] == "")
    table.rows.loc[unlabelled, "reason"] = "no label"
    crop = _crop_settings(recipe, listing, settings.aligned)
    return load_faces(listing, table, crop)


def _crop_settings(recipe: Recipe, listing: Listing, aligned: bool) -> CropSettings:
    """Photos are framed as the backbone wants them. A store's crops stay as they were framed."""
    eye_distance = listing.eye_distance or recipe.backbone.resolved().eye_distance
    data = recipe.data
    return CropSettings(data.size, data.grey, aligned or listing.aligned, eye_distance, data.refine)


def make_splits(recipe: Recipe, faces: Faces) -> list[splits.Split]:
    """One split; or, with folds, one per fold and a last without test faces, for the export."""
    settings, folds = recipe.split, recipe.split.folds
    if folds == "auto":
        few = len(np.unique(faces.units[faces.usable])) < _FEW_FACES
        folds = (
            _AUTO_FOLDS if few and not (settings.given and splits.has_own_split(faces)) else None
        )
    if folds:
        return splits.folds(faces, folds, settings.validation, recipe.seed)
    return [splits.holdout(faces, settings.validation, settings.test, recipe.seed, settings.given)]


def anchored(recipe: Recipe, with_data: bool = True) -> Recipe:
    """The recipe with its paths made absolute, so that a run can be opened from anywhere."""

    def absolute(path: str | None) -> str | None:
        return path and str(Path(path).expanduser().absolute())

    backbone, diversity = recipe.backbone, recipe.diversity
    changes = {
        "data.source": locate(recipe.data.source) if with_data else recipe.data.source,
        "data.unlabelled": absolute(recipe.data.unlabelled),
        "backbone.weights": absolute(backbone.weights),
        "backbone.name": absolute(backbone.name)
        if backbone.name.endswith(".keras")
        else backbone.name,
        "diversity.run": absolute(diversity.run),
    }
    if diversity.source and not diversity.run:
        try:
            changes["diversity.source"] = locate(diversity.source)
        except InputError as error:
            raise InputError(f"{error} To train without it, set diversity.source=null.") from None
    return make_recipe(recipe.model_dump(), changes)


def trait_options(recipe: Recipe, columns: Sequence[str]) -> TraitOptions:
    """`columns` are the group columns, which are no phrases."""
    options = TraitOptions(**recipe.traits.model_dump())
    return options.with_phrases_of(recipe.debias.traits or (), columns)


def checked_traits(recipe: Recipe, faces: Faces) -> TraitOptions:
    """Any mistake in them, or a failed download, shows now and not after training."""
    options = trait_options(recipe, list(faces.groups))
    options.check(list(faces.groups))
    return options


def require_one_label(faces: Faces, step: str) -> None:
    if faces.several:
        raise InputError(f"{step} takes one label at a time: set data.label={faces.label_name}.")


def log_notes(faces: Faces) -> None:
    for note in faces.notes:
        log.info("%s", note)
