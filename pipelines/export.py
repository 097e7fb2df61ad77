"""Write a run's model as a SavedModel, with a model card, in RUN/export."""

import argparse
from pathlib import Path

from pipelines.cli import main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN")
    parser.add_argument("--litert", action="store_true", help="also write model.tflite")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.workflows.exporting import export_run
    from fairface_tf.workflows.run_folder import RunFolder

    print(f"Export: {export_run(RunFolder.open(args.folder), args.litert)}")
    return 0


if __name__ == "__main__":
    main_for("export")
