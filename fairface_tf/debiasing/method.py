"""The one protocol of debiasing methods. A method overrides only that in which it differs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

if TYPE_CHECKING:
    from fairface_tf.debiasing.evidence import Evidence

# With this penalty a probe behaves like the default linear head.
HEAD_PENALTY = 1.5


@dataclass(frozen=True)
class EpochWeights:
    """Each has a value per training face. An epoch is equally long under any of them."""

    draws: np.ndarray  # how often a face is drawn, in proportion
    loss: np.ndarray | None = None  # what its loss is multiplied by
    augmented: np.ndarray | None = None  # whether it is augmented even if the others are not

    @property
    def total(self) -> np.ndarray:
        """What each face counts for in an epoch, in proportion."""
        return self.draws * (1 if self.loss is None else self.loss)


class Method:
    """Plain training: every face once an epoch."""

    # What it cannot run without: "groups", "diversity" (a diversity classifier) or "vae".
    requires: ClassVar[frozenset[str]] = frozenset()
    # The costly fields of Evidence that it reads: "features", "clusters" or "latents".
    needs: ClassVar[frozenset[str]] = frozenset()
    # It is asked anew before each epoch if the model in training offers one of these fields:
    # "logits", which a head on frozen features does, or "latents", which a DB-VAE does.
    follows: ClassVar[frozenset[str]] = frozenset()
    # Whether `last_layer` replaces the model's last layer after training.
    refits: ClassVar[bool] = False
    # Whether it trains with a `Repair`, in place of weights.
    repairs: ClassVar[bool] = False

    def weights(self, faces: "Evidence") -> EpochWeights:
        return EpochWeights(np.ones(len(faces.targets)))

    def last_layer(self, faces: "Evidence") -> np.ndarray:
        """The linear layer on `faces.features` that it leads to: (features + 1, classes).

        `auto` compares methods by this.
        """
        from fairface_tf.debiasing.probe import fit_probe

        total = self.weights(faces).total
        return fit_probe(faces.features, faces.targets, total, penalty=HEAD_PENALTY)

    def is_candidate(self, faces: "Evidence") -> bool:
        """Whether `auto` should try it on these faces."""
        return True
