"""Describing beside Transformers, and the search over 100,000 faces."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.blind_spots.accuracy import LABELLED
from benchmarks.blind_spots.faces import looks_of, scored
from fairface_tf.data.label import Label
from fairface_tf.fairness import FairnessReport
from fairface_tf.traits import describer
from fairface_tf.traits.described import described_traits
from fairface_tf.traits.vocabulary import vocabulary

_COMPARED = {"mtfl": 300, "fairface": 500}
_PHRASES = ["a person wearing glasses", "a middle-aged person", "a Black person"]
_SEARCHED = 100_000


def speed(part: str, out: Path) -> dict[str, pd.DataFrame]:
    ours, rate = _ours(part)
    theirs = _transformers(part)
    texts = describer.unit(describer.unit(theirs["texts"]).reshape(len(_PHRASES), 2, -1).mean(1))
    rows = [
        ("ours", rate, _mean_auc(ours, part)),
        ("transformers", len(ours) / theirs["seconds"], _mean_auc(theirs["faces"], part)),
    ]
    figures = {
        "largest difference in a phrase's embedding": np.abs(
            describer.embed_phrases(_PHRASES) - texts
        ).max(),
        "seconds to describe 200 faces": 200 / rate,
        f"seconds to search {_SEARCHED:,} faces": _search(part),
    }
    return {
        "describing": pd.DataFrame(rows, columns=["describer", "faces a second", "mean AUC"]),
        "search": pd.DataFrame(figures.items(), columns=["figure", "value"]),
    }


def _crops(part: str, size: int) -> np.ndarray:
    settings = replace(describer.PORTRAIT, size=size)
    photos = {source: scored(source, part).photos for source in _COMPARED}
    stores = [
        each.store.reopened(each.rows[: _COMPARED[s]], settings) for s, each in photos.items()
    ]
    return np.concatenate([store.crops[:] for store in stores])


def _ours(part: str) -> tuple[np.ndarray, float]:
    crops, (embed, size) = _crops(part, describer.SIDE), describer.face_embedder()
    embed(crops[:size])
    start = time.perf_counter()
    found = [embed(crops[n : n + size]) for n in range(0, len(crops), size)]
    return np.concatenate(found), len(crops) / (time.perf_counter() - start)


def _transformers(part: str) -> dict[str, np.ndarray]:
    """It gets our framing, at its own 224 pixels."""
    python = os.environ.get("REFERENCE_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "inputs"), crops=_crops(part, 224), texts=describer.texts_of(_PHRASES)
        )
        subprocess.run([python, "-P", Path(__file__).with_name("reference.py"), folder], check=True)
        return dict(np.load(Path(folder, "outputs.npz")))


def _mean_auc(embedding: np.ndarray, part: str) -> float:
    traits = {each.name: each for each in described_traits(describer.unit(embedding), vocabulary())}
    sources = np.repeat(list(_COMPARED), list(_COMPARED.values()))
    found = [
        roc_auc_score(
            scored(source, part).known[column][: _COMPARED[source]],
            traits[name].scores[sources == source],
        )
        for source, column, name in LABELLED
        if source in _COMPARED and name in traits
    ]
    return float(np.mean(found))


def _search(part: str) -> float:
    """Real faces' traits, drawn again and again, with synthetic errors that follow one of them."""
    rng, known = np.random.default_rng(0), scored("fairface", part).known
    rows = rng.integers(len(known), size=_SEARCHED)
    labels = known["young"].to_numpy()
    table = looks_of("fairface", part).table_for(Label("label", ["no", "yes"], labels.astype(int)))
    wrong = rng.random(_SEARCHED) < np.where(known["woman"].to_numpy()[rows], 0.2, 0.06)
    table, start = table.take(rows), time.perf_counter()
    FairnessReport(labels[rows], labels[rows] ^ wrong, traits=table)
    return time.perf_counter() - start
