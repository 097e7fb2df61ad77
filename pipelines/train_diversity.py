"""Train the race and gender classifier whose hidden layers other models use."""

import argparse

from pipelines.cli import add_settings, main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "recipe", "RUN")


def run(args: argparse.Namespace) -> int:
    from fairface_tf.recipes import load_recipe

    recipe = load_recipe(args.recipe, args.overrides)
    from fairface_tf.workflows.diversity_run import train_diversity_run
    from pipelines.evaluate import print_diversity

    print_diversity(train_diversity_run(recipe, args.out).path)
    return 0


if __name__ == "__main__":
    main_for("train_diversity")
