"""Looks at faces once, and gives each label the traits that should not decide it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairface_tf.data.label import Label
from fairface_tf.data.store import Store
from fairface_tf.errors import InputError, suggestion
from fairface_tf.fairness.traits import Trait, TraitTable
from fairface_tf.traits import describer
from fairface_tf.traits.described import cluster_traits, described_traits
from fairface_tf.traits.measured import MEASURED, NO_FACE, measured_traits
from fairface_tf.traits.vocabulary import named_by, typed_terms, vocabulary

NO_PHOTO, LEAST_SAMPLE = -1, 100
_MOST_DESCRIBED, _MOST_MEASURED = 4000, 20_000
# A trait that tells a label's classes apart this well may be the label under another name.
_TELLING_AUC = 0.8


@dataclass(frozen=True)
class TraitOptions:
    """docs/recipes.md explains the keys of the same names."""

    model: str | None = None
    extra: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sample: int | None = None

    def check(self, columns: Sequence[str] = ()) -> None:
        """Raises now what looking would raise later. `columns` are the given groups."""
        if self.model not in (None, "siglip"):
            raise InputError(f"The describer is siglip or none, not {self.model!r}.")
        if self.sample is not None and self.sample < LEAST_SAMPLE:
            raise InputError(f"The sample must be {LEAST_SAMPLE} faces or more; got {self.sample}.")
        typed = typed_terms(self.extra)
        if typed and not self.model:
            raise InputError("A phrase needs the describer: set traits.model=siglip.")
        known = [name for term in (*vocabulary(), *typed) for name in (term.name, term.family)]
        known += [*MEASURED, *(each[0] for each in MEASURED.values()), NO_FACE, *columns]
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
        own = named_by([label.name, *label.classes])
        dropped = {*own, *self.ignore}
        kept, left_out = [], list(self.ignore)
        for trait in self.traits:
            if trait.source == "typed" or not {trait.name, trait.family} & dropped:
                kept += [trait] * (trait.name not in self.ignore)
            elif trait.source != "cluster":
                left_out.append(trait.name)
        suspects = []
        if not own and (telling := self.most_telling(label, private=False)):
            suspects = [each.name for each in kept if each.family == telling.family]
        names = list(dict.fromkeys(left_out))
        return TraitTable(kept, self.seen, label.name, names, suspects, self.notes)

    def most_telling(self, label: Label, private: bool) -> Trait | None:
        """The described trait that best tells some class from the others, if any does so well."""
        traits = [t for t in self.traits if t.source == "described" and t.private == private]
        rows = label.known(np.flatnonzero(self.seen))
        members = label.take(rows).one_hot()
        sizes = members.sum(axis=0)
        usable = np.minimum(sizes, len(rows) - sizes) >= 10
        if not traits or not usable.any():
            return None
        ranks = pd.DataFrame([trait.scores[rows] for trait in traits]).rank(axis=1).to_numpy()
        members, sizes = members[:, usable], sizes[usable]
        auc = (ranks @ members / sizes - (sizes + 1) / 2) / (len(rows) - sizes)
        best = np.abs(auc - 0.5).max(axis=1) + 0.5
        return traits[best.argmax()] if best.max() >= _TELLING_AUC else None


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


def _sample(among: np.ndarray, classes: np.ndarray, size: int) -> np.ndarray:
    """Classes take turns to give a random face. Errors play no part, so rates are unbiased."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(among))
    turn = pd.Series(order).groupby(classes[order]).cumcount().to_numpy()
    return np.isin(np.arange(len(among)), order[np.argsort(turn, kind="stable")[:size]])


def _for_all(scores: np.ndarray, seen: np.ndarray) -> np.ndarray:
    full = np.full(len(seen), np.nan, np.float32)
    full[seen] = scores
    return full
