"""Show who is in a data set, and what leaks between its splits."""

import argparse

from pipelines.cli import add_settings, main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "source", "DIR")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.recipes import recipe_for_source

    recipe = recipe_for_source(args.source, args.overrides)
    from fairface_tf.reports.console import print_line, print_table
    from fairface_tf.workflows.audit import audit

    finding, tables = audit(recipe, args.out)
    for title, table in tables.items():
        if not table.empty:
            print_table(table, title)
    print_line(finding)
    print_line(f"Report: {args.out / 'report.html'}")
    return 0


if __name__ == "__main__":
    main_for("audit")
