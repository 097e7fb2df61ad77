"""Traits that are read off pixels and landmarks, with no model. None of them is ever stored."""

import cv2
import numpy as np

from fairface_tf.data.store import Store
from fairface_tf.faces.alignment import MISSES
from fairface_tf.fairness.traits import Trait
from fairface_tf.runtime.progress import track

SKIN_TONE, NO_FACE = "skin tone", "no face found"
# By name: the family, and the words for the faces that score high and low.
MEASURED = {
    "blur": ("sharpness", "the blurriest {share} of photos", "the sharpest {share} of photos"),
    "light": ("light", "the brightest {share} of photos", "the darkest {share} of photos"),
    "contrast": (
        "light",
        "the {share} of photos with the most contrast",
        "the {share} of photos with the least contrast",
    ),
    "colour": ("colour", "the most colourful {share} of photos", "the greyest {share} of photos"),
    "colour cast": ("colour", "the reddest {share} of photos", "the bluest {share} of photos"),
    SKIN_TONE: (
        "race",
        "the {share} of faces whose skin looks darkest",
        "the {share} of faces whose skin looks lightest",
    ),
    "face size": (
        "sharpness",
        "the largest {share} of faces, in pixels",
        "the smallest {share} of faces, in pixels",
    ),
    "pose": (
        "pose",
        "the {share} of faces that are turned furthest aside",
        "the most frontal {share} of faces",
    ),
    "pose to one side": (
        "pose",
        "the {share} of faces that are turned furthest to the picture's right",
        "the {share} of faces that are turned furthest to the picture's left",
    ),
    "pose up or down": (
        "pose",
        "the {share} of faces that look furthest down",
        "the {share} of faces that look furthest up",
    ),
    "head tilt": ("pose", "the most tilted {share} of faces", ""),
}
_GREY = 0.03  # A photo with less colour than this has no cast.
_OF_PIXELS = ("blur", "light", "contrast", "colour", "colour cast", SKIN_TONE)


def measured_traits(store: Store, rows: np.ndarray) -> list[Trait]:
    """Ready crops have no landmarks, and so no pose or size."""
    places = store.settings.landmarks * store.crops.shape[1]
    crops = (store.crops[row] for row in track(rows, "Measuring faces", len(rows)))
    columns = np.array([_of_pixels(crop, places) for crop in crops]).reshape(-1, len(_OF_PIXELS)).T
    scores = dict(zip(_OF_PIXELS, columns, strict=True)) | _of_landmarks(store.landmarks[rows])
    traits = [
        Trait(name, "measured", scores[name], high, low, family, private=name == SKIN_TONE)
        for name, (family, high, low) in MEASURED.items()
        if len(np.unique(scores[name])) > 1
    ]
    if (missed := np.isin(store.found[rows], MISSES)).any():
        whom = "photos in which the detector found no face"
        traits.append(Trait(NO_FACE, "detected", np.where(missed, 1, -1), whom, family=NO_FACE))
    return traits


def _of_pixels(crop: np.ndarray, places: np.ndarray) -> tuple[float, ...]:
    """Each but light is a ratio, so that a dark photo does not also pass for blurred or grey."""
    (left, eyes), (right, _), *_, (_, mouth) = places
    apart = right - left

    def part(margin: float, top: float, bottom: float) -> tuple[slice, slice]:
        down = slice(round(top), round(bottom) + 1)
        return down, slice(round(left - margin * apart), round(right + margin * apart) + 1)

    face = part(0.3, eyes - 0.3 * apart, mouth + 0.2 * apart)
    cheeks = part(0.1, eyes + 0.25 * apart, eyes + 0.6 * apart)
    rgb = crop if crop.shape[2] == 3 else np.repeat(crop, 3, axis=2)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    own = grey[face]
    fine, coarse = (cv2.GaussianBlur(own, (0, 0), apart * share) for share in (0.03, 0.09))
    blur = np.log((np.std(fine - coarse) + 0.05) / (np.std(own - fine) + 0.05))
    # Highlights show the exposure. The face alone would show its skin.
    low, highlights = np.quantile(grey[::2, ::2], (0.03, 0.97)) + 1
    red, green, blue = cv2.split(rgb[face].astype(np.float32))
    level = own.mean() + 1
    colour = (np.abs(red - green) + np.abs(green - blue)).mean() / level
    cast = (red - blue).mean() / level if colour > _GREY else np.nan
    skin = -np.median(grey[cheeks]) / np.sqrt(highlights)
    return blur, highlights, 1 - low / highlights, colour, cast, skin


def _of_landmarks(landmarks: np.ndarray) -> dict[str, np.ndarray]:
    # As complex numbers, a division turns the face upright and scales it.
    left_eye, right_eye, nose, left_mouth, right_mouth = (landmarks @ [1, 1j]).T
    eyes, mouth = (left_eye + right_eye) / 2, (left_mouth + right_mouth) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        offset = (nose - eyes) / (mouth - eyes) * 1j
    return {
        "face size": np.abs(mouth - eyes),
        "pose": np.abs(offset.real),
        "pose to one side": offset.real,
        "pose up or down": offset.imag,
        "head tilt": np.abs(np.angle(right_eye - left_eye)),
    }
