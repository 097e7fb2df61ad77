"""Train variants x seeds on the same splits, and say whether they differ."""

import argparse

from pipelines.cli import add_settings, main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "recipe", "DIR")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.recipes import load_settings, variants_of

    settings = load_settings(args.recipe, args.overrides)
    variants_of(settings)  # A mistake in any variant shows before the slow imports.
    from fairface_tf.reports.console import print_line
    from fairface_tf.reports.terminal import print_comparison
    from fairface_tf.workflows.comparing import compare

    for out, (comparison, notes) in compare(settings, args.out).items():
        print_comparison(comparison)
        for line in [*notes, f"Report: {out / 'report.html'}"]:
            print_line(line)
    return 0


if __name__ == "__main__":
    main_for("compare")
