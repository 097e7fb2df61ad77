"""Tells a name from its denial: `mask` from `no_mask`, `NoMask`, `unmasked` and `mask_off`."""

import re

_DENIALS = {"not", "no", "non", "without", "wo", "sans"}
# These answer the name that they follow: `mask_off`, `smile_yes`.
_ENDINGS = {"off": True, "false": True, "absent": True, "free": True}
_ENDINGS |= {"on": False, "true": False, "present": False, "yes": False}
_FILLERS = {"is", "has", "with", "w", "wearing", "wears", "a", "face", "faces"}
# Joined to a word, these deny it only if that word is the other class: `nose` denies nothing.
_PREFIXES = ("not", "non", "no", "un", "in", "im", "dis", "without")


def words(name: str) -> list[str]:
    """'NoMask', 'no-mask' and 'No  Mask' are all ['no', 'mask']."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold().replace("w/o", "wo"))


def subject(name: str) -> tuple[list[str], bool]:
    """The words that a name is about, and whether it denies them."""
    kept = words(name)
    if len(kept) < 2:
        return kept, False
    denials = _ENDINGS[kept.pop()] if kept[-1] in _ENDINGS else 0
    denials += sum(word in _DENIALS for word in kept)
    kept = [word for word in kept if word not in _DENIALS]
    if all(word.isdigit() for word in kept):  # "No. 1" is a number.
        return words(name), False
    return [word for word in kept if word not in _FILLERS] or kept, denials % 2 == 1


def meaning(name: str) -> tuple[str, bool]:
    """Like `subject`, as one stem: 'Smiles' and 'is_smiling' are both ('smil', False)."""
    about, denied = subject(name)
    return _stem("".join(about)), denied


def denies(name: str, other: str) -> bool:
    """Whether `name` says 'not `other`'."""
    (stem, denied), (other_stem, other_denied) = meaning(name), meaning(other)
    if other_denied or not other_stem:
        return False
    if denied:
        return stem == other_stem
    whole = "".join(subject(name)[0])
    joined = any(stem == prefix + other_stem for prefix in _PREFIXES)
    return joined or (whole.endswith("less") and _stem(whole[:-4]) == other_stem)


def _stem(word: str) -> str:
    return re.sub(r"(?<=\D{3})(ing|ed|es|e|(?<!s)s)$", "", word)
