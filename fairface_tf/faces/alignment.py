"""From a photo to the upright crops that models see. Training and prediction both come here."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fairface_tf.faces import geometry, images
from fairface_tf.faces.detection import Detection, Detector, overlap
from fairface_tf.faces.eyes import refine_eyes
from fairface_tf.faces.turning import View, upright_view

# Raise this whenever a photo may give another crop, so that cached crops are made again.
CROP_VERSION = 2
# How a crop was found. The last two are the paper's fallbacks for a face that the detector misses.
DETECTED, ALIGNED, GIVEN_BOX, WHOLE_IMAGE = "detected", "aligned", "given_box", "whole_image"
MISSES = (GIVEN_BOX, WHOLE_IMAGE)


@dataclass(frozen=True)
class CropSettings:
    size: int = 160
    grey: bool = False
    aligned: bool = False
    eye_distance: float = 0.36  # as a share of the side; less takes in more of the head
    refine: bool = True  # measure the landmarks again on a close-up, and move them onto the eyes

    @property
    def landmarks(self) -> np.ndarray:
        """Where the five landmarks land, (5, 2), as fractions of the side."""
        return geometry.template(self.eye_distance, (0.5, 0.534))

    def to_dict(self) -> dict[str, Any]:
        """The last two go unsaid at their defaults, so that keys from before them still hold."""
        usual = {"eye_distance": CropSettings.eye_distance, "refine": CropSettings.refine}
        return {key: value for key, value in asdict(self).items() if usual.get(key) != value}


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # (size, size, 1 or 3) uint8
    box: np.ndarray  # x, y, width and height, inside the photo as it was given
    found: str
    landmarks: np.ndarray | None = None  # (5, 2), in the upright photo, if the face was detected


class Cropper:
    def __init__(self, settings: CropSettings, framing: Mapping[str, Any] | None = None) -> None:
        """With the `framing` of a set of ready crops, photos are cropped to look like those."""
        self.settings, self.framing = settings, framing
        self.detector = None if settings.aligned and not framing else Detector()

    def subject(self, photo: np.ndarray, box: np.ndarray | None = None) -> Crop:
        """The face that a label describes: the one in the given box, else the most prominent.

        `photo` is (height, width, 3) uint8, any way up. `box` is x, y, width and height in it.
        """
        return self.subject_in(upright_view(photo, self.detector), box)

    def subject_in(self, view: View, box: np.ndarray | None = None) -> Crop:
        """As `subject`, for a photo whose turn is settled."""
        faces = view.faces
        if box is not None:
            box = view.box_as_turned(box)
            faces = [face for face in faces if overlap(face.box, box) > 0.5]
            centre = box[:2] + box[2:] / 2
            faces.sort(key=lambda face: float(np.linalg.norm(face.landmarks.mean(0) - centre)))
        return self._aligned(view, faces[0]) if faces else self._as_given(view, box)

    def everyone(self, photo: np.ndarray) -> list[Crop]:
        """Every face, starting with the crop that `subject` gives; none if there is no face.

        An image that is taken for a ready crop counts as one face.
        """
        largest_crop = max(self.framing["side"], self.settings.size) if self.framing else 0
        if not self.detector or max(photo.shape[:2]) <= largest_crop:
            return [self._as_given(View(photo, 0, None), None)]
        view = upright_view(photo, self.detector)
        return [self._aligned(view, face) for face in view.faces]

    def _aligned(self, view: View, face: Detection) -> Crop:
        size, framing = self.settings.size, self.framing
        side = framing["side"] if framing else size
        places = framing["landmarks"] if framing else self.settings.landmarks
        landmarks = face.landmarks
        if self.settings.refine:
            landmarks = refine_eyes(view.photo, view.close_up(face).landmarks)
        matrix = geometry.similarity(landmarks, np.multiply(places, side))
        pixels = images.resize(geometry.warp(view.photo, matrix, side), size, self.settings.grey)
        return Crop(pixels, view.box_as_given(face.box), DETECTED, landmarks)

    def _as_given(self, view: View, box: np.ndarray | None) -> Crop:
        photo = view.photo
        found, region = WHOLE_IMAGE, photo
        if box is not None:
            (left, top), (right, bottom) = np.array([box[:2], box[:2] + box[2:]], int).clip(0)
            if photo[top:bottom, left:right].size:
                found, region = GIVEN_BOX, photo[top:bottom, left:right]
        if box is None or found == WHOLE_IMAGE:
            box = np.array([0, 0, *photo.shape[1::-1]])
        pixels = images.resize(region, self.settings.size, self.settings.grey)
        return Crop(pixels, view.box_as_given(box), found if view.detector else ALIGNED)
