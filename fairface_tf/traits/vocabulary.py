"""The visible things that the describer looks for, and which of them are a label's own."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from fairface_tf.errors import InputError
from fairface_tf.tabular.negation import words
from fairface_tf.tabular.roles import mentions_race_or_gender

ANYONE = "a person"
MOST_PHRASES = 50
# In thousandths of a cosine. With none, a tenth of plain portraits would seem to wear helmets.
_USUAL_MARGIN = 20
_LINKS = re.compile(r"\w+ing|with|without|in|on|at|under|behind|near|who|whose|indoors|outdoors")


@dataclass(frozen=True)
class Wording:
    """A face has it if the describer finds `phrase` nearer than all `rivals`, by `margin`."""

    name: str
    family: str
    phrase: str
    rivals: tuple[str, ...]
    high: str  # these two as a `Trait` has them
    low: str = ""
    margin: float = 0.0
    private: bool = False
    typed: bool = False
    expected: bool = False  # in any set of faces, so that `audit` says if it is scarce


@cache
def vocabulary() -> tuple[Wording, ...]:
    return tuple(
        _term(name, family, entries)
        for family, entries in _families().items()
        for name in entries.get("traits", ())
    )


def typed_terms(phrases: Sequence[str]) -> list[Wording]:
    """A user's own, such as "freckles", "wearing a tie" or "a photo taken with a flash"."""
    if len(phrases) > MOST_PHRASES:
        raise InputError(f"There are {len(phrases)} phrases; the limit is {MOST_PHRASES}.")
    terms = []
    for text in dict.fromkeys(" ".join(each.split()) for each in phrases):
        if not (said := words(text)):
            raise InputError(
                f'The trait {text!r} has no words. Say what to look for, such as "wearing a tie".'
            )
        link = " " if _LINKS.fullmatch(said[0]) else " with "
        phrase = text if said[0] in ("a", "an", "the") else ANYONE + link + text
        quoted = text.replace("{", "{{").replace("}", "}}")
        high = f'the {{share}} of faces that look most like "{quoted}"'
        private = mentions_race_or_gender(text)
        terms.append(Wording(text, text, phrase, (ANYONE,), high, private=private, typed=True))
    return terms


def named_by(names: Iterable[str]) -> set[str]:
    """The families, and single traits, that a label with these names is made of or judged by."""
    said = set()
    for parts in map(words, names):
        said |= {*parts, *map("".join, pairwise(parts))}
    families = {name for name, entries in _families().items() if said & set(entries["words"])}
    evidence = {
        name
        for entries in _families().values()
        for name, entry in entries.get("traits", {}).items()
        if families & set(entry.get("evidence_of", ()))
    }
    return families | evidence


@cache
def _families() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("vocabulary.yaml").read_bytes()))


def _term(name: str, family: str, entries: dict[str, Any]) -> Wording:
    entry, compete = entries["traits"][name], entries.get("rivals") == "all"
    rivals = entry.get("not", entries.get("not", [] if compete else ANYONE))
    rivals = [rivals] if isinstance(rivals, str) else list(rivals)
    if compete:
        rivals += [other["is"] for other in entries["traits"].values() if other is not entry]
    plural = re.sub("^a (person|man)", "people", entry["is"])
    high = f"faces that look {entry.get('with', f'like {plural}')}"
    low = f"faces that look {entry['without']}" if "without" in entry else ""
    margin = entry.get("by", entries.get("by", _USUAL_MARGIN)) / 1000
    marks = {key: entry.get(key, entries.get(key, False)) for key in ("private", "expected")}
    return Wording(name, family, entry["is"], tuple(rivals), high, low, margin, **marks)
