"""Finds the step that was asked for, and turns a user's mistake into a line and status 2."""

import argparse
import importlib
import logging
import sys
from pathlib import Path

from fairface_tf.errors import InputError, is_out_of_memory
from fairface_tf.runtime.process import set_up_process

STEPS = (
    "run",
    "prepare",
    "audit",
    "train_attribute",
    "train_diversity",
    "train_smile",
    "train_expression",
    "evaluate",
    "compare",
    "export",
    "predict",
    "cache",
)


def main(argv: list[str]) -> int:
    steps = {name: importlib.import_module(f"pipelines.{name}") for name in STEPS}
    parser = argparse.ArgumentParser(
        prog="python -m pipelines",
        description="Train face-attribute models, measure their errors by group, and export them.",
    )
    choices = parser.add_subparsers(dest="step", required=True, metavar="STEP")
    for name, step in steps.items():
        summary = str(step.__doc__).splitlines()[0]
        step.add_arguments(choices.add_parser(name, help=summary, description=summary))
    if not argv or argv[0] not in steps:
        parser.parse_args(argv)
    # Intermixed, so that key=value may come after --out as well as before.
    args = choices.choices[argv[0]].parse_intermixed_args(argv[1:])
    _set_up_logging()
    set_up_process()
    try:
        return int(steps[argv[0]].run(args))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        print(f"error: {error.strerror or error}{where}. Finished work is kept.", file=sys.stderr)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or "no more could be had"
        print(
            f"error: Out of memory: {cause}. Finished work is kept. Free some memory, or lower the "
            "batch size.",
            file=sys.stderr,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        return 130
    return 2


def main_for(step: str) -> None:
    sys.exit(main([step, *sys.argv[1:]]))


def add_settings(parser: argparse.ArgumentParser, first: str, out: str) -> None:
    """The arguments of `STEP RECIPE|SOURCE [key=value ...] --out FOLDER`."""
    helps = {
        "recipe": "a YAML file, or a bundled recipe such as attribute, demo, smile or expression",
        "source": "a data set's folder, a folder of class folders, a CSV table or tfds:NAME",
    }
    parser.add_argument(first, metavar=first.upper(), help=helps[first])
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="recipe keys")
    parser.add_argument("--out", type=Path, required=True, metavar=out, help="the folder to write")


def _set_up_logging() -> None:
    log = logging.getLogger("fairface_tf")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
