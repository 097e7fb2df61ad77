"""Moves a detector's rough eye landmarks onto the eyes.

YuNet is built to find faces, and its eyes are often a tenth of the eye distance out. Each spot near
its guess is scored on cues that mark an eye; the answer is the mean spot under a softmax.
"""

import cv2
import numpy as np

from fairface_tf.faces import geometry

_SIDE = 64
_TEMPLATE = geometry.template(32, (31.5, 47.3))
_REACH = 9
_WINDOW = np.s_[31 - _REACH : 32 + _REACH, 16 - _REACH : 17 + _REACH]
_SPOTS = np.mgrid[_WINDOW][::-1].reshape(2, -1).T
# These weights were tuned on the first 2,000 rows of MTFL; benchmarks.landmarks scores the rest.
_CUE_WEIGHTS = np.array([2.3, 1.1, 0.75, 0.5, 0.4, 0.4])
_PULL, _STIFFNESS = np.array([0.32, 0.41]), np.array([0.14, 0.06])


def refine_eyes(photo: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    matrix = geometry.similarity(landmarks, _TEMPLATE)
    face = np.log(geometry.warp(photo, matrix, _SIDE)[:48].astype(np.float32) + 20)
    cues, points = _cues(face), geometry.apply(matrix, landmarks)

    def mirror(point: np.ndarray) -> np.ndarray:
        return point * [-1, 1] + [_SIDE - 1, 0]

    points[0] = _locate(cues, points[0])
    points[1] = mirror(_locate(cues[:, :, ::-1], mirror(points[1])))
    return geometry.undo(matrix, points)


def _cues(face: np.ndarray) -> np.ndarray:
    def blur(plane: np.ndarray, across: float, down: float) -> np.ndarray:
        return cv2.GaussianBlur(plane, (0, 0), across, sigmaY=down)

    red, blue = face[..., 0], face[..., 2]
    smooth = blur(red, 0.7, 0.7)
    return np.stack(
        [
            -blur(red, 3, 1.5),  # darker than skin
            blur(np.abs(cv2.Sobel(smooth, -1, 1, 0)), 3, 1.5),  # the sides of the iris
            blur(np.abs(cv2.Sobel(smooth, -1, 0, 1)), 4, 2),  # the lids
            blur(blue - red, 2.5, 1.2),  # less red than skin
            np.roll(-blur(red, 4, 1.5), 7, axis=0),  # a brow above
            cv2.Sobel(blur(red, 1.5, 1.5), -1, 0, 2),  # a horizontal valley
        ]
    )


def _locate(cues: np.ndarray, guess: np.ndarray) -> np.ndarray:
    near = cues[:, *_WINDOW].reshape(len(cues), -1)
    # Standardising in the window makes the score independent of skin tone and lighting.
    near = (near - near.mean(axis=1, keepdims=True)) / (near.std(axis=1, keepdims=True) + 1e-3)
    moves = _SPOTS - guess
    score = _CUE_WEIGHTS @ near + moves @ _PULL - moves**2 @ _STIFFNESS
    weights = np.exp(score - score.max())
    return weights @ _SPOTS / weights.sum()
