"""Typed, validated recipes, and how they are read from YAML and the command line."""

from fairface_tf.recipes.loading import load_recipe, load_settings, make_recipe, recipe_for_source
from fairface_tf.recipes.schema import Recipe
from fairface_tf.recipes.variants import variants_of, with_companions

__all__ = [
    "Recipe",
    "load_recipe",
    "load_settings",
    "make_recipe",
    "recipe_for_source",
    "variants_of",
    "with_companions",
]
