"""From a photo to the upright crops that models see. Training and prediction both come here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairface_tf.faces import geometry, images
from fairface_tf.faces.detection import Detection, Detector, overlap

# Raise this whenever a photo may give another crop, so that cached crops are made again.
CROP_VERSION = 2
# Where the five landmarks land, as fractions of the crop's side.
LANDMARKS = geometry.template(0.36, (0.5, 0.534))
# How a crop was found. The last two are the paper's fallbacks for a face that the detector misses.
DETECTED, ALIGNED, GIVEN_BOX, WHOLE_IMAGE = "detected", "aligned", "given_box", "whole_image"
MISSES = (GIVEN_BOX, WHOLE_IMAGE)


@dataclass(frozen=True)
class CropSettings:
    size: int = 160
    grey: bool = False
    aligned: bool = False


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray
    box: np.ndarray
    found: str


class Cropper:
    def __init__(self, settings: CropSettings, framing: Mapping[str, Any] | None = None) -> None:
        """With the `framing` of a set of ready crops, photos are cropped to look like those."""
        self.settings, self.framing = settings, framing
        self.detector = None if settings.aligned and not framing else Detector()

    def subject(self, photo: np.ndarray, box: np.ndarray | None = None) -> Crop:
        """The face that a label describes: the one in the given box, else the most prominent."""
        faces = self.detector.find(photo) if self.detector else []
        if box is not None:
            faces = [face for face in faces if overlap(face.box, box) > 0.5]
            centre = box[:2] + box[2:] / 2
            faces.sort(key=lambda face: float(np.linalg.norm(face.landmarks.mean(0) - centre)))
        return self._aligned(photo, faces[0]) if faces else self._as_given(photo, box)

    def everyone(self, photo: np.ndarray) -> list[Crop]:
        """Every face, starting with the crop that `subject` gives."""
        if self.framing and max(photo.shape[:2]) <= max(self.framing["side"], self.settings.size):
            return [replace(self._as_given(photo, None), found=ALIGNED)]
        faces = self.detector.find(photo) if self.detector else []
        return [self._aligned(photo, face) for face in faces] or [self._as_given(photo, None)]

    def _aligned(self, photo: np.ndarray, face: Detection) -> Crop:
        assert self.detector
        size, framing = self.settings.size, self.framing
        side, places = (framing["side"], framing["landmarks"]) if framing else (size, LANDMARKS)
        matrix = geometry.similarity(self.detector.refine(photo, face), np.multiply(places, side))
        pixels = images.resize(geometry.warp(photo, matrix, side), size, self.settings.grey)
        return Crop(pixels, face.box, DETECTED)

    def _as_given(self, photo: np.ndarray, box: np.ndarray | None) -> Crop:
        found, region = WHOLE_IMAGE, photo
        if box is not None:
            (left, top), (right, bottom) = np.array([box[:2], box[:2] + box[2:]], int).clip(0)
            if photo[top:bottom, left:right].size:
                found, region = GIVEN_BOX, photo[top:bottom, left:right]
        if box is None or found == WHOLE_IMAGE:
            box = np.array([0, 0, *photo.shape[1::-1]])
        pixels = images.resize(region, self.settings.size, self.settings.grey)
        return Crop(pixels, box, found if self.detector else ALIGNED)
