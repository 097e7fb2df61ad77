"""Read, check, align and store a source's faces."""

import argparse

from pipelines.cli import add_settings, main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "source", "DIR")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.recipes import recipe_for_source

    recipe = recipe_for_source(args.source, args.overrides)
    from fairface_tf.reports.console import print_line, print_table
    from fairface_tf.workflows.preparing import prepare

    faces = prepare(recipe, args.out)
    print_table(faces.losses, "Faces")
    for file, reason in faces.rejected.head(5).itertuples(index=False):
        print_line(f"Rejected {file}: {reason}")
    print_line(f"{len(faces.usable):,} faces are in {args.out}; see table.csv and rejected.csv.")
    return 0


if __name__ == "__main__":
    main_for("prepare")
