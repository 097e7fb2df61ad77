"""Measures the search for blind spots. `--part validation` is for developing; `test` is published.

    python -m benchmarks.blind_spots --out runs/blind_spots [--part test] [--only naming ...]

`speed` needs an idle machine and the `reference` extra, here or in the Python that the variable
REFERENCE_PYTHON names.
"""

import argparse
from pathlib import Path

from benchmarks.blind_spots.accuracy import accuracy
from benchmarks.blind_spots.alarms import alarms
from benchmarks.blind_spots.faces import PARTS
from benchmarks.blind_spots.naming import naming
from benchmarks.blind_spots.speed import speed
from fairface_tf.runtime.process import set_up_process
from fairface_tf.tabular.tables import write_table

MEASURES = {each.__name__: each for each in (naming, alarms, accuracy, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--part", choices=PARTS, default="test")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    args = parser.parse_args()
    set_up_process()
    for name in args.only:
        for title, table in MEASURES[name](args.part, args.out).items():
            write_table(args.out / args.part / f"{title}.csv", table)
            print(f"{title}\n{table.to_string(index=False)}\n", flush=True)


if __name__ == "__main__":
    main()
