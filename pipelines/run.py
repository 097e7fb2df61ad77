"""Train, evaluate and export a recipe, skipping what is finished."""

import argparse

from pipelines.cli import add_settings, main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "recipe", "RUN")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.recipes import load_settings, with_companions

    recipes = with_companions(load_settings(args.recipe, args.overrides), args.out)
    from fairface_tf.reports.console import print_line
    from fairface_tf.reports.terminal import print_metrics, print_runs
    from fairface_tf.workflows.run_notes import run_notes
    from fairface_tf.workflows.running import run_recipes

    runs = run_recipes(recipes)
    alike = {}  # The main run, and companions that differ from it in their debiasing alone.
    for run in reversed(runs):
        out, recipe, main = run.path, run.recipe, runs[0].recipe
        print()
        print_line(f"{out}: {recipe.task}, debias.method={recipe.debias.method}")
        print_metrics(run.metrics())
        for line in [
            *run_notes(run),
            f"Export: {out / 'export'}",
            f"Report: {out / 'report.html'}",
        ]:
            print_line(line)
        same = (recipe.data, recipe.split, recipe.train) == (main.data, main.split, main.train)
        if same and "labels" not in run.metrics():
            alike[recipe.debias.method] = run.metrics()
    if len(alike) > 1:
        print()
        print_runs(alike)
    return 0


if __name__ == "__main__":
    main_for("run")
