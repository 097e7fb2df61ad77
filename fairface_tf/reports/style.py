"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib

INK, MUTED, RULE, BLUE, ORANGE, PALE = (
    "#1c2430",
    "#5b6675",
    "#dfe3e8",
    "#2f6fb0",
    "#c8551b",
    "#b9c6d4",
)
GREEN = "#1d7a55"
# Okabe and Ito's colours, which stay distinct with colour blindness.
LINE_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2430"]
DPI = 130

SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # A group called "$10-$20" is text.
    "font.size": 10,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


@contextmanager
def styled() -> Iterator[None]:
    """Needed both to make a figure and to save it, since tick labels are made when drawn."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # The bundled font lacks some scripts. The tables show such names in full.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield


def short(text: str, limit: int = 30) -> str:
    """One printable line that fits beside an axis. The middle goes, as names differ at the ends."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"
