"""The repair, for a user's own Keras model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairface_tf.data.label import Label
from fairface_tf.debiasing.arrays import one_hot
from fairface_tf.debiasing.repairing import Repairer
from fairface_tf.errors import InputError
from fairface_tf.traits.looking import TraitOptions
from fairface_tf.workflows.searching import Photos, listed


@dataclass(frozen=True)
class OwnRepair:
    """Give `fit` the `targets`, with `repair_loss`; or, with any loss, the weaker `weights`."""

    shortcuts: list[str]  # the traits that are balanced away
    left_alone: list[str]  # those taken for the label or its evidence
    targets: np.ndarray
    weights: np.ndarray


def find_repair(
    images: Any,
    labels: Any,
    *,
    label: str = "label",
    traits: Sequence[str] | str | None = None,
    ignore: Sequence[str] | str = (),
    model: str | None = "siglip",
    aligned: bool = False,
    identities: Any = None,
    epochs: int = 1,
) -> OwnRepair:
    """Finds the traits that training faces tie a label to, and what makes them useless.

    Args:
        images, label, ignore, model, aligned, identities: as `find_blind_spots` takes them.
        labels: a class for each face. The model's outputs are the classes in sorted order.
        traits: balance on just these traits, families or phrases.
        epochs: for how many a pretrained network will be tuned, which sets the repair's strength.
    """
    targets, named = one_hot(labels), None if traits is None else listed(traits)
    options = TraitOptions(model, ignore=listed(ignore)).with_phrases_of(named or ())
    options.check()
    photos = Photos.of_images(images, len(targets), aligned)
    if lost := np.flatnonzero(photos.problems != "").tolist():
        raise InputError(f"{photos.names[lost[0]]} cannot be read: {photos.problems[lost[0]]}.")
    classes = np.unique(labels) if np.ndim(labels) == 1 else range(targets.shape[1])
    names = [*map(str, classes), "another"][: targets.shape[1]]
    own = Label(label, names, targets.argmax(axis=1))
    repairer = Repairer(photos.store, photos.rows, photos.units(identities), options, named)
    found, left_alone = repairer.find(own)
    repair = repairer.repair(own, found, left_alone)
    return OwnRepair(
        [each.trait for each in found], left_alone, repair.packed(epochs), repair.weights()
    )
