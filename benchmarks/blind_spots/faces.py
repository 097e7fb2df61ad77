"""The real faces that the benchmark plants its cases on, and what is known about each."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fairface_tf.data.readers import read_source
from fairface_tf.faces.images import decode
from fairface_tf.traits.looking import Looks, TraitOptions, look_at
from fairface_tf.workflows.searching import Photos

PARTS = ("validation", "test")
CHANGES = ("blur", "darkness", "greying")
_SCORED, _CHANGED_SHARE = 1000, 0.25
# For each thing that is known of a face, the traits that name it.
NAMES = {
    "glasses": ["glasses", "sunglasses"],
    "woman": ["gender"],
    "turned": ["pose", "profile", "pose to one side"],
    "Black": ["Black", "skin tone"],
    "East Asian": ["East Asian"],
    "Indian": ["South Asian"],
    "White": ["White", "skin tone"],
    "child": ["child", "baby"],
    "over 50": ["old", "middle-aged"],
    "blur": ["blur"],
    "darkness": ["light"],
    "greying": ["colour"],
}


@cache
def table(source: str) -> pd.DataFrame:
    """`file`, `person`, `part` and a column for each thing known. No person is in two parts."""
    listing = read_source(source, None, "image")
    rows = listing.rows.reset_index(drop=True)
    files = [listing.root / name.replace("\\", "/") for name in rows["file"]]
    known = pd.DataFrame({"file": files, "person": rows.get("identity", rows["file"])})
    known = known.assign(**{"mtfl": _mtfl, "genki4k": _genki, "fairface": _fairface}[source](rows))
    known = known[known["file"].map(Path.is_file)]
    rng = np.random.default_rng(0)
    people = pd.factorize(known["person"])[0]
    known = known.iloc[np.argsort(rng.permutation(people.max() + 1)[people], kind="stable")]
    start = pd.Series(range(len(known)), known.index).groupby(known["person"]).transform("min")
    part = np.array([*PARTS, "train"])[np.minimum(start // _SCORED, 2)]
    return known.assign(part=part, coin=rng.random(len(known)) < 0.5)


def _mtfl(rows: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "smile": rows["smile"] == "yes",
        "glasses": rows["glasses"] == "yes",
        "woman": rows["gender"] == "female",
        "turned": rows["pose"] != "frontal",
        "gender": rows["gender"].str.title(),
    }


def _genki(rows: pd.DataFrame) -> dict[str, pd.Series]:
    yaw, pitch, roll = (rows[name].astype(float) for name in ("yaw", "pitch", "roll"))
    return {
        "smile": rows["smile"] == "1",
        "turned": yaw.abs() > 0.2,
        "turned right": yaw > 0.2,
        "looking down": pitch < -0.15,
        "tilted": roll.abs() > 0.15,
    }


def _fairface(rows: pd.DataFrame) -> dict[str, pd.Series]:
    age = rows["age"].str.extract(r"(\d+)")[0].astype(int)
    races = {name: rows["race"] == name for name in ("Black", "Indian", "White", "Middle Eastern")}
    return races | {
        "young": age < 30,
        "baby": age == 0,
        "child": age < 10,
        "aged 3 to 9": age == 3,
        "teenager": age == 10,
        "in their twenties": age == 20,
        "aged 40 to 59": age.between(40, 50),
        "over 50": age >= 50,
        "over 60": age >= 60,
        "woman": rows["gender"] == "Female",
        "East Asian": rows["race"].str.endswith("Asian"),
        "Latino": rows["race"].str.startswith("Latino"),
        "gender": rows["gender"],
        "race": rows["race"],
    }


@dataclass(frozen=True)
class Scored:
    known: pd.DataFrame
    photos: Photos

    @property
    def people(self) -> np.ndarray:
        return self.photos.units(self.known["person"].to_numpy())


@cache
def scored(source: str, part: str, change: str = "") -> Scored:
    """A part's faces. A quarter of them get the `change`, if one is named."""
    known = table(source).query("part == @part")
    if change:
        chosen = np.random.default_rng(CHANGES.index(change)).random(len(known)) < _CHANGED_SHARE
        known = known.assign(**{change: chosen})
    return Scored(known, open_photos(known, change))


@cache
def looks_of(source: str, part: str, change: str = "") -> Looks:
    photos = scored(source, part, change).photos
    return look_at(photos.store, photos.rows, TraitOptions("siglip"), np.zeros_like(photos.rows))


def open_photos(known: pd.DataFrame, change: str) -> Photos:
    marked = known[change] if change else [False] * len(known)
    sources = [
        changed(decode(file), change, number) if chosen else file
        for number, file, chosen in zip(known.index, known["file"], marked, strict=True)
    ]
    return Photos.open(sources, known["file"], np.full((len(known), 4), np.nan), aligned=False)


def changed(photo: np.ndarray, change: str, seed: int) -> np.ndarray:
    strength = np.random.default_rng(seed).uniform(0.7, 1.3)
    if change == "blur":
        return cv2.GaussianBlur(photo, (0, 0), 0.012 * strength * photo.shape[1])
    if change == "darkness":
        return (photo * 0.4 * strength).astype(np.uint8)
    return cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
