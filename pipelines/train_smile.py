"""Train a smile detector, and the diversity classifier that its recipe needs."""

import argparse

from pipelines.cli import add_settings, main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "recipe", "RUN")


def run(args: argparse.Namespace, task: str = "smile") -> int:
    from fairface_tf.errors import InputError
    from fairface_tf.recipes import load_recipe

    recipe = load_recipe(args.recipe, args.overrides)
    if recipe.task != task:
        raise InputError(f"{args.recipe} is for {recipe.task}: use train_{recipe.task}.")
    from fairface_tf.workflows.training import train_run

    train_run(recipe, args.out)
    print(f"Model: {args.out / 'model.keras'}\nNext: python -m pipelines evaluate {args.out}")
    return 0


if __name__ == "__main__":
    main_for("train_smile")
