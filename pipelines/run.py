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
    from fairface_tf.workflows.running import run_recipe

    results = {out: done for out, recipe in recipes.items() if (done := run_recipe(recipe, out))}
    for out, (metrics, notes) in reversed(results.items()):
        print()
        print_line(f"{out}: {recipes[out].task}, debias.method={recipes[out].debias.method}")
        print_metrics(metrics)
        for line in [*notes, f"Export: {out / 'export'}", f"Report: {out / 'report.html'}"]:
            print_line(line)
    main = recipes[args.out]
    # Companions that differ from the main run in their debiasing alone.
    alike = {
        str(recipes[out].debias.method): metrics
        for out, (metrics, _) in reversed(results.items())
        if (recipes[out].data, recipes[out].split, recipes[out].train)
        == (main.data, main.split, main.train)
    }
    if len(alike) > 1:
        print()
        print_runs(alike)
    return 0


if __name__ == "__main__":
    main_for("run")
