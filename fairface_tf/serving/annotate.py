"""Draws each face's box and prediction on a copy of its photo."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from fairface_tf.data.readers.listing import BOX
from fairface_tf.faces import images
from fairface_tf.serving.answers import Answer, probability_columns

_COLOUR = "#ffd23f"
_MOST_LINES = 6  # More would cover the face.


def annotate(photo: Path, faces: pd.DataFrame, answers: Sequence[Answer], target: Path) -> None:
    """`faces` are the photo's rows from `predict_photos`."""
    picture = Image.fromarray(images.decode(photo))
    draw, size = ImageDraw.Draw(picture), max(10, max(picture.size) // 40)
    font = ImageFont.load_default(size)
    for _, face in faces.iterrows():
        x, y, width, height = face[BOX]
        lines = [
            f"{face[answer.column('prediction')]} {face[columns].max():.0%}"
            for answer, columns in zip(answers, probability_columns(answers), strict=True)
        ]
        text = "\n".join(lines[:_MOST_LINES])
        corner = (max(x, 0), max(y - (size + 2) * min(len(lines), _MOST_LINES), 0))
        draw.rectangle((x, y, x + width, y + height), outline=_COLOUR, width=max(1, size // 6))
        draw.rectangle(draw.textbbox(corner, text, font), _COLOUR)
        draw.text(corner, text, "black", font)
    picture.save(target, quality=92)
