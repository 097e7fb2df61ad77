"""Reads a recipe from YAML, applies `key=value` overrides and words its errors."""

import copy
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from fairface_tf.errors import InputError, suggestion
from fairface_tf.recipes.schema import Recipe

# A run's config.yaml holds these beside its recipe, and can serve as a recipe itself.
RUN_KEYS = ("format_version", "kind", "versions")
# Taken as typed: YAML would read a column called `no` as false and cut a path at ` #`.
_TEXT_KEYS = (
    "source",
    "label",
    "run",
    "weights",
    "name",
    "race",
    "gender",
    "image_key",
    "unlabelled",
)
_DEEPEST = 8  # No recipe nests further, but a YAML alias may hold itself.
# Recipes lie inside an installed package, and beside a clone's, which hides any install.
_PACKAGE = Path(__file__).parents[1]
_BUNDLED = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """`name` is a YAML file or a bundled recipe; overrides look like `train.epochs=3`."""
    return make_recipe(load_settings(name, overrides))


def load_settings(name: str | Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """The recipe as written, before defaults are filled in."""
    bundled = {file.stem: file for file in _BUNDLED.glob("*.yaml")}
    file = Path(name) if Path(name).is_file() else bundled.get(str(name))
    if file is None:
        advice = suggestion(str(name), sorted(bundled))
        raise InputError(f"'{name}' is neither a file nor a bundled recipe. {advice}")
    settings = parse_yaml(file.read_bytes(), str(name))
    if not isinstance(settings, dict):
        raise InputError(f"{name} is not a recipe: it should hold keys such as 'data:'.")
    settings = {key: value for key, value in settings.items() if key not in RUN_KEYS}
    if (base := settings.pop("extends", None)) is not None:
        if str(base) not in bundled or Path(base).is_file():
            raise InputError(f"extends: '{base}' is not a bundled recipe.")
        settings = override(load_settings(base), dict(dotted(settings)))
    changes = parse_overrides(overrides)
    own = settings.get("backbone", {}).get("name", "facenet") if file in bundled.values() else None
    if own and changes.get("backbone.name", own) != own:
        # A bundled recipe's feature layers are those of its own backbone.
        changes = {"head.taps": None, "diversity.taps": None} | changes
    return override(settings, changes)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        _refuse_repeated_keys(yaml.compose(text, yaml.SafeLoader), origin, set())
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not plain YAML: {' '.join(str(error).split())}") from error


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"'{text}' should look like key=value.")
        literal = key.rpartition(".")[2] in _TEXT_KEYS and value not in ("null", "")
        if literal and key.endswith("data.label") and re.fullmatch(r"\[.*\]", value):
            parsed[key] = [name.strip(" '\"") for name in value[1:-1].split(",")]
            continue
        parsed[key] = value if literal else parse_yaml(value, f"The value of {key}")
    return parsed


def override(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with each dotted key replaced."""
    changed = copy.deepcopy(dict(settings))
    for key, value in changes.items():
        *parents, last = str(key).split(".")
        section = changed
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[last] = copy.deepcopy(value)
    return changed


def make_recipe(settings: Mapping[str, Any], changes: Mapping[str, Any] | None = None) -> Recipe:
    try:
        return Recipe.model_validate(override(settings, changes or {}))
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(_message(first)) from error


def recipe_for_source(source: str, overrides: Sequence[str] = ()) -> Recipe:
    return make_recipe({"data": {"source": source}}, parse_overrides(overrides))


def dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys as `section.key`. Named sets of overrides stay whole."""
    for key, value in settings.items():
        if isinstance(value, dict) and value and not str(key).endswith(("variants", "also")):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def all_keys(model: type[BaseModel] = Recipe, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from all_keys(kind, f"{prefix}{name}.")


def _refuse_repeated_keys(
    node: yaml.Node | None, origin: str, seen: set[str], prefix: str = ""
) -> None:
    """YAML keeps only the last of two equal keys. `a.b` repeats a `b` under `a` as well."""
    if not isinstance(node, yaml.MappingNode) or prefix.count(".") > _DEEPEST:
        return
    for key, value in node.value:
        if key.value == "<<":  # What is merged in is there to be replaced.
            continue
        name = f"{prefix}{key.value}"
        if name in seen:
            raise InputError(
                f"{origin}, line {key.start_mark.line + 1}: '{name}' is given twice. "
                "Put its settings in one place."
            )
        seen.add(name)
        _refuse_repeated_keys(value, origin, seen, f"{name}.")


def _message(error: Mapping[str, Any]) -> str:
    # Pydantic puts the members of a union in the path too; they are not keys.
    key = ".".join(str(part) for part in error["loc"] if not set("[-") & set(str(part)))
    if error["type"] == "extra_forbidden":
        key, value = ".".join(map(str, error["loc"])), error["input"]
        while isinstance(value, dict) and len(value) == 1:
            ((inner, value),) = value.items()
            key += f".{inner}"
        known = list(all_keys())
        elsewhere = [each for each in known if each.endswith(f".{key}")]
        advice = f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggestion(key, known)
        return f"Unknown key '{key}'. {advice}"
    if error["type"] == "missing":
        return f"The recipe needs '{key}'."
    if error["type"] == "value_error":
        return f"{error['ctx']['error']}."
    return f"{key}: {error['msg']}; got {error['input']!r}."
