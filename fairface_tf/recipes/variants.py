"""Recipes that another recipe names by its differences: variants to compare, and companions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairface_tf.errors import InputError
from fairface_tf.recipes.loading import dotted, make_recipe, override
from fairface_tf.recipes.schema import Recipe

# A variant that changed these would be tested on other faces or judged by other groups.
_SHARED = ("seed", "split", "compare", "diversity", "data.source", "data.label", "data.groups")


def variants_of(settings: Mapping[str, Any]) -> dict[str, Recipe]:
    """The recipes that `compare.variants` names. The first is the baseline."""
    variants = make_recipe(settings).compare.variants
    if len(variants) < 2:
        raise InputError(
            "compare.variants needs two or more, such as "
            "'compare.variants={plain: {}, weighted: {debias.method: class_weights}}'."
        )
    recipes = {}
    for name, nested in variants.items():
        changes = dict(dotted(nested))
        for key in changes:
            if any(f"{key}.".startswith(f"{shared}.") for shared in _SHARED):
                raise InputError(f"The variant '{name}' sets {key}, which all variants must share.")
        try:
            recipes[name] = make_recipe(settings, changes)
        except InputError as error:
            raise InputError(f"In the variant '{name}': {error}") from error
    return recipes


def companion_settings(
    settings: Mapping[str, Any], companions: Mapping[str, Mapping[str, Any]], out: Path
) -> dict[Path, dict[str, Any]]:
    """Each companion's folder and settings. They reuse the diversity classifier in `out`."""
    diversity = make_recipe(settings).diversity
    shared: dict[str, Any] = {"also": {}, "compare.also": {}}
    if diversity.source and not diversity.run:
        shared["diversity.run"] = str(out / "diversity")
    return {
        out / name: override(settings, shared | dict(dotted(changes)))
        for name, changes in companions.items()
    }


def with_companions(settings: Mapping[str, Any], out: Path) -> dict[Path, Recipe]:
    """The recipe for `out`, then those that its `also` section adds in subfolders."""
    recipe = make_recipe(settings)
    companions = companion_settings(settings, recipe.also, out)
    return {out: recipe} | {folder: make_recipe(each) for folder, each in companions.items()}
