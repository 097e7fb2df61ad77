"""Finding faces and their five landmarks with OpenCV's YuNet."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fairface_tf.errors import InputError
from fairface_tf.faces import geometry
from fairface_tf.storage.hub import HubFile, fetch
from fairface_tf.storage.locations import models_folder

WEIGHTS = "face_detection_yunet_2023mar.onnx"
_SOURCE = HubFile(
    "opencv/face_detection_yunet", "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310", WEIGHTS
)

# (canvas side, share of it that the photo fills, least confidence). YuNet misses a face that fills
# the frame, hence the margin. Finer canvases offer more chances of a false face, so ask for more.
_COARSE, _RETRY = (160, 0.75, 0.6), (320, 0.75, 0.7)
SMALL_PHOTO = 320
_FINER = {SMALL_PHOTO: (640, 0.95, 0.8), 1280: (1920, 0.98, 0.8)}  # for photos longer than the key
_CLOSE_UP = 96
_NEAR = _CLOSE_UP / 6
_CLOSE_UP_TEMPLATE = geometry.template(26, (48, 48))
_per_thread = threading.local()


@dataclass(frozen=True, eq=False)
class Detection:
    box: np.ndarray  # x, y, width, height
    landmarks: np.ndarray  # (5, 2), in the order of geometry.template
    score: float


@dataclass(frozen=True)
class CloseUp:
    """A second look at a face. YuNet's landmarks are noisy and lean to one side."""

    pixels: np.ndarray
    score: float  # YuNet's on `pixels`, averaged with their mirror image's; 0 for no face
    landmarks: np.ndarray  # in the photo, averaged over all three looks
    confidence: float  # that this is an upright face: about 0.9 for a clear one


def detector_weights() -> Path:
    """The copy in the models folder, or else the publisher's, downloaded once."""
    otherwise = ", or set data.aligned=true for ready crops"
    return fetch(_SOURCE, models_folder() / WEIGHTS, "the face detector", otherwise)


def overlap(box: np.ndarray, other: np.ndarray) -> float:
    """The share of the smaller box that lies inside the larger."""
    sides = np.minimum(box[:2] + box[2:], other[:2] + other[2:]) - np.maximum(box[:2], other[:2])
    return float(sides.clip(0).prod() / max(min(box[2:].prod(), other[2:].prod()), 1))


class Detector:
    """Safe to share between threads, and to send to another process."""

    def __init__(self) -> None:
        self.weights = detector_weights()

    def find(self, photo: np.ndarray, retry: bool = True) -> list[Detection]:
        """Every face, the photo's subject (large and central) first.

        With `retry`, a photo that shows none is scanned once more, on a slower canvas.
        """
        passes = [_COARSE, *(fine for side, fine in _FINER.items() if max(photo.shape) > side)]
        candidates = [face for canvas in passes for face in self._scan(photo, *canvas)]
        if retry and not candidates:
            candidates = self._scan(photo, *_RETRY)
        faces: list[Detection] = []
        for face in candidates:
            for place, kept in enumerate(faces):
                if overlap(face.box, kept.box) >= 0.5:
                    # A small face scores low on the coarse canvas, however clear it is.
                    faces[place] = replace(kept, score=max(kept.score, face.score))
                    break
            else:
                faces.append(face)
        extent = np.array(photo.shape[1::-1])

        def prominence(face: Detection) -> float:
            off_centre = np.linalg.norm((face.box[:2] + face.box[2:] / 2) / extent - 0.5)
            return float(face.box[2] * np.exp(-3 * off_centre))

        return sorted(faces, key=prominence, reverse=True)

    def close_up(self, photo: np.ndarray, face: Detection) -> CloseUp:
        """Looks at one of the photo's faces again, at a fixed size and both ways round."""
        matrix = geometry.similarity(face.landmarks, _CLOSE_UP_TEMPLATE)
        pixels = geometry.warp(photo, matrix, _CLOSE_UP)
        first = geometry.apply(matrix, face.landmarks)
        again, score = self._nearest(pixels, first)
        mirrored, mirrored_score = self._nearest(pixels[:, ::-1], first)
        score = (score + mirrored_score) / 2
        landmarks, disagreement = face.landmarks, _NEAR
        if again is not None and mirrored is not None:
            mirrored = mirrored[geometry.MIRRORED] * [-1, 1] + [_CLOSE_UP - 1, 0]
            landmarks = geometry.undo(matrix, (first + again + 2 * mirrored) / 4)
            disagreement = float(np.linalg.norm(again - mirrored, axis=1).mean())
        # An upside-down face scores a little lower, and its landmarks move from look to look.
        confidence = 0.75 * face.score + 0.25 * score - 0.003 * disagreement
        return CloseUp(pixels, score, landmarks, confidence)

    def best_score(self, canvas: np.ndarray) -> float:
        """Of any face in a square picture whose side is a multiple of 32; 0 for none."""
        return float(self._run(canvas)[:, 14].max(initial=0))

    def _nearest(self, pixels: np.ndarray, near: np.ndarray) -> tuple[np.ndarray | None, float]:
        """The landmarks and score of the face that lies at `near` in a close-up."""
        rows = self._run(pixels)
        found = rows[:, 4:14].reshape(-1, 5, 2)
        distances = np.linalg.norm(found.mean(axis=1) - near.mean(axis=0), axis=1)
        if not (distances < _NEAR).any():
            return None, 0.0
        return found[distances.argmin()], float(rows[distances.argmin(), 14])

    def _scan(self, photo: np.ndarray, side: int, fill: float, least: float) -> list[Detection]:
        extent = np.array(photo.shape[1::-1])
        width, height = np.maximum(1, np.round(extent * side * fill / extent.max())).astype(int)
        left, top = (side - width) // 2, (side - height) // 2
        canvas = np.zeros((side, side, 3), np.uint8)
        canvas[top : top + height, left : left + width] = cv2.resize(
            photo, (width, height), interpolation=cv2.INTER_AREA
        )
        scale = extent / (width, height)
        return [
            Detection(
                np.concatenate([(row[:2] - (left, top)) * scale, row[2:4] * scale]),
                (row[4:14].reshape(5, 2) - (left, top)) * scale,
                float(row[14]),
            )
            for row in self._run(canvas)
            if row[14] >= least
        ]

    def _run(self, canvas: np.ndarray) -> np.ndarray:
        # A network keeps state and is slow to reshape: one for each thread and canvas size.
        networks, key = vars(_per_thread), f"{self.weights} {len(canvas)}"
        if key not in networks:
            cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
            try:
                networks[key] = cv2.FaceDetectorYN.create(
                    str(self.weights), "", canvas.shape[:2], 0.5
                )
            except cv2.error as error:
                raise InputError(f"{self.weights} is not the YuNet face detector.") from error
        _, rows = networks[key].detect(cv2.cvtColor(canvas, cv2.COLOR_RGB2BGR))
        return np.empty((0, 15)) if rows is None else rows.astype(np.float64)
