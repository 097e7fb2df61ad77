"""From photos and a label to its shortcuts, and then to its repair."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairface_tf.data.label import Label
from fairface_tf.data.store import Store
from fairface_tf.debiasing import shortcuts
from fairface_tf.debiasing.choice import Shortcut
from fairface_tf.debiasing.repair import Repair, evidence_of, repair_of
from fairface_tf.fairness.groupings import Grouper, by_column
from fairface_tf.fairness.scan import LEAST_PEOPLE
from fairface_tf.fairness.traits import Trait, TraitTable
from fairface_tf.runtime.progress import log
from fairface_tf.traits.looking import Looks, TraitOptions, look_at


@dataclass
class Repairer:
    """Looks at the faces `store.crops[rows]` once, for all labels.

    The first `len(people)` are training faces, and any others are unlabelled. `groups` has a row
    for each training face. `named` narrows the repair to those traits, families or phrases.
    """

    store: Store
    rows: np.ndarray
    people: np.ndarray
    options: TraitOptions
    named: Sequence[str] | None = None
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)

    def find(self, label: Label) -> tuple[list[Shortcut], list[str]]:
        """Its shortcuts, the strongest first; and the traits that are left alone as its own."""
        looks = self._sample
        candidates, own = self._divided(looks, label)
        rows = label.known(np.flatnonzero(looks.seen))
        if not len(rows):
            return [], []
        candidates, own = ([each.take(rows) for each in part] for part in (candidates, own))
        targets, people = label.take(rows).one_hot(), self.people[rows]
        # To tie a class of a few people to race or gender would give an estimate about them.
        large = _large_classes(label.take(rows), candidates, people)
        candidates = [each for each in candidates if large.any() or not each.private]
        if self.named is None:
            present = shortcuts.presence(candidates, len(rows))
            chosen = shortcuts.select(present, evidence_of(own, len(rows)), targets, people)
            candidates = [candidates[number] for number in chosen]
        found = [
            shortcuts.in_words(
                each, label.name, label.classes, targets * (large | (not each.private)), people
            )
            for each in candidates
        ]
        if not looks.seen.all():  # The counts would be the sample's.
            found = [replace(each, people=_scaled(each.people, looks.seen)) for each in found]
        return found, [each.name for each in own]

    def repair(self, label: Label, found: Sequence[Shortcut], own: Sequence[str]) -> Repair:
        """With a row for every face, unlabelled ones too."""
        looks, tied = self._everyone, {each.trait for each in found}
        codes = np.pad(label.codes, (0, len(self.rows) - len(label.codes)), constant_values=-1)
        traits = self._with_groups(looks)
        return repair_of(
            replace(label, codes=codes),
            [each for each in traits if each.name in tied],
            [each for each in traits if each.name in own],
            looks.embedding,
        )

    def _divided(self, looks: Looks, label: Label) -> tuple[list[Trait], list[Trait]]:
        """The traits that may be balanced away, and the label's own."""
        table, traits = looks.table_for(label), self._with_groups(looks)
        ignored = set(self.options.ignore)
        traits = [t for t in traits if t.source != "cluster" and not {t.name, t.family} & ignored]
        # Data cannot tell the label under another name from a strong shortcut. In doubt, it stays.
        own = {*table.left_out, *looks.suspects(label, all_of_them=True)}
        if self.named is None:
            candidates = [each for each in traits if each.name not in own]
        else:
            candidates = [each for each in traits if {each.name, each.family} & set(self.named)]
        return candidates, [t for t in traits if t.name in own and t not in candidates]

    def _with_groups(self, looks: Looks) -> list[Trait]:
        groups = self.groups.reset_index(drop=True).reindex(range(len(looks.seen)), fill_value="")
        columns = [by_column(str(name), values) for name, values in groups.items()]
        return list(
            TraitTable(looks.traits, looks.seen, left_out=self.options.ignore)
            .with_groups(columns)
            .traits
        )

    @cached_property
    def _sample(self) -> Looks:
        rows = self.rows[: len(self.people)]
        return look_at(self.store, rows, self.options, np.zeros(len(rows), int))

    @cached_property
    def _everyone(self) -> Looks:
        if self._sample.seen.sum() == len(self.rows):
            return self._sample
        log.info("Looking at all %d faces, for the repair.", len(self.rows))
        options = replace(self.options, sample=len(self.rows))
        return look_at(self.store, self.rows, options, np.zeros(len(self.rows), int))


def _large_classes(label: Label, traits: Sequence[Trait], people: np.ndarray) -> np.ndarray:
    """Whether each class holds enough people for a total. The classes may be people themselves."""
    hidden = TraitTable(traits, label.codes >= 0).private_halves()
    classes = by_column(label.name, label.names())
    grouper = Grouper(None, len(people), identities=people, labels=classes, hidden=hidden)
    return grouper.headcount.of(label.codes, len(label.classes)) >= LEAST_PEOPLE


def _scaled(count: int | None, seen: np.ndarray) -> int | None:
    return count and round(count / seen.mean())
