"""Pages call estimated groups by name. metrics.json keeps their numbers, with the names beside."""

from collections.abc import Mapping
from typing import Any

from fairface_tf.reports.fairness_tables import Entry, values_name

# From a group's name to its number: {"faces that look like women": "Gender 1"}.
Numbers = Mapping[str, str]
_KEY = "estimated_names"


def with_numbers(result: Entry, numbers: Numbers | None) -> Entry:
    if not numbers:
        return result
    groups = [
        entry | {"name": values_name(entry["group"])} if entry["estimated"] else entry
        for entry in result["groups"]
    ]
    names = {number: name for name, number in numbers.items()}
    return {**_replaced(result | {"groups": groups}, numbers), _KEY: names}


def with_names(result: Entry) -> Entry:
    """The contents of a metrics.json, as a reader should see them."""
    return dict(_replaced(result, result.get(_KEY, {})))


def _replaced(part: Any, values: Mapping[str, str]) -> Any:
    """Wherever a group gives the value of an estimated column."""
    if isinstance(part, list):
        return [_replaced(each, values) for each in part]
    if not isinstance(part, dict):
        return part
    return {
        key: values.get(value, value)
        if key.startswith("estimated ") and isinstance(value, str)
        else _replaced(value, values)
        for key, value in part.items()
    }
