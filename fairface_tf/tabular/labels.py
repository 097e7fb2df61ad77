"""The one parser of labels, missing values and the positive class.

Training, `evaluate` and the Python API all take the same three steps:

    codes, names = read_labels(column)       # -1 where a cell is missing
    classes = find_classes(names, predicted_names)
    match_classes(names, classes)            # each name's class; also positive_class(classes)

All work is done on distinct values, so a million rows cost one `factorize`.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.tabular.columns import FLAGS, value_key
from fairface_tf.tabular.negation import denies, meaning, subject

SMILE_CLASSES = ("not_smiling", "smiling")
# How R, pandas, SQL, Stata, spreadsheets and people write "no value".
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "\\n", "undefined"}
    | {"?", "??", "???", ".", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "missing", "(blank)"}
    | {"#n/a", "#na", "#nv", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"}
    | {"unlabelled", "unlabeled"}
)
# Real classes beside names such as `glasses`, but no answer beside yes and no, or numbers.
_NO_ANSWER = frozenset({"none", "unknown", "unsure", "unk", "tbd"})
_NOBODY = MISSING | _NO_ANSWER | {"-1", "-1.0", "anonymous", "unidentified"}
_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), SMILE_CLASSES]
_PAIRS += [("negative", "positive"), ("neg", "pos"), ("absent", "present"), ("off", "on")]
_PAIRS += [("without", "with")]
_MOST_SPELLINGS = 10_000  # More distinct values than this are not classes, so are left as they are.


def as_name(value: Any) -> str:
    """Any cell as text: True, 1 and 1.0 are '1'; None and NaN are ''."""
    if isinstance(value, bytes):
        return value.decode().strip()
    if pd.isna(value):
        return ""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole or isinstance(value, bool | np.bool_) else value).strip()


def read_labels(values: Any) -> tuple[np.ndarray, list[str]]:
    """A column of labels or predictions, shape (n,), as positions (n,) in a list of names.

    A missing cell is -1. Spellings of one value (`Happy` and `happy`; `1`, `1.0` and `yes`) become
    the commonest. Do not use it on groups, where `NA` may be a place.
    """
    codes, distinct = _factorize(values)
    cells = [as_name(value) for value in distinct.tolist()]
    if len(cells) > _MOST_SPELLINGS:
        keys = ["" if cell.casefold() in MISSING else cell for cell in cells]
    else:
        absent = missing_names(cells)
        cells = ["" if cell in absent else _plain(cell) for cell in cells]
        flags = read_flags(filter(None, cells)) or {}
        keys = [str(flags[cell]) if cell in flags else _key(cell) for cell in cells]
    counts = np.bincount(codes, minlength=len(cells)).tolist()
    commonest: dict[str, str] = {}
    for _, cell, key in sorted(zip((-count for count in counts), cells, keys, strict=True)):
        commonest.setdefault(key, cell)
    position = {key: n for n, key in enumerate(dict.fromkeys(filter(None, keys)))}
    recoded = np.array([position.get(key, -1) for key in keys], dtype=int)
    return recoded[codes], [commonest[key] for key in position]


def read_identities(values: Any) -> np.ndarray:
    """A number per person, shape (n,), whatever the case and spacing; -1 where none is known."""
    codes, distinct = _factorize(values)
    if distinct.dtype.kind in "iuf":
        return np.where((distinct.isna() | (distinct == -1))[codes], -1, codes)
    if distinct.dtype != "str":
        distinct = pd.Index([as_name(value) for value in distinct], dtype=str)
    # Not value_key, which is slow on a column where most values are distinct.
    keys = distinct.fillna("").str.lower().str.replace(r"\s+", " ", regex=True).str.strip()
    keys = keys.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return pd.factorize(keys.where(~keys.isin(_NOBODY)))[0][codes]


def missing_names(names: Iterable[str]) -> set[str]:
    """Those of a column's distinct values that mean 'no value'."""
    keys = {name: value_key(name) for name in names}
    absent = {name for name, key in keys.items() if key in MISSING}
    if "+" in keys:
        absent.discard("-")
    doubtful = {name for name, key in keys.items() if key in _NO_ANSWER}
    rest = [name for name in keys if name not in absent | doubtful]
    coded = all(_is_whole(keys[name]) or keys[name] in FLAGS for name in rest)
    spellings = list({_key(name): name for name in rest}.values())
    if rest and (coded or (len(spellings) == 2 and _complementary(*spellings))):
        return absent | doubtful
    # Python's None, printed among names that are not capitalised.
    if "None" in keys and len(rest) > 1 and all(name.islower() for name in rest):
        absent.add("None")
    return absent


def read_flags(names: Iterable[str]) -> dict[str, bool] | None:
    """Yes or no for each name, if all are 0/1, -1/1, true/false, yes/no or the like; else None."""
    keys = {name: value_key(name) for name in names}
    found = set(keys.values())
    if not found or not found <= FLAGS.keys() or {"-1", "0"} <= found:
        return None
    return {name: FLAGS[key] for name, key in keys.items()}


def flag_classes(column: str) -> tuple[str, str]:
    """The classes that no and yes stand for in a column: `no_beard` gives (beard, no_beard)."""
    if (smile := smile_class(column)) is not None:
        return SMILE_CLASSES if smile == SMILE_CLASSES[1] else SMILE_CLASSES[::-1]
    about, denied = subject(column)
    return ("_".join(about) if denied else f"not_{column}"), column


def smile_class(name: str) -> str | None:
    """`smiling` or `not_smiling` for any of their spellings; None for any other name."""
    bare = re.sub(r"(?i)[ _-]?(label|class|flag|target|gt)[ _-]?", "", name)
    if meaning(bare) == meaning("smile"):
        return SMILE_CLASSES[1]
    return SMILE_CLASSES[0] if denies(bare, "smile") else None


def positive_class(classes: Sequence[str]) -> str | None:
    """The one of two classes that is evidently 'yes': 1, true, `mask` beside `no_mask` or `none`.

    None if there are not two, or if it would be a guess, as with `happy` and `neutral`.
    """
    if len(classes) != 2:
        return None
    for no, yes in (classes, classes[::-1]):
        if _answers(no, yes):
            return yes
    plain = [name for name in classes if not (meaning(name)[1] or _key(name) == "none")]
    return plain[0] if len(plain) == 1 else None


def order_classes(names: Iterable[str]) -> list[str]:
    """An evident positive class comes second of two; any others are in natural order."""
    classes = natural_order(set(names))
    return classes[::-1] if classes and positive_class(classes) == classes[0] else classes


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted so that 'Subgroup 2' comes before 'Subgroup 10', and '3-9' before '10-19'."""

    def key(name: str) -> tuple[list[Any], str]:
        parts = re.split(r"((?:^-)?\d{1,18})", name.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(names, key=key)


def find_classes(
    labels: Sequence[str], predictions: Sequence[str] = (), positive: str | None = None
) -> list[str]:
    """The ordered classes behind the names that `read_labels` found in two columns.

    They are spelled as in the labels, unless those are flags and the predictions have names. A
    lone `1` or `smiling` gets its opposite. A prediction that matches no label is one more class.
    """
    if read_flags(labels) and predictions and not read_flags(predictions):
        named = _completed(predictions)
        if len(match_classes(labels, named, positive=positive)) == len(labels):
            return order_classes(named)
    classes = list(labels)
    for candidates in (predictions, _completed(labels)):
        matched = match_classes(candidates, _completed(classes), positive=positive)
        classes += {matched.get(name, name) for name in candidates} - set(classes)
        if len(classes) != 1:
            break
    return order_classes(classes)


def match_classes(
    names: Sequence[str],
    classes: Sequence[str],
    *,
    positive: str | None = None,
    positions: bool = False,
) -> dict[str, str]:
    """The class that each name stands for. A name that stands for none is left out.

    In turn: another spelling (`Not Smiling`, `no_smile`); with `positions`, a place in `classes`;
    yes or no against two classes, of which `positive` or else the evident one is yes.
    """
    spelled = {_key(name): name for name in classes} | {name: name for name in classes}
    meant = {meaning(name): name for name in classes if _is_worded(name)}
    matched = {}
    for name in names:
        if same := spelled.get(name) or spelled.get(_key(name)):
            matched[name] = same
        elif _is_worded(name) and len(meant) == len(classes) and meaning(name) in meant:
            matched[name] = meant[meaning(name)]
    rest = [name for name in names if name not in matched]
    places = {str(n): name for n, name in enumerate(classes)}
    numbered = any(_is_whole(value_key(name)) for name in classes)
    if positions and not numbered and all(value_key(name) in places for name in rest):
        return matched | {name: places[value_key(name)] for name in rest}
    if len(classes) != 2 or not rest or (numbered and not read_flags(classes)):
        return matched
    yes = _yes_class(classes, positive, positions)
    if yes is None:
        return matched
    no = classes[1 - list(classes).index(yes)]
    # Flags as a whole column only: a -1 among 0s and 1s is not a third way to say no.
    flags = read_flags(name for name in names if value_key(name) in FLAGS) or {}
    if read_flags(classes) and not flags:
        pair = _completed(names)
        if said := _yes_class(pair, positive, False):
            flags = {name: name == said for name in names}
    for name in rest:
        if name in flags:
            matched[name] = yes if flags[name] else no
        elif denies(name, yes) and denies(no, yes):
            matched[name] = no
    return matched


def _yes_class(classes: Sequence[str], positive: str | None, ordered: bool) -> str | None:
    if len(classes) != 2:
        return None
    # Asking for the rates of `not_smiling` does not make a 1 mean `not_smiling`.
    named = [name for name in classes if positive is not None and _key(name) == _key(positive)]
    return positive_class(classes) or next(iter(named), classes[1] if ordered else None)


def _completed(names: Sequence[str]) -> list[str]:
    """A test set may hold only one class of a well-known pair."""
    if len(names) == 1:
        for pair in _PAIRS:
            if _key(names[0]) in map(_key, pair):
                return [names[0] if _key(name) == _key(names[0]) else name for name in pair]
    return list(names)


def _answers(no: str, yes: str) -> bool:
    flags = read_flags([no, yes])
    if flags is not None:
        return flags[yes] and not flags[no]
    return (value_key(no), value_key(yes)) in [*_PAIRS, ("-", "+")] or denies(no, yes)


def _complementary(first: str, second: str) -> bool:
    return _answers(first, second) or _answers(second, first)


def _factorize(values: Any) -> tuple[np.ndarray, pd.Index]:
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    elif not isinstance(values, pd.Series):
        values = np.asarray(values)
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, pd.Index(np.asarray(distinct) if distinct.dtype == "category" else distinct)


def _plain(cell: str) -> str:
    """1.0 as 1, and TRUE as true; names stay as they are."""
    key = value_key(cell)
    return key if (key in FLAGS and len(key) > 1) or _is_whole(key) else cell


def _key(name: str) -> str:
    """`Not Smiling`, `not-smiling` and `NotSmiling` are one; `3-9` and `39` are not."""
    return re.sub(r"(?<=[^\W\d_])[ _-]+(?=[^\W\d_])", "", value_key(name))


def _is_whole(key: str) -> bool:
    return key.removeprefix("-").isdecimal()


def _is_worded(name: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_]+([ _/-]+[^\W\d_]+)*", name))
