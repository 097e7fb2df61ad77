"""The one exception that means "the input is wrong", as opposed to "the program is wrong"."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can correct. Steps print it without a traceback and exit with 2."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = [str(each) for each in known]
    near = difflib.get_close_matches(name, names, n=1)
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
