"""The `attribute` recipe's accuracy, time, memory and size. Run it on an idle machine.

python -m benchmarks.attribute --out runs/attribute [--cases cold folds few several]
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import Timing, measure
from fairface_tf.data import splits
from fairface_tf.data.readers import locate
from fairface_tf.fairness.paired import faces_margin, paired_margin
from fairface_tf.recipes import load_recipe
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.run_folder import EXPORT, PREDICTIONS, RunFolder
from fairface_tf.workflows.sources import open_faces

FEW, SEEDS = 500, 3
GENKI, NO_DESCRIBER = ["data.source=genki4k"], "traits.model=null"
MTFL_LABELS = ("smile", "glasses", "pose")


def run(out: Path, *keys: str, cache: Path | None = None) -> tuple[Timing, dict[str, Any]]:
    timing = measure("-m", "pipelines", "run", "attribute", *keys, "--out", out, cache=cache)
    return timing, RunFolder.open(out).metrics()


def show(case: str, result: dict[str, Any], note: str = "") -> None:
    overall = result["overall"]
    rates = [
        "{:.1%} ({:.1%} to {:.1%})".format(overall[key], *overall["intervals"][key])
        for key in ("accuracy", "balanced_accuracy")
    ]
    print(f"{case}: {rates[0]}, balanced {rates[1]}, of {overall['n']:,}. {note}", flush=True)


def cold(out: Path) -> None:
    """Each with an empty cache. The weights are downloaded already."""
    with tempfile.TemporaryDirectory() as cache:
        timing, metrics = run(out / "cold", *GENKI, NO_DESCRIBER, cache=Path(cache))
    with tempfile.TemporaryDirectory() as cache:
        smile = measure(
            "-m", "pipelines", "run", "smile", "--out", out / "smile", cache=Path(cache)
        )
    size = sum(file.stat().st_size for file in (out / "cold" / EXPORT).rglob("*") if file.is_file())
    note = f"{timing.seconds:.0f} s, {timing.megabytes:.0f} MB; export {size / 1e6:.1f} MB"
    note += f". `run smile` takes {smile.seconds:.0f} s"
    show("GENKI-4K, one split", metrics, note)


def folds(out: Path) -> None:
    show("GENKI-4K, four folds", run(out / "folds", *GENKI, "split.folds=4")[1])


def few(out: Path) -> None:
    faces = open_faces(load_recipe("attribute", GENKI))
    _, train = splits.divide(faces, faces.usable, FEW / len(faces.usable), seed=1)
    table = faces.rows[["label"]].assign(
        file=[str(Path(locate("genki4k"), file)) for file in faces.rows["file"]],
        split=np.where(np.isin(faces.rows.index, train), "train", "test"),
    )
    write_table(out / "few.csv", table)
    show(f"GENKI-4K, from {len(train)}", run(out / "few", f"data.source={out / 'few.csv'}")[1])


def several(out: Path) -> None:
    """Every model gets the joint model's split, so that all are scored on the same faces."""
    labels = f"data.label=[{','.join(MTFL_LABELS)}]"
    faces = open_faces(load_recipe("attribute", ["data.source=mtfl", labels]))
    test = splits.holdout(faces, 0, 0.2, seed=0).test
    table = faces.rows[["identity"]].join(faces.groups)
    table = table.assign(
        file=[str(Path(locate("mtfl"), file)) for file in faces.rows["file"]],
        split=np.where(np.isin(faces.rows.index, test), "test", "train"),
        **{label.name: label.names() for label in faces.several},
    )
    write_table(out / "mtfl.csv", table.iloc[faces.usable])
    keys = f"data.source={out / 'mtfl.csv'}", "data.groups=[]", "debias.method=none", NO_DESCRIBER
    seconds: dict[str, list[float]] = {name: [] for name in ("together", *MTFL_LABELS)}
    right: dict[tuple[str, str], list[pd.Series]] = {}
    for seed, model in product(range(SEEDS), seconds):
        folder, own = (
            out / f"{model} {seed}",
            labels if model == "together" else f"data.label={model}",
        )
        seconds[model].append(run(folder, *keys, own, f"seed={seed}")[0].seconds)
        said = pd.read_csv(folder / PREDICTIONS)
        for name in MTFL_LABELS if model == "together" else [model]:
            end = f"_{name}" if model == "together" else ""
            right.setdefault((model, name), []).append(
                said[f"label{end}"] == said[f"prediction{end}"]
            )
    for name in MTFL_LABELS:
        together, alone = (
            np.array(right["together", name], float),
            np.array(right[name, name], float),
        )
        change = together - alone
        by_person = np.bincount(faces.units[test], change.mean(axis=0) - change.mean()) / len(test)
        stakes = np.bincount(faces.units[test]) / len(test)
        margin = paired_margin(change.mean(axis=1), faces_margin(by_person, stakes, SEEDS), 0)
        print(
            f"MTFL {name}: together {together.mean():.1%} in {np.mean(seconds['together']):.0f} s, "
            f"alone {alone.mean():.1%} in {np.mean(seconds[name]):.0f} s, a difference of "
            f"{100 * change.mean():+.1f} points, give or take {100 * margin:.1f}"
        )


CASES: list[Callable[[Path], None]] = [cold, folds, few, several]


def main() -> None:
    names = [case.__name__ for case in CASES]
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    for case in CASES:
        if case.__name__ in args.cases:
            case(args.out.absolute())


if __name__ == "__main__":
    main()
