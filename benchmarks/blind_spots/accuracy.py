"""How well each trait ranks the faces that a data set's labels say have it."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.blind_spots.faces import looks_of, scored

# The data set, what it knows, and the trait. A minus takes the trait's low end.
LABELLED = [
    ("mtfl", "woman", "gender"),
    ("mtfl", "glasses", "glasses"),
    ("mtfl", "smile", "smiling"),
    ("mtfl", "turned", "pose"),
    ("mtfl", "turned", "profile"),
    ("genki4k", "smile", "smiling"),
    ("genki4k", "turned", "pose"),
    ("genki4k", "turned right", "pose to one side"),
    ("genki4k", "looking down", "pose up or down"),
    ("genki4k", "looking down", "looking down"),
    ("genki4k", "tilted", "head tilt"),
    ("fairface", "woman", "gender"),
    ("fairface", "baby", "baby"),
    ("fairface", "aged 3 to 9", "child"),
    ("fairface", "teenager", "teenager"),
    ("fairface", "in their twenties", "young adult"),
    ("fairface", "aged 40 to 59", "middle-aged"),
    ("fairface", "over 60", "old"),
    *(("fairface", name, name) for name in ("Black", "East Asian", "Latino", "White")),
    ("fairface", "Middle Eastern", "Middle Eastern"),
    ("fairface", "Indian", "South Asian"),
    ("fairface", "Black", "skin tone"),
    ("fairface", "blur", "blur"),
    ("fairface", "darkness", "-light"),
    ("fairface", "greying", "-colour"),
]
_LEAST = 5  # faces on each side, for an AUC


def accuracy(part: str, out: Path) -> dict[str, pd.DataFrame]:
    rows = []
    for source, column, name in LABELLED:
        change = "" if column in scored(source, part).known else column
        known, looks = scored(source, part, change).known, looks_of(source, part, change)
        (trait,) = [each for each in looks.traits if each.name == name.lstrip("-")]
        scores = pd.Series(-trait.scores if name[0] == "-" else trait.scores, known.index).dropna()
        truth = known[column][scores.index]
        row = {"trait": trait.name, "against": f"{source}: {column}", "all": _auc(truth, scores)}
        row["interval"] = _interval(truth.to_numpy(), scores.to_numpy())
        for by in known.columns.intersection(["gender", "race"]):
            row |= {value: _auc(own, scores[own.index]) for value, own in truth.groupby(known[by])}
        rows.append(row)
    return {"AUC": pd.DataFrame(rows).round(2)}


def _auc(truth: pd.Series, scores: pd.Series) -> float:
    enough = min(truth.sum(), (~truth).sum()) >= _LEAST
    return float(roc_auc_score(truth, scores)) if enough else np.nan


def _interval(truth: np.ndarray, scores: np.ndarray) -> str:
    draws = np.random.default_rng(0).integers(len(truth), size=(200, len(truth)))
    found = [roc_auc_score(truth[rows], scores[rows]) for rows in draws if truth[rows].any()]
    return "{:.2f} to {:.2f}".format(*np.quantile(found, (0.025, 0.975)))
