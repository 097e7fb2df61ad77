"""Collects the Evidence that a debiasing method asks for, and no more."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
from scipy import linalg

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Computed
from fairface_tf.data.label import Label
from fairface_tf.data.splits import partition
from fairface_tf.data.unlabelled import unlabelled_rows
from fairface_tf.debiasing.bias_prior import group_codes
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.methods import AUTO
from fairface_tf.debiasing.repairing import Repairer
from fairface_tf.models.classifier import CROPS
from fairface_tf.models.diversity import FrozenDiversity
from fairface_tf.models.features import frozen_features
from fairface_tf.models.heads import FACE
from fairface_tf.models.projection import components
from fairface_tf.training.learner import Learner, cache_features
from fairface_tf.training.options import AttributeTraining
from fairface_tf.training.resampling import latents_of
from fairface_tf.traits.clusters import clusters_of

_THUMBNAIL = 12


@dataclass
class Collector:
    """Looks at training faces before the learner has trained. What it has found once, it keeps.

    `warm_up(rows, name)` trains a model like the learner, briefly and plainly, on the given rows.
    """

    training: AttributeTraining
    faces: Faces
    learner: Learner
    diversity: FrozenDiversity | None
    train_rows: np.ndarray
    warm_up: Callable[[np.ndarray, str], Learner]
    _found: dict[tuple[str, bytes], np.ndarray] = field(default_factory=dict)
    _warm: dict[str, Learner] = field(default_factory=dict)

    def evidence(self, label: Label, rows: np.ndarray, needs: Collection[str]) -> Evidence:
        """About training faces that have the label. `needs` names the costly fields to fill."""
        ways = {"features": self._features, "clusters": self._clusters, "latents": self._latents}
        costly = {name: self._once(ways[name], rows) for name in sorted(needs)}
        evidence = Evidence.of(
            label.take(rows).one_hot(),
            units=self.faces.units[rows],
            given=self._given(rows),
            balance_classes=not self.training.rare_classes.correction,
            **costly,
        )
        if not self.diversity:
            return evidence
        shares = [each[rows] for each in self._estimates]
        return replace(
            evidence,
            estimated=np.array([each.argmax(axis=1) for each in shares]).T,
            soft_estimates=np.hstack(shares) if self.training.soft_estimates else None,
        )

    @cached_property
    def repairer(self) -> Repairer:
        """Its faces are the training faces, then any unlabelled ones."""
        faces, rows, training = self.faces, self.train_rows, self.training
        assert training.traits
        return Repairer(
            faces.wider or faces.store,
            np.concatenate([rows, unlabelled_rows(faces)]),
            faces.units[rows],
            training.traits,
            training.named_traits,
            faces.groups.iloc[rows][list(training.groups)],
        )

    @cached_property
    def _estimates(self) -> list[np.ndarray]:
        assert self.diversity
        return list(self.diversity.probabilities(self.faces.store).values())

    def _given(self, rows: np.ndarray) -> np.ndarray:
        """Columns that tell training faces apart. `auto` would be misled by a mostly empty one."""
        known = self.faces.groups.iloc[rows][list(self.training.groups)].replace("", None)
        least = 0.5 if self.training.method == AUTO else 0
        return group_codes(known.loc[:, (known.nunique() > 1) & (known.notna().mean() >= least)])

    def unseen_features(self, rows: np.ndarray) -> np.ndarray:
        """Features from a model that has not trained on the face, for scoring out of fold."""
        pretrained = self.training.design.backbone.pretrained
        return self._once(self._features if pretrained else self._cross_fitted, rows)

    def _cross_fitted(self, rows: np.ndarray) -> np.ndarray:
        # Each half is seen through a warm-up model of the other. Their features are unrelated, so
        # they get columns of their own, and a bias each.
        train, half = self.train_rows, np.full(len(self.faces.rows), -1)
        half[train] = partition(
            self.faces.strata[train], self.faces.units[train], [0.5] * 2, seed=0
        )
        if len(np.unique(half[rows])) == 1:  # One person cannot be halved, nor compared on.
            return np.zeros((len(rows), 1), np.float32)
        parts, blocks = [np.flatnonzero(half[rows] == number) for number in (0, 1)], []
        for number, part in enumerate(parts):
            model = self._warmed_up(train[half[train] != number], f"warm-up on half {number + 1}")
            found = self._projected(model.hidden(mirror=False), rows[part])
            blocks.append(np.hstack([found, np.ones((len(part), 1), found.dtype)]))
        return linalg.block_diag(*blocks)[np.argsort(np.concatenate(parts))]

    def _once(self, find: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
        key = find.__name__, rows.tobytes()
        if key not in self._found:
            self._found[key] = find(rows)
        return self._found[key]

    def _warmed_up(self, rows: np.ndarray, name: str) -> Learner:
        if name not in self._warm:
            self._warm[name] = self.warm_up(rows, name)
        return self._warm[name]

    def _features(self, rows: np.ndarray) -> np.ndarray:
        if self.training.design.backbone.pretrained:
            return self._projected(self._pretrained(rows)[0], rows)
        return self._projected(
            self._warmed_up(self.train_rows, "warm-up").hidden(mirror=False), rows
        )

    def _projected(self, face: Any, rows: np.ndarray) -> np.ndarray:
        lent = [each for name, each in self.learner.inputs.items() if name not in (FACE, CROPS)]
        return components([face, *lent], rows)[0]

    def _clusters(self, rows: np.ndarray) -> np.ndarray:
        if self.training.design.backbone.pretrained:
            return clusters_of(self._pretrained(rows)[1], rows)
        # Colour, light and pose. A network trained on the label would cluster faces by their label.
        shrink = partial(cv2.resize, dsize=(_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
        crops = self.faces.store.crops
        return clusters_of(Computed(lambda some: np.array([shrink(crops[n]) for n in some])), rows)

    def _latents(self, rows: np.ndarray) -> np.ndarray:
        model = self._warmed_up(self.train_rows, "warm-up").dbvae
        return latents_of(model, self.faces.store.crops, rows)

    def _pretrained(self, rows: np.ndarray) -> tuple[Any, Any]:
        """What a head would see, and what tells one kind of face from another. Indexed by row."""
        design, store = self.training.design, self.faces.store
        layers = [self.learner.layer, design.backbone.pooled_layers[0]]
        if design.frozen:
            cached = cache_features([self.training], self.faces, self.diversity)
            return cached[str(layers[0])], cached.get(str(layers[1]))
        found = frozen_features(
            self.learner.backbone, layers, store.crops, rows, keys=store.keys, to_train_on=True
        )
        place = np.zeros(len(store.crops), int)
        place[rows] = np.arange(len(rows))
        face, embedding = (found[str(layer)] for layer in layers)
        return Computed(lambda r: face[place[r]]), Computed(lambda r: embedding[place[r]])
