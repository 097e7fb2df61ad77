"""Finds which way up a photo is when no tag says so.

YuNet often finds a sideways or upside-down face, and gives it an upright face's landmarks. So the
other quarter turns are searched unless a face is plainly upright, which is cheap to tell.
"""

import cv2
import numpy as np

from fairface_tf.faces import geometry
from fairface_tf.faces.detection import SMALL_PHOTO, CloseUp, Detection, Detector

# These levels were chosen on training photos of GENKI-4K, FairFace and MTFL. A face that is upside
# down rarely reaches the detector's score or the close-up's confidence named so; likewise sideways.
_SCORE_NOT_UPSIDE_DOWN = 0.91
_NOT_UPSIDE_DOWN, _NOT_SIDEWAYS, _NO_EVIDENCE = 0.885, 0.84, 0.75
# By how much one turn must beat another.
_MARGIN = 0.02
_FACES_ASKED = 3
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class View:
    """A photo after some quarter turns anticlockwise, and the faces that `detector` finds in it."""

    def __init__(
        self, photo: np.ndarray, turns: int, detector: Detector | None, retry: bool = True
    ) -> None:
        self.photo, self.turns, self.detector = _turn(photo, turns), turns, detector
        self._given_shape = photo.shape
        self.faces = detector.find(self.photo, retry) if detector else []
        self._close_ups: dict[Detection, CloseUp] = {}

    def close_up(self, face: Detection) -> CloseUp:
        """Made once, for both judging the turn and aligning the face."""
        assert self.detector
        if face not in self._close_ups:
            self._close_ups[face] = self.detector.close_up(self.photo, face)
        return self._close_ups[face]

    def box_as_turned(self, box: np.ndarray) -> np.ndarray:
        """Where a box in the photo before it was turned lies in this view."""
        return geometry.turn_box(box, self._given_shape, self.turns)

    def box_as_given(self, box: np.ndarray) -> np.ndarray:
        """A box in this view, as whole pixels inside the photo before it was turned."""
        shape = self.photo.shape
        return geometry.turn_box(geometry.clip_box(box, shape), shape, -self.turns)


def upright_view(photo: np.ndarray, detector: Detector | None) -> View:
    """The turn of a (height, width, 3) photo in which its faces stand upright. In doubt, none."""
    given = View(photo, 0, detector)
    if not detector or _plainly_upright(given):
        return given
    others = (View(photo, turns, detector, retry=not given.faces) for turns in _ROTATIONS)
    best = max(others, key=_evidence)
    # Three more searches are three more chances of a false face in a picture without one.
    if not given.faces and not _plainly_upright(best):
        return given
    return best if _evidence(best) > _evidence(given) + _MARGIN else given


def _plainly_upright(view: View) -> bool:
    return any(_stands_upright(view, face) for face in view.faces[:_FACES_ASKED])


def _stands_upright(view: View, face: Detection) -> bool:
    """Whether the face's close-up beats its own turns. That costs far less than searching them."""
    assert view.detector
    if face.score >= _SCORE_NOT_UPSIDE_DOWN and max(view.photo.shape) <= SMALL_PHOTO:
        return True  # The close-up could not change that, and alignment may not need one.
    close_up = view.close_up(face)
    clear = face.score >= _SCORE_NOT_UPSIDE_DOWN or close_up.confidence >= _NOT_UPSIDE_DOWN
    if not clear and close_up.confidence < _NO_EVIDENCE:
        return False
    # A small photo is scanned so quickly that these looks would show, so it gets fewer.
    if max(view.photo.shape) > SMALL_PHOTO:
        rivals = [2] if clear else [2, 1, 3]
    elif clear:
        return True
    else:
        rivals = [2] if close_up.confidence >= _NOT_SIDEWAYS else [2, 1, 3]
    scores = (view.detector.best_score(_turn(close_up.pixels, turns)) for turns in rivals)
    return all(score + _MARGIN < close_up.score for score in scores)


def _evidence(view: View) -> float:
    """Summed over faces, so that one person who lies down does not turn a group photo."""
    # The close-up of a profile or of a tight crop often shows no face, which leaves the score.
    levels = [max(view.close_up(face).confidence, face.score - 0.05) for face in view.faces]
    return sum(max(0, level - _NO_EVIDENCE) for level in levels)


def _turn(photo: np.ndarray, turns: int) -> np.ndarray:
    return cv2.rotate(photo, _ROTATIONS[turns]) if turns else photo
