"""How many changed copies are found, and how many pairs are found among different photos.

python -m benchmarks.copies [--sheets FOLDER]

The search was tuned on FairFace's first 5,000 training faces, GENKI-4K, MTFL, and FER2013's
Training and PublicTest. The photos that are changed here are none of those.
"""

import argparse
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy.stats import binomtest

from fairface_tf.data.readers import read_source
from fairface_tf.data.splits import holdout
from fairface_tf.data.store import open_store
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.faces.images import decode
from fairface_tf.recipes import recipe_for_source
from fairface_tf.workflows.sources import open_faces

PER_CHANGE = 250
Change = Callable[[Image.Image, np.random.Generator], Image.Image]
_BILINEAR = Image.Resampling.BILINEAR


def _saved(photo: Image.Image, quality: int) -> Image.Image:
    photo.save(file := BytesIO(), "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def _either(rng: np.random.Generator, least: float, most: float) -> float:
    return float(rng.choice([-1, 1]) * rng.uniform(least, most))


def _trimmed(photo: Image.Image, share: float) -> Image.Image:
    x, y = round(photo.width * share), round(photo.height * share)
    return photo.crop((x, y, photo.width - x, photo.height - y))


def _gamma(photo: Image.Image, power: float) -> Image.Image:
    return photo.point(lambda value: round(255 * (value / 255) ** power))


def _three(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Three changes of different kinds."""
    kinds = [["mirrored"], ["grey"], _TILTS, _LIGHTS, _SIZES]
    for kind in sorted(rng.choice(len(kinds), 3, replace=False)):
        photo = CHANGES[rng.choice(kinds[kind])](photo, rng)
    return photo


CHANGES: dict[str, Change] = {
    "saved at quality 50": lambda photo, _: _saved(photo, 50),
    "mirrored": lambda photo, _: ImageOps.mirror(photo),
    "grey": lambda photo, _: photo.convert("L").convert("RGB"),
    "tilted 5 to 10 degrees": lambda photo, rng: photo.rotate(_either(rng, 5, 10)),
    "tilted, canvas enlarged": lambda photo, rng: photo.rotate(
        _either(rng, 5, 10), _BILINEAR, expand=True, fillcolor="white"
    ),
    "tilted, corners cut off": lambda photo, rng: _trimmed(
        photo.rotate(_either(rng, 5, 10), _BILINEAR), 0.07
    ),
    "brightness 10 to 40%": lambda photo, rng: ImageEnhance.Brightness(photo).enhance(
        1 + _either(rng, 0.1, 0.4)
    ),
    "contrast 10 to 40%": lambda photo, rng: ImageEnhance.Contrast(photo).enhance(
        1 + _either(rng, 0.1, 0.4)
    ),
    "gamma 0.6 to 1.6": lambda photo, rng: _gamma(photo, np.exp(_either(rng, 0.2, 0.5))),
    "64 px, nearest pixel": lambda photo, _: photo.resize((64, 64), Image.Resampling.NEAREST),
    "96 px, smooth": lambda photo, _: photo.resize((96, 96), _BILINEAR),
    "three of these": _three,
}
_TILTS, _LIGHTS, _SIZES = list(CHANGES)[3:6], list(CHANGES)[6:9], list(CHANGES)[9:11]


def changed(photo: np.ndarray, name: str, rng: np.random.Generator) -> np.ndarray:
    """A copy with one of CHANGES, saved as a JPEG of Pillow's default quality."""
    image = Image.fromarray(photo.squeeze()).convert("RGB")
    return np.asarray(_saved(CHANGES[name](image, rng), 75))


def copy_numbers(photos: list) -> np.ndarray:
    boxes = np.full((len(photos), 4), np.nan)
    return open_store(photos, boxes, CropSettings(size=8, aligned=True)).copies


def print_recall(photos: list) -> None:
    """Adds one changed copy of each of the last photos to the set, and looks for them."""
    rng, names = np.random.default_rng(0), np.repeat(list(CHANGES), PER_CHANGE)
    originals = np.arange(len(photos))[-len(names) :]
    copies = [
        changed(_pixels(photos[row]), name, rng) for row, name in zip(originals, names, strict=True)
    ]
    numbers = copy_numbers([*photos, *copies])
    found = numbers[originals] == numbers[len(photos) :]
    for name in CHANGES:
        result = binomtest(int(found[names == name].sum()), PER_CHANGE)
        low, high = result.proportion_ci()
        print(f"  {name}: {result.statistic:.1%} ({low:.1%} to {high:.1%})")


def save_sheet(path: Path, photos: list, pairs: list[tuple[int, int]]) -> None:
    """The pairs side by side, eight to a line, to be judged by eye."""
    sheet = Image.new("RGB", (8 * 200, (1 + len(pairs) // 8) * 100))
    for n, pair in enumerate(pairs):
        for side, row in enumerate(pair):
            picture = Image.fromarray(_pixels(photos[row]).squeeze()).resize((96, 96))
            sheet.paste(picture, (n % 8 * 200 + side * 96, n // 8 * 100))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)


def _pixels(photo: Path | np.ndarray) -> np.ndarray:
    return decode(photo) if isinstance(photo, Path) else photo


def fairface(sheets: Path | None) -> None:
    listing = read_source("fairface")
    photos = [path for file in listing.rows["file"] if (path := listing.root / file).is_file()]
    numbers = copy_numbers(photos)
    firsts = np.unique(numbers, return_index=True)[1][numbers].tolist()
    pairs = [(first, row) for row, first in enumerate(firsts) if first != row]
    print(f"FairFace: {len(pairs)} pairs among {len(photos):,} faces. Changed copies found:")
    print_recall(photos)
    if sheets:
        save_sheet(sheets / "fairface.png", photos, pairs)


def fer(sheets: Path | None) -> None:
    faces = open_faces(recipe_for_source("fer2013", ["data.size=48", "data.grey=true"]))
    split, numbers = holdout(faces, 0.1, 0.1, seed=0), faces.store.copies
    given = faces.rows["split"].to_numpy()
    for name, rows in {"validation": split.validation, "test": split.test}.items():
        listed = (given[faces.usable] == name).sum()
        print(f"FER+ {name}: {len(rows):,} of {listed:,} faces repeat none in an earlier split")
    photos = list(faces.store.crops)
    print("FER2013, 48 px. Changed copies found:")
    print_recall(photos)
    if sheets:
        earlier = np.setdiff1d(faces.usable, np.flatnonzero(given == "test"))
        repeated = dict(zip(numbers[earlier], earlier, strict=True))
        pairs = [(repeated[numbers[row]], row) for row in split.left_out if given[row] == "test"]
        unlike = [(a, b) for a, b in pairs if not np.array_equal(photos[a], photos[b])]
        save_sheet(sheets / "fer.png", photos, unlike)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheets", type=Path, help="a folder for pictures of the pairs found")
    sheets = parser.parse_args().sheets
    fairface(sheets)
    fer(sheets)


if __name__ == "__main__":
    main()
