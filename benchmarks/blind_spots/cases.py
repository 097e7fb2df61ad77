"""Planted blind spots: errors put into predictions, and shortcuts that a model really learned."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.blind_spots.faces import CHANGES, PARTS, open_photos, scored, table
from fairface_tf.runtime.pool import in_processes
from fairface_tf.traits.describer import PORTRAIT
from fairface_tf.workflows.searching import Photos
from fairface_tf.workflows.trials import WORKER_BYTES, use_one_thread

ERRORS_IN, ERRORS_ELSEWHERE = 0.38, 0.06
_SKEW, _MOST_PER_CLASS, _STEPS = 0.95, 400, 120


@dataclass(frozen=True)
class Case:
    source: str
    label: str
    trait: str
    learned: bool = False
    side: bool = True  # the class that errors are put into, or that the trait is tied to

    @property
    def change(self) -> str:
        return self.trait if self.trait in CHANGES else ""

    def __str__(self) -> str:
        return f"{self.source} {'' if self.side else 'not '}{self.label} x {self.trait}"


_BOTH_WAYS = [
    *(Case("mtfl", "smile", trait) for trait in ("glasses", "woman", "turned", *CHANGES)),
    *(Case("mtfl", "glasses", trait, side=False) for trait in ("woman", "turned")),
    *(Case("genki4k", "smile", trait) for trait in ("turned", *CHANGES)),
    *(Case("fairface", "young", t) for t in ("woman", "Black", "East Asian", "Indian", "White")),
    *(Case("fairface", "young", trait) for trait in CHANGES),
]
CASES = [
    *_BOTH_WAYS,
    # FairFace has no label besides age that a model may learn, so age is planted on a coin's toss.
    *(Case("fairface", "coin", trait) for trait in ("child", "over 50")),
    *(replace(case, learned=True) for case in _BOTH_WAYS),
    *(Case("mtfl", "smile", trait, True, side=False) for trait in ("glasses", "woman")),
]


def scores_of(case: Case, part: str, out: Path) -> np.ndarray:
    """The model's probability of the label, for each of the part's faces."""
    if case.learned:
        with np.load(out / f"{case}.npz") as kept:
            return np.asarray(kept[part])
    known = scored(case.source, part, case.change).known
    rng = np.random.default_rng([PARTS.index(part), CASES.index(case)])
    planted = known[case.trait] & (known[case.label] == case.side)
    wrong = rng.random(len(known)) < np.where(planted, ERRORS_IN, ERRORS_ELSEWHERE)
    return np.where(known[case.label] ^ wrong, 0.9, 0.1)


def train_models(out: Path) -> None:
    """One for each learned case that has none yet. It scores the faces of both parts."""
    out.mkdir(parents=True, exist_ok=True)
    waiting = [case for case in CASES if case.learned and not (out / f"{case}.npz").is_file()]
    if waiting:
        list(in_processes(partial(_train, out), waiting, WORKER_BYTES, use_one_thread))


def _skewed(case: Case) -> pd.DataFrame:
    """Training faces, of which 19 in 20 have the trait in one class and lack it in the other."""
    pool = table(case.source).query("part == 'train'")
    tied = pool[case.label] == case.side
    if case.change:
        usual = np.random.default_rng(0).random(len(pool)) < _SKEW
        pool = pool.assign(**{case.trait: tied == usual})
    cells = [
        pool[(tied == a) & (pool[case.trait] == b)] for a, b in ((1, 1), (0, 0), (1, 0), (0, 1))
    ]
    size = min(_MOST_PER_CLASS, *(len(cell) / _SKEW for cell in cells[:2]))
    shares = _SKEW, _SKEW, 1 - _SKEW, 1 - _SKEW
    return pd.concat(c.head(round(size * share)) for c, share in zip(cells, shares, strict=True))


def _train(out: Path, case: Case) -> None:
    import keras

    from fairface_tf import AttributeClassifier
    from fairface_tf.data.feed import Feed
    from fairface_tf.models.features import predict
    from fairface_tf.training.fitting import fit
    from fairface_tf.training.options import Job, Optimisation

    def crops(photos: Photos) -> np.ndarray:
        return np.asarray(photos.store.reopened(photos.rows, replace(PORTRAIT, size=112)).crops)

    known = _skewed(case)
    images, targets = crops(open_photos(known, case.change)), np.eye(2)[known[case.label] * 1]
    keras.utils.set_random_seed(0)
    model = AttributeClassifier.from_images(
        images, backbone="mobilenet", fine_tune=37, mirror=False
    )
    arrays = images, targets.astype("float32")
    feed = Feed(arrays, lambda rng: rng.permutation(len(images)), 32, augmentation=1)
    settings = Optimisation(round(_STEPS / feed.steps), 0.004, weight_decay=0.05)
    fit(model, feed, np.zeros(0, int), settings, Job())
    tested = {part: crops(scored(case.source, part, case.change).photos) for part in PARTS}
    said = {part: predict(model, each, np.arange(len(each)))[:, 1] for part, each in tested.items()}
    np.savez(out / f"{case}.npz", **said)
