"""Detected eyes against MTFL's annotations, on people that the eye refinement was not tuned on.

python -m benchmarks.landmarks
"""

import numpy as np
from scipy.stats import binomtest

from fairface_tf.data.readers import read_source
from fairface_tf.data.readers.mtfl import LANDMARK_COLUMNS
from fairface_tf.faces.detection import Detector
from fairface_tf.faces.eyes import refine_eyes
from fairface_tf.faces.images import decode
from fairface_tf.runtime.pool import in_parallel

TUNED_ON = 2000


def eye_errors(step: int = 1) -> dict[str, np.ndarray]:
    """Per photo and eye, the error as a share of the eye distance; infinite if no face is found."""
    listing, detector = read_source("mtfl"), Detector()
    rows = listing.rows.iloc[TUNED_ON::step]
    # MTFL counts pixels from one.
    points = rows[LANDMARK_COLUMNS].to_numpy(float).reshape(-1, 2, 5).transpose(0, 2, 1) - 1

    def locate(file: str) -> np.ndarray:
        photo = decode(listing.root / file.replace("\\", "/"))
        if faces := detector.find(photo):
            refined = refine_eyes(photo, detector.close_up(photo, faces[0]).landmarks)
            return np.stack([faces[0].landmarks, refined])
        return np.full((2, 5, 2), np.inf)

    found = np.stack(list(in_parallel(locate, list(rows["file"]))), axis=1)
    distance = np.linalg.norm(points[:, 0] - points[:, 1], axis=1)
    errors = np.linalg.norm(found - points, axis=-1)[..., :2] / distance[:, None]
    return dict(zip(("YuNet alone", "refined"), errors, strict=True))


def main() -> None:
    for name, errors in eye_errors().items():
        for rule, error in {"mean of the eyes": errors.mean(1), "each eye": errors.max(1)}.items():
            result = binomtest(int((error <= 0.1).sum()), len(error))
            low, high = result.proportion_ci()
            share = f"{result.statistic:.1%} ({low:.1%} to {high:.1%})"
            print(f"{name}, {rule} within 10%: {share} of {len(error)} faces")


if __name__ == "__main__":
    main()
