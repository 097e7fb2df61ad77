"""Times `evaluate` against Fairlearn's MetricFrame, each as a whole process, on synthetic rows.

python -m benchmarks.evaluate_speed [--resamples 1000]

Fairlearn's side takes minutes; `--resamples 0` leaves it out.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import Timing, measure

WRITE_ROWS = """
import sys
import numpy as np, pandas as pd

rows, rng = int(sys.argv[2]), np.random.default_rng(0)
labels = rng.integers(2, size=rows)
scores = 1 / (1 + np.exp(-rng.normal(4 * labels - 2, 1.6)))
pd.DataFrame({
    "label": labels,
    "prediction": (scores > 0.5).astype(int),
    "score": scores.round(6),
    "group": rng.choice([f"group {i}" for i in range(14)], rows),
    "site": rng.choice(["north", "south"], rows),
    "person": rng.integers(rows // 4, size=rows),
}).to_csv(sys.argv[1], index=False)
"""
FAIRLEARN = """
import sys
import pandas as pd
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from sklearn.metrics import accuracy_score

table = pd.read_csv(sys.argv[1])
frame = MetricFrame(
    metrics={"accuracy": accuracy_score, "fpr": false_positive_rate, "fnr": false_negative_rate},
    y_true=table["label"], y_pred=table["prediction"], sensitive_features=table["group"],
    n_boot=int(sys.argv[2]), ci_quantiles=[0.025, 0.975], random_state=0,
)
print(frame.by_group, frame.by_group_ci)
"""
PLAIN = ["--groups", "group"]
FULL = ["--groups", "group,site", "--score", "score", "--identity", "person"]


def evaluate(table: Path, options: list[str], runs: int) -> Timing:
    """The median of several runs."""
    command = ["-m", "pipelines", "evaluate", table, "--prediction", "prediction", *options]
    return sorted((measure(*command) for _ in range(runs)), key=lambda each: each.seconds)[
        runs // 2
    ]


def show(name: str, timing: Timing) -> None:
    print(f"{name:<62}{timing.seconds:7.2f} s{timing.resident:7.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resamples", type=int, default=1000, help="for Fairlearn")
    parser.add_argument("--runs", type=int, default=3, help="of evaluate; the median is shown")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = folder / "small.csv", folder / "large.csv"
        measure("-c", WRITE_ROWS, small, 20_000)
        measure("-c", WRITE_ROWS, large, 1_000_000)
        evaluate(small, FULL, runs=1)  # Fills the bytecode and font caches.
        ours = evaluate(small, PLAIN, args.runs)
        show("evaluate, 20,000 rows, 14 groups", ours)
        extras = "  with scores, identities and intersections"
        show(extras, evaluate(small, FULL, args.runs))
        show("evaluate, 1,000,000 rows, 14 groups", evaluate(large, PLAIN, args.runs))
        show(extras, evaluate(large, FULL, args.runs))
        if args.resamples:
            measure("-c", FAIRLEARN, small, 1)
            theirs = measure("-c", FAIRLEARN, small, args.resamples)
            show(f"Fairlearn, 20,000 rows, 14 groups, {args.resamples:,} resamples", theirs)
            print(f"evaluate is {theirs.seconds / ours.seconds:.0f} times as fast.")


if __name__ == "__main__":
    main()
