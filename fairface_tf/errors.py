"""Exceptions that mean "the input is wrong", as opposed to "the program is wrong"."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can correct. Steps print it without a traceback and exit with 2."""


class DivergedError(InputError):
    """Training met a loss that is not finite."""


def is_out_of_memory(error: BaseException) -> bool:
    """Python, TensorFlow, JAX, OpenCV and C++ each say so in a way of their own."""
    text = f"{type(error).__name__} {error}"
    signs = ("ResourceExhausted", "RESOURCE_EXHAUSTED", "Insufficient memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(sign in text for sign in signs)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = [str(each) for each in known]
    near = difflib.get_close_matches(name, names, n=1)
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
