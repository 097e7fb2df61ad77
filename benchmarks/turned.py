"""A run's accuracy on its test photos when they are turned, and what the search costs upright ones.

python -m benchmarks.turned runs/smile
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.stats import binomtest

from fairface_tf.data.readers import read_source
from fairface_tf.faces import images
from fairface_tf.faces.alignment import Cropper, CropSettings
from fairface_tf.faces.turning import View, upright_view
from fairface_tf.runtime.process import set_up_process
from fairface_tf.serving.predict import predict_photos
from fairface_tf.tabular.tables import read_table
from fairface_tf.workflows.run_folder import EXPORT, PREDICTIONS, RunFolder

ANGLES = (0, 90, 180, 270)


def answers(export: Path, files: list[Path]) -> np.ndarray:
    """The class of each photo's main face, (photos, angles); "" where no face is found."""
    with tempfile.TemporaryDirectory() as folder:
        copies: list[Path] = []
        for file in files:
            photo = Image.fromarray(images.decode(file))
            for angle in ANGLES:
                # Lossless and without tags, so that the turn is the only difference.
                copies.append(Path(folder, f"{len(copies)}.bmp"))
                photo.rotate(angle, expand=True).save(copies[-1])
        table = predict_photos(export, copies).drop_duplicates("file")
    return table["prediction"].fillna("").to_numpy().reshape(len(files), len(ANGLES))


def cost(files: list[Path]) -> tuple[np.ndarray, int]:
    """CPU seconds to decode and crop a photo without and with the search; how many it turned."""
    cv2.setNumThreads(1)
    cropper = Cropper(CropSettings())
    cropper.subject(np.zeros((64, 64, 3), np.uint8))  # Loads the networks.
    seconds, turned = np.zeros(2), 0
    for number, file in enumerate(files):
        # Whichever goes second finds warm caches, so they take turns.
        for search in (0, 1) if number % 2 else (1, 0):
            start = time.process_time()
            photo, detector = images.decode(file), cropper.detector
            view = upright_view(photo, detector) if search else View(photo, 0, detector)
            cropper.subject_in(view)
            seconds[search] += time.process_time() - start
            turned += view.turns != 0
    return seconds / len(files), turned


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth photo")
    args = parser.parse_args()
    set_up_process()
    table = read_table(args.run / PREDICTIONS, ["file", "label"]).iloc[:: args.every]
    root = read_source(RunFolder.open(args.run).recipe.data.source).root
    files = [root / file for file in table["file"]]

    (without, with_search), turned = cost(files)
    print(
        f"Decoding and cropping an upright photo: {without * 1000:.2f} ms without the search, "
        f"{with_search * 1000:.2f} ms with it ({with_search / without - 1:+.1%}). "
        f"It turned {turned} of {len(files)}."
    )
    for angle, found in zip(ANGLES, answers(args.run / EXPORT, files).T, strict=True):
        result = binomtest(int((found == table["label"]).sum()), len(files))
        low, high = result.proportion_ci(method="wilson")
        share = f"{result.statistic:.1%} ({low:.1%} to {high:.1%}) of {len(files)}"
        print(f"{angle:>3} degrees: {share}, counting as wrong {(found == '').sum()} with no face")


if __name__ == "__main__":
    main()
