"""Looks at faces once, and gives each label the traits that should not decide it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairface_tf.data.label import Label
from fairface_tf.data.store import Store
from fairface_tf.errors import InputError, suggestion
from fairface_tf.fairness.traits import ESTIMATES, GIVEN, Trait, TraitTable
from fairface_tf.traits import describer
from fairface_tf.traits.described import cluster_traits, described_traits
from fairface_tf.traits.measured import MEASURED, NO_FACE, measured_traits
from fairface_tf.traits.vocabulary import named_by, typed_terms, vocabulary

NO_PHOTO, LEAST_SAMPLE = -1, 100
_MOST_DESCRIBED, _MOST_MEASURED = 4000, 20_000
# A trait that tells a label's classes apart this well may be the label under another name.
_TELLING_AUC, _LEAST_FOR_AUC = 0.8, 5


@dataclass(frozen=True)
class TraitOptions:
    """docs/recipes.md explains the keys of the same names."""

    model: str | None = None
    extra: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sample: int | None = None

    def with_phrases_of(self, names: Sequence[str], columns: Sequence[str] = ()) -> "TraitOptions":
        """Any of the names that is no trait, family or column is a phrase to look for."""
        known = {*_names(described=bool(self.model)), *columns}
        return replace(self, extra=[*self.extra, *(name for name in names if name not in known)])

    def check(self, columns: Sequence[str] = ()) -> None:
        """Raises now what looking would raise later. `columns` are the given groups."""
        if self.model not in (None, "siglip"):
            raise InputError(f"The describer is siglip or none, not {self.model!r}.")
        if self.sample is not None and self.sample < LEAST_SAMPLE:
            raise InputError(f"The sample must be {LEAST_SAMPLE} faces or more; got {self.sample}.")
        typed = typed_terms(self.extra)
        if typed and not self.model:
            raise InputError(f"'{typed[0].name}' needs the describer: set traits.model=siglip.")
        known = [*_names(described=True), *columns, GIVEN, ESTIMATES]
        known += [term.name for term in typed]
        for name in self.ignore:
            if name not in known:
                advice = suggestion(name, dict.fromkeys(known))
                raise InputError(f"There is no trait '{name}' to ignore. {advice}")
        if self.model:
            describer.tokenise(describer.texts_of([term.phrase for term in typed]))


@dataclass(frozen=True)
class Looks:
    """The traits of some faces. Those of faces that were not `seen` are NaN."""

    traits: list[Trait]
    seen: np.ndarray
    embedding: np.ndarray | None  # of the faces that were seen, if they were described
    ignore: Sequence[str]
    notes: list[str]

    def table_for(self, label: Label) -> TraitTable:
        """Without the traits that the label's name or classes show to be the label itself."""
        ignored = set(self.ignore)
        dropped = ignored | named_by([label.name, *label.classes])
        kept, left_out = [], list(self.ignore)
        for trait in self.traits:
            if not {trait.name, trait.family} & (ignored if trait.source == "typed" else dropped):
                kept.append(trait)
            elif trait.source != "cluster":
                left_out.append(trait.name)
        names = list(dict.fromkeys(left_out))
        return TraitTable(kept, self.seen, label.name, names, self.suspects(label), self.notes)

    def suspects(self, label: Label, all_of_them: bool = False) -> list[str]:
        """If its names say nothing: the family most likely to be the label, or all that may be."""
        if named_by([label.name, *label.classes]):
            return []
        usual = [each for each in self.traits if each.source == "described" and not each.private]
        # Light, or gender, is taken for the label only where nothing likelier tells it.
        others = [
            t for t in self.traits if t.source in ("measured", "described") and t not in usual
        ]
        telling = self.telling(label, usual) or self.telling(label, others)
        families = {each.family for each in telling[: None if all_of_them else 1]}
        return [each.name for each in self.traits if each.family in families]

    def telling(self, label: Label, traits: Sequence[Trait]) -> list[Trait]:
        """Those of the traits that tell some class from the others well, the best first."""
        rows = label.known(np.flatnonzero(self.seen))
        members = label.take(rows).one_hot()
        sizes = members.sum(axis=0)
        usable = np.minimum(sizes, len(rows) - sizes) >= _LEAST_FOR_AUC
        if not traits or not usable.any():
            return []
        ranks = pd.DataFrame([trait.scores[rows] for trait in traits]).T.fillna(0).rank().to_numpy()
        members, sizes = members[:, usable], sizes[usable]
        auc = (ranks.T @ members / sizes - (sizes + 1) / 2) / (len(rows) - sizes)
        best = np.abs(auc - 0.5).max(axis=1) + 0.5
        return [traits[number] for number in np.argsort(-best) if best[number] >= _TELLING_AUC]


def look_at(store: Store, rows: np.ndarray, options: TraitOptions, classes: np.ndarray) -> Looks:
    """`rows` holds each face's place in the store, or NO_PHOTO.

    A sample is drawn within `classes`, a number per face, so that a rare class is seen whole.
    """
    seen, notes = rows != NO_PHOTO, []
    most = options.sample or (_MOST_DESCRIBED if options.model else _MOST_MEASURED)
    if seen.sum() > most:
        notes.append(
            f"The search looked at a random sample, {most:,} of the {seen.sum():,} faces, and its "
            "rates are the sample's. traits.sample, or --sample, sets how many."
        )
        seen = _sample(seen, classes, most)
    traits, embedding = measured_traits(store, rows[seen]), None
    if options.model and seen.any():
        embedding = describer.embed_faces(store, rows[seen])
        described = described_traits(embedding, [*vocabulary(), *typed_terms(options.extra)])
        traits += described + cluster_traits(embedding, described)
    traits = [replace(each, scores=_for_all(each.scores, seen)) for each in traits]
    return Looks(traits, seen, embedding, options.ignore, notes)


def _names(described: bool) -> list[str]:
    """Of traits and their families."""
    names = [*MEASURED, *(family for family, *_ in MEASURED.values()), NO_FACE]
    terms = vocabulary() if described else ()
    return names + [name for term in terms for name in (term.name, term.family)]


def _sample(among: np.ndarray, classes: np.ndarray, size: int) -> np.ndarray:
    """Classes take turns to give a random face. Errors play no part, so rates are unbiased."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(among))
    turn = pd.Series(order).groupby(classes[order]).cumcount().to_numpy()
    return np.isin(np.arange(len(among)), order[np.argsort(turn, kind="stable")[:size]])


def _for_all(scores: np.ndarray, seen: np.ndarray) -> np.ndarray:
    full = np.full(len(seen), np.nan, np.float32)
    full[seen] = scores
    return full
