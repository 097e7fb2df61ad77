"""What a debiasing method may know about the training faces."""

from dataclasses import dataclass, replace

import numpy as np

from fairface_tf.data.splits import partition

FOLDS = 4
# A cell counts as if it had this many more faces, so that a tiny one cannot take over.
SMALL_CELL = 3


@dataclass(frozen=True)
class Evidence:
    """Arrays with a row per training face. Estimates and clusters are never written down.

    Those from `features` on are None unless the method `needs` or `follows` them.
    """

    targets: np.ndarray  # one-hot labels, (faces, classes)
    units: np.ndarray  # one number for a person's faces and their copies; they stay in one fold
    given: np.ndarray  # group numbers, (faces, columns); there may be no column
    estimated: np.ndarray  # likewise, from the diversity classifier
    soft_estimates: np.ndarray | None = None  # its probabilities, (faces, all heads' classes)
    features: np.ndarray | None = None  # principal components of what a head would see
    clusters: np.ndarray | None = None  # k-means partitions of an embedding, (faces, partitions)
    logits: np.ndarray | None = None  # of the model in training, (faces, classes)
    latents: np.ndarray | None = None  # of a DB-VAE, (faces, latents)
    # False where a prior correction follows, since rare classes are then its job.
    balance_classes: bool = True

    @classmethod
    def of(cls, targets: np.ndarray, **known: np.ndarray | bool | None) -> "Evidence":
        """With every face a unit of its own, and no groups unless they are among `known`."""
        no_groups = np.zeros((len(targets), 0), int)
        return replace(cls(targets, np.arange(len(targets)), no_groups, no_groups), **known)  # type: ignore[arg-type]

    @property
    def labels(self) -> np.ndarray:
        return self.targets.argmax(axis=1)

    @property
    def has_given(self) -> bool:
        return bool(self.given.shape[1])

    @property
    def has_estimates(self) -> bool:
        return bool(self.estimated.shape[1])

    def take(self, rows: np.ndarray) -> "Evidence":
        arrays = {name: each[rows] for name, each in vars(self).items() if np.ndim(each)}
        return replace(self, **arrays)

    def cells(self, codes: np.ndarray) -> np.ndarray:
        """Label x group for each column of `codes`, numbered throughout. With none, the classes."""
        codes = codes if codes.shape[1] else np.zeros((len(codes), 1), int)
        cells = (codes * self.targets.shape[1] + self.labels[:, None]) * codes.shape[1]
        numbers = np.unique(cells + np.arange(codes.shape[1]), return_inverse=True)[1]
        return numbers.reshape(codes.shape)

    def folds(self, codes: np.ndarray) -> np.ndarray:
        """A fold for each face, with the cells of the first column of `codes` spread evenly."""
        return partition(self.cells(codes)[:, 0], self.units, [1 / FOLDS] * FOLDS, seed=0)
