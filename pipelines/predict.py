"""Predict for every face in photos, with an export."""

import argparse
from pathlib import Path

from pipelines.cli import main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("export", type=Path, metavar="RUN/export")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    parser.add_argument(
        "--annotated", type=Path, metavar="DIR", help="also draw on copies of the photos"
    )
    parser.add_argument("--batch-size", type=int, default=32, metavar="N", help="faces at a time")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.errors import InputError
    from fairface_tf.reports.console import print_line
    from fairface_tf.serving.predict import NO_FACE, OK, predict_photos
    from fairface_tf.storage.ledger import PREDICTIONS
    from fairface_tf.storage.outputs import Output
    from fairface_tf.tabular.tables import write_table

    if args.out.is_dir() or args.out.suffix.lower() != ".csv":
        raise InputError(f"--out should name a .csv file; got {args.out}.")
    output, names = Output(args.out.parent, PREDICTIONS), [args.out.name]
    output.check(names)
    table = predict_photos(args.export, args.inputs, args.batch_size, args.annotated)
    usable = table["status"].isin([OK, NO_FACE]).any()
    # A list of failures is no replacement for earlier predictions.
    if written := usable or not args.out.exists():
        with output.replacing(names, wait=True) as staging:
            write_table(staging / args.out.name, table)
    if not usable:
        file, status = table.iloc[0][["file", "status"]]
        listed = f" {args.out} has each file's reason." if written else ""
        raise InputError(f"No file is usable. {file}: {status}.{listed}")
    for status, files in table.groupby("status")["file"]:
        print_line(f"{len(files):,} {status}" + ("" if status == OK else f" ({files.iloc[0]})"))
    print_line(f"Predictions: {args.out}")
    return 0


if __name__ == "__main__":
    main_for("predict")
