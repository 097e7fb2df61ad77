"""The plain arguments of training. docs/recipes.md explains the keys of the same names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fairface_tf.debiasing.class_prior import RareClasses
from fairface_tf.models.building import AttributeDesign
from fairface_tf.traits.looking import TraitOptions

_LEAST_FACES_SEEN, _MOST_EPOCHS, _EPOCHS_FOR_HIDING = 12_500, 25, (5, 12)


@dataclass(frozen=True)
class Optimisation:
    epochs: int
    learning_rate: float
    batch_size: int = 64
    optimizer: str = "adam"
    weight_decay: float = 0.0
    schedule: str = "cosine"
    patience: int | None = None
    augment: float = 0.0
    erase: float = 0.0
    greyscale: float = 0.0
    scaled: bool = False  # whether `epochs` is for 1,000 faces, and is to be scaled to the data

    def for_faces(self, count: int) -> "Optimisation":
        """More faces get more steps, but fewer epochs. Few faces still need enough steps."""
        if not self.scaled:
            return self
        scaled = self.epochs * (count / 1000) ** -0.4
        epochs = max(1, round(min(_MOST_EPOCHS, max(scaled, _LEAST_FACES_SEEN / count))))
        # Hiding parts of a face pays only where a model sees it often enough to learn it by heart.
        share = float(np.interp(epochs, _EPOCHS_FOR_HIDING, (0, 1)))
        erase, greyscale = share * self.erase, share * self.greyscale
        return replace(self, epochs=epochs, scaled=False, erase=erase, greyscale=greyscale)


@dataclass(frozen=True)
class Job:
    """Where a fit runs, what progress bars call it, and where it may keep checkpoints."""

    name: str = "Training"
    folder: Path | None = None
    strategy: str = "one_device"
    precision: str = "auto"
    xla: bool | Literal["auto"] = "auto"

    def part(self, name: str) -> "Job":
        return replace(
            self, name=f"{self.name} ({name})", folder=self.folder and self.folder / name
        )


@dataclass(frozen=True)
class AttributeTraining:
    """Everything that decides an attribute model, apart from its faces."""

    design: AttributeDesign
    optimisation: Optimisation
    method: str = "none"  # of debiasing, or "auto"
    groups: Sequence[str] = ()  # the columns that it may balance on
    soft_estimates: bool = True
    rare_classes: RareClasses = field(default_factory=RareClasses)
    vae: Mapping[str, Any] | None = None  # DBVAE's keywords, to make the model one
    seed: int = 0
    mirror_augments: bool = True
    traits: TraitOptions | None = None  # what to look for shortcuts among
    named_traits: Sequence[str] | None = None  # those to balance on, in place of looking
