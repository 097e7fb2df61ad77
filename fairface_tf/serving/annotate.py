"""Draws each face's box and prediction on a copy of its photo."""

from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from fairface_tf.data.readers.listing import BOX
from fairface_tf.faces import images

_COLOUR = "#ffd23f"


def annotate(photo: Path, faces: pd.DataFrame, target: Path) -> None:
    """`faces` are the photo's rows from `predict_photos`."""
    picture = Image.fromarray(images.decode(photo))
    draw, size = ImageDraw.Draw(picture), max(10, max(picture.size) // 40)
    font = ImageFont.load_default(size)
    for _, face in faces.iterrows():
        x, y, width, height = face[BOX]
        text = f"{face['prediction']} {face['p_' + face['prediction']]:.0%}"
        corner = (max(x, 0), max(y - size - 2, 0))
        draw.rectangle((x, y, x + width, y + height), outline=_COLOUR, width=max(1, size // 6))
        draw.rectangle(draw.textbbox(corner, text, font), _COLOUR)
        draw.text(corner, text, "black", font)
    picture.save(target, quality=92)
