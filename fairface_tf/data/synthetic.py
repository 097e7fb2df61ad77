"""Procedurally drawn faces with a planted minority, for the demo and for tests.

Nobody is depicted. The two made-up kinds of face are `amber` (most) and `slate` (few). In the
smile set's training split slate faces seldom smile and amber ones mostly do, so colour is a
shortcut that fails on the even test split.
"""

import cv2
import numpy as np
import pandas as pd

SIDE = 48
_SCALE = 4
_KINDS = {"amber": (225, 170, 110), "slate": (120, 145, 185)}
# The bend of the mouth, how far it opens and the slant of the brows.
_EXPRESSIONS = {
    "neutral": (0.0, 0.0, 0.0),
    "happiness": (1.0, 0.2, 0.0),
    "sadness": (-1.0, 0.0, -0.8),
    "surprise": (0.0, 1.0, -0.3),
}
SETS = ("smile", "diversity", "expression")


def make(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The table and pictures of one of SETS; the same on every call."""
    rng = np.random.default_rng(SETS.index(name))
    rows: list[tuple[str, ...]] = []
    pictures = []
    for split, count in {"train": 1600, "validation": 400, "test": 600}.items():
        for _ in range(count):
            skewed = split != "test"
            kind = "slate" if rng.random() < (0.25 if skewed else 0.5) else "amber"
            hair = str(rng.choice(["long", "short"]))
            if name == "expression":
                shares = [0.55, 0.35, 0.07, 0.03] if skewed else None
                label = str(rng.choice(list(_EXPRESSIONS), p=shares))
                shape = np.array(_EXPRESSIONS[label]) + rng.normal(0, [0.3, 0.15, 0.3])
            else:
                share = {"amber": 0.7, "slate": 0.03}[kind] if skewed and name == "smile" else 0.5
                label = "smiling" if rng.random() < share else "not_smiling"
                shape = rng.normal([0.7 if label == "smiling" else -0.1, 0.1, 0], [0.27, 0.1, 0.3])
            rows.append((f"{name}/{len(rows):04d}.png", split, label, kind, hair))
            pictures.append(draw(rng, kind, hair, *shape))
    table = pd.DataFrame(rows, columns=["file", "split", "label", "kind", "hair"], dtype=str)
    return table, np.stack(pictures)


def draw(
    rng: np.random.Generator, kind: str, hair: str, bend: float, opening: float, slant: float
) -> np.ndarray:
    canvas = np.empty((SIDE * _SCALE, SIDE * _SCALE, 3), np.uint8)
    canvas[:] = rng.integers(150, 256, 3)
    centre, zoom = rng.normal(SIDE / 2, 0.7, 2), rng.uniform(0.92, 1.08)

    def points(*pairs: tuple[float, float]) -> np.ndarray:
        return ((np.array(pairs) * zoom + centre) * _SCALE).astype(np.int32)

    def oval(x: float, y: float, width: float, height: float, colour: np.ndarray) -> None:
        axes = int(width * zoom * _SCALE), int(height * zoom * _SCALE)
        cv2.ellipse(canvas, points((x, y))[0].tolist(), axes, 0, 0, 360, colour.tolist(), -1)

    dark, lips = rng.uniform(10, 70, 3), rng.normal((130, 40, 50), 12)
    oval(0, *((2, 22, 25) if hair == "long" else (-9, 18, 14)), dark)
    oval(0, 1, 16, 20, np.multiply(_KINDS[kind], rng.uniform(0.8, 1.1)) + rng.normal(0, 8, 3))
    for side in (-1, 1):
        oval(7 * side, -5, 3.2, 2, np.full(3, 245))
        oval(7 * side, -5, 1.4, 1.6, dark)
        brow = points((4 * side, -9.5 + 1.5 * slant), (10 * side, -9.5 - slant))
        cv2.polylines(canvas, [brow], False, dark.tolist(), _SCALE)
    across = np.linspace(-1, 1, 11)
    line, gap = 11 + 3 * bend * (0.5 - across**2), 4 * max(opening, 0) * np.sqrt(1 - across**2)
    outline = [
        *zip(7 * across, line - gap, strict=True),
        *zip(-7 * across, line + gap, strict=True),
    ]
    cv2.fillPoly(canvas, [points(*outline)], lips.tolist())
    cv2.polylines(canvas, [points(*outline)], True, lips.tolist(), _SCALE + 1)
    small = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return (small + rng.normal(0, 5, small.shape)).clip(0, 255).astype(np.uint8)
