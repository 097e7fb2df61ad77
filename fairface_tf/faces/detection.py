"""Finding faces and their five landmarks with OpenCV's YuNet."""

import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fairface_tf.errors import InputError
from fairface_tf.faces import geometry
from fairface_tf.faces.eyes import refine_eyes
from fairface_tf.storage.locations import models_folder

WEIGHTS = "face_detection_yunet_2023mar.onnx"
_REPOSITORY = "opencv/face_detection_yunet"
_REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"

# (canvas side, share of it that the photo fills, least confidence). YuNet misses a face that fills
# the frame, hence the margin. Finer canvases offer more chances of a false face, so ask for more.
_COARSE, _RETRY = (160, 0.75, 0.6), (320, 0.75, 0.7)
_FINER = {320: (640, 0.95, 0.8), 1280: (1920, 0.98, 0.8)}  # for photos longer than the key
_CLOSE_UP = 96
_CLOSE_UP_TEMPLATE = geometry.template(26, (48, 48))
_per_thread = threading.local()


@dataclass(frozen=True)
class Detection:
    box: np.ndarray  # x, y, width, height
    landmarks: np.ndarray  # (5, 2), in the order of geometry.template


def detector_weights() -> Path:
    """The copy in the models folder, or else the publisher's, downloaded once."""
    local = models_folder() / WEIGHTS
    if local.is_file():
        return local
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, WEIGHTS, revision=_REVISION))
    except Exception as error:  # The client's errors share no narrower base.
        raise InputError(
            f"The face detector is not at {local} and could not be downloaded. Get it from "
            f"https://huggingface.co/{_REPOSITORY}, or set data.aligned=true for ready crops."
        ) from error


def overlap(box: np.ndarray, other: np.ndarray) -> float:
    """The share of the smaller box that lies inside the larger."""
    sides = np.minimum(box[:2] + box[2:], other[:2] + other[2:]) - np.maximum(box[:2], other[:2])
    return float(sides.clip(0).prod() / max(min(box[2:].prod(), other[2:].prod()), 1))


class Detector:
    """Safe to share between threads, and to send to another process."""

    def __init__(self) -> None:
        self.weights = detector_weights()

    def find(self, photo: np.ndarray) -> list[Detection]:
        """Every face, the photo's subject (large and central) first."""
        passes = [_COARSE, *(fine for side, fine in _FINER.items() if max(photo.shape) > side)]
        candidates = [face for canvas in passes for face in self._scan(photo, *canvas)]
        faces: list[Detection] = []
        for face in candidates or self._scan(photo, *_RETRY):
            if all(overlap(face.box, kept.box) < 0.5 for kept in faces):
                faces.append(face)
        extent = np.array(photo.shape[1::-1])

        def prominence(face: Detection) -> float:
            off_centre = np.linalg.norm((face.box[:2] + face.box[2:] / 2) / extent - 0.5)
            return float(face.box[2] * np.exp(-3 * off_centre))

        return sorted(faces, key=prominence, reverse=True)

    def refine(self, photo: np.ndarray, face: Detection) -> np.ndarray:
        """Better landmarks. YuNet's are noisy and lean to one side: look again, both ways round."""
        matrix = geometry.similarity(face.landmarks, _CLOSE_UP_TEMPLATE)
        close_up = geometry.warp(photo, matrix, _CLOSE_UP)
        first = geometry.apply(matrix, face.landmarks)
        again, mirrored = (
            self._nearest_landmarks(view, first) for view in (close_up, close_up[:, ::-1])
        )
        if again is None or mirrored is None:
            return refine_eyes(photo, face.landmarks)
        mirrored = mirrored[geometry.MIRRORED] * [-1, 1] + [_CLOSE_UP - 1, 0]
        return refine_eyes(photo, geometry.undo(matrix, (first + again + 2 * mirrored) / 4))

    def _nearest_landmarks(self, close_up: np.ndarray, near: np.ndarray) -> np.ndarray | None:
        found = self._run(close_up)[:, 4:14].reshape(-1, 5, 2)
        distances = np.linalg.norm(found.mean(axis=1) - near.mean(axis=0), axis=1)
        return found[distances.argmin()] if (distances < _CLOSE_UP / 6).any() else None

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
