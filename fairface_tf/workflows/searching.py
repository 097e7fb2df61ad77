"""Reports with blind spots, from photos and anyone's answers about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow

from fairface_tf.data.label import Label
from fairface_tf.data.store import Image, Store, open_store
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.faces.images import file_problem, upright_rgb
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.inputs import as_column
from fairface_tf.fairness.outcomes import encode_outcomes
from fairface_tf.runtime.progress import log
from fairface_tf.tabular.labels import read_identities
from fairface_tf.traits.describer import PORTRAIT
from fairface_tf.traits.looking import NO_PHOTO, TraitOptions, look_at
from fairface_tf.traits.wrong_labels import doubt_labels
from fairface_tf.workflows.repeated_faces import join_units


@dataclass(frozen=True)
class Photos:
    """The photos of some faces. Each array has an entry per face."""

    store: Store
    rows: np.ndarray  # its place in the store, or NO_PHOTO
    names: np.ndarray
    problems: np.ndarray  # why it has no photo, or ""

    @classmethod
    def open(
        cls, sources: Sequence[Image], names: Any, boxes: np.ndarray, aligned: bool
    ) -> "Photos":
        found = [file_problem(each) if isinstance(each, Path) else "" for each in sources]
        problems = np.array(found, object)
        kept, rows = np.flatnonzero(problems == ""), np.full(len(sources), NO_PHOTO)
        settings = CropSettings(aligned=True) if aligned else PORTRAIT
        if len(kept):
            store = open_store([sources[row] for row in kept.tolist()], boxes[kept], settings)
            problems[kept] = store.problems
            rows[kept] = np.where(store.problems == "", np.arange(len(kept)), NO_PHOTO)
        if (problems != "").all():
            first = sources[0] if isinstance(sources[0], Path) else names[0]
            raise InputError(f"No photo can be read. The first is {first}: {problems[0]}.")
        return cls(store, rows, np.asarray(names, object), problems)

    @classmethod
    def of_images(cls, images: Any, count: int, aligned: bool) -> "Photos":
        """From `count` paths, files' bytes, PIL images or arrays."""
        if isinstance(images, str | bytes | Path) or len(images) != count:
            raise InputError(f"Give a photo for each of the {count:,} labels, in a list.")
        sources = [_source(each) for each in images]
        names = [
            str(each) if isinstance(each, Path) else f"image {n}" for n, each in enumerate(sources)
        ]
        return cls.open(sources, names, np.full((len(sources), 4), np.nan), aligned)

    def crops(self, faces: np.ndarray) -> np.ndarray:
        return np.asarray(self.store.crops[self.rows[faces]])

    def units(self, identities: Any) -> np.ndarray:
        """One number for a person's faces and for copies of a photo."""
        copies = np.where(self.rows == NO_PHOTO, -1, self.store.copies[self.rows])
        if identities is None:
            return join_units(copies, copies)
        return join_units(read_identities(as_column(identities, "identities", len(copies))), copies)

    def notes(self) -> list[str]:
        lost = np.flatnonzero(self.problems != "")
        if not len(lost):
            return []
        return [
            f"Photos that cannot be read: {len(lost):,} of {len(self.rows):,}, the first being "
            f"{self.names[lost[0]]!r} ({self.problems[lost[0]]}). Their rows count in every rate, "
            "but not in the search for blind spots."
        ]


def searched_reports(
    photos: Photos, options: TraitOptions, cases: Mapping[str, dict[str, Any]]
) -> dict[str, FairnessReport]:
    """`cases` holds the arguments of a FairnessReport, with `identities`, by the label's name."""
    answers = {name: _answers(name, case) for name, case in cases.items()}
    codes = np.array([label.codes for label, _ in answers.values()])
    # A sample by one label's classes would bias the rates of the others.
    classes = codes[0] if len(codes) == 1 else np.zeros(codes.shape[1], int)
    rows = np.where((codes >= 0).any(axis=0), photos.rows, NO_PHOTO)
    looks, reports = look_at(photos.store, rows, options, classes), {}
    for name, (label, said) in answers.items():
        table = replace(
            looks.table_for(label),
            notes=[*photos.notes(), *looks.notes],
            doubts=doubt_labels(looks, label, said, cases[name]["identities"]),
            files=photos.names,
        )
        reports[name] = FairnessReport(**cases[name], traits=table)
    return reports


def find_blind_spots(
    images: Any,
    labels: Any,
    predictions: Any = None,
    *,
    traits: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    label: str = "label",
    model: str | None = "siglip",
    aligned: bool = False,
    sample: int | None = None,
    identities: Any = None,
    **keywords: Any,
) -> FairnessReport:
    """Says in words which kinds of face any model fails.

    `print` the report that comes back for its verdict; its `blind_spots()` are a DataFrame.

    Args:
        images: a photo for each face: a path, a file's bytes, a PIL image or a uint8 RGB array.
        labels, predictions, identities, keywords: as `FairnessReport` takes them.
        traits: phrases to search by, besides the vocabulary, such as "wearing a tie".
        ignore: traits or families of them not to search by.
        label: what the model tells, such as "smile". Traits that are the label are left out.
        model: the describer, or None for measured traits alone, with no download but the detector.
        aligned: the images are face crops already.
        sample: the most faces to search.
    """
    options = TraitOptions(model, listed(traits), listed(ignore), sample)
    case = {"labels": labels, "predictions": predictions, "identities": identities, **keywords}
    FairnessReport(**case)  # Its errors should not wait for the photos.
    options.check([str(name) for name in keywords.get("groups", ())] if ignore else ())
    photos = Photos.of_images(images, len(labels), aligned)
    for note in photos.notes():
        log.warning("%s", note)
    case["identities"] = photos.units(identities)
    return searched_reports(photos, options, {label: case})[label]


def _answers(name: str, case: dict[str, Any]) -> tuple[Label, np.ndarray]:
    """The label, and the model's class for each face."""
    keys = "labels", "predictions", "scores", "classes", "positive"
    outcomes, labelled = encode_outcomes(*map(case.get, keys))
    codes, said = np.full((2, len(labelled)), -1)
    codes[labelled], said[labelled] = outcomes.labels, outcomes.predictions
    return Label(name, outcomes.classes, codes), said


def listed(names: Sequence[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _source(image: Any) -> Image:
    if isinstance(image, bytes):
        return image
    if isinstance(image, Pillow.Image):
        return upright_rgb(image)
    if not hasattr(image, "shape"):
        return Path(image if isinstance(image, str | Path) else "")
    pixels = np.atleast_3d(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3):
        raise InputError(
            "An image array is uint8, shaped (height, width, 1 or 3); "
            f"got {pixels.dtype}, {np.shape(image)}."
        )
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
