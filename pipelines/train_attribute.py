"""Train a model for any labels of one's own photos."""

import argparse

from pipelines import train_smile
from pipelines.cli import main_for

add_arguments = train_smile.add_arguments


def run(args: argparse.Namespace) -> int:
    return train_smile.run(args, task="attribute")


if __name__ == "__main__":
    main_for("train_attribute")
