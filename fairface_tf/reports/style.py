"""The look that all figures share."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import Any

import matplotlib
from matplotlib import font_manager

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

# After Matplotlib's own font come any that are installed for the scripts that it lacks.
_OTHER_SCRIPTS = ["Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Microsoft YaHei"]
_OTHER_SCRIPTS += ["Malgun Gothic", "Arial Unicode MS", "Noto Sans Devanagari", "Noto Sans Thai"]
_INSTALLED = set(font_manager.get_font_names())
FONTS = ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in _INSTALLED)]

SETTINGS: dict[Any, Any] = {
    "font.family": FONTS,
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
    with matplotlib.rc_context(SETTINGS):
        yield


def drawable(text: str) -> str:
    """One line in which each run of characters that no font has is a tag, such as #3fa9c.

    A run always gets the same tag, so a page can list what its figures' tags stand for.
    """
    text = "".join(char if char.isprintable() else " " for char in text)
    runs = ((known, "".join(run)) for known, run in groupby(text, _has_glyph))
    return "".join(run if known else _tag(run) for known, run in runs)


def short(text: str, limit: int = 30) -> str:
    """A drawable line that fits beside an axis. The middle goes, as names differ at the ends."""
    text = drawable(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"


def short_names(names: Iterable[str], limit: int = 30) -> list[str]:
    """As `short`, but names that would become alike are given more room."""
    names = list(names)
    shortened = {name: short(name, limit) for name in names}
    uses = Counter(shortened.values())
    return [
        shortened[n] if uses[shortened[n]] == 1 else _told_apart(n, names, limit) for n in names
    ]


def _told_apart(name: str, names: list[str], limit: int) -> str:
    """The name's start, and the part where it last parts from one like it."""
    text = drawable(name)
    others = [drawable(other) for other in names if other != name]
    shared = max(n for n in range(len(text) + 1) if any(o[:n] == text[:n] for o in others))
    start, half = max(shared - 3, 0), limit // 2
    return f"{text[:half]}…{text[max(start, half) :][:half]}…"


def _tag(text: str) -> str:
    return "#" + hashlib.sha256(text.encode()).hexdigest()[:5]


@cache
def _has_glyph(char: str) -> bool:
    if char.isascii():
        return True
    paths = (font_manager.findfont(font_manager.FontProperties(family=name)) for name in FONTS)
    return any(font_manager.get_font(path).get_char_index(ord(char)) for path in paths)
