"""CK+ as released: `cohn-kanade-images/S005/001/` holds frames, and `Emotion/` their labels."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.fer import CLASSES
from fairface_tf.data.readers.listing import Listing, read_words
from fairface_tf.errors import InputError

_EMOTIONS = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_ENDING = "_emotion.txt"


def read(folder: Path) -> Listing | None:
    """A labelled sequence gives two faces: its first frame is neutral, its last the emotion."""
    images, emotions = _find(folder, "cohn-kanade-images"), _find(folder, "Emotion")
    if images is None or emotions is None:
        return None
    rows = []
    for path in sorted(emotions.glob(f"S*/*/S*{_ENDING}")):
        frames, peak = images / path.parent.relative_to(emotions), path.name.removesuffix(_ENDING)
        first = f"{peak.rpartition('_')[0]}_00000001"
        for frame, label in ((first, "neutral"), (peak, _emotion(path))):
            file = (frames / f"{frame}.png").relative_to(folder).as_posix()
            rows.append((file, label, frames.parent.name))
    return Listing(
        pd.DataFrame(rows, columns=["file", "label", "identity"], dtype=str),
        folder,
        class_order=CLASSES,
        credit="CK+ (Lucey et al., CVPR Workshops 2010), for non-commercial research.",
    )


def _find(folder: Path, name: str) -> Path | None:
    """Each of the release's archives may have been unpacked into a folder of its own."""
    places = [folder / name, *sorted(folder.glob(f"*/{name}"))]
    return next((place for place in places if any(place.glob("S[0-9][0-9][0-9]"))), None)


def _emotion(path: Path) -> str:
    try:
        return dict(enumerate(_EMOTIONS))[float(read_words(path)[0][0])]  # type: ignore[index]
    except (LookupError, ValueError):
        raise InputError(f"{path} should hold one number from 0 to 7.") from None
