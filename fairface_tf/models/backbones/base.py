"""What a backbone must say about itself."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from fairface_tf.errors import InputError
from fairface_tf.storage.cache import digest

if TYPE_CHECKING:
    import keras

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class FeatureLayer:
    """The output of one layer of a backbone, pooled to grid x grid."""

    layer: str
    grid: int = 1
    pool: Literal["average", "max"] = "average"

    def __post_init__(self) -> None:
        if self.grid < 1:
            raise InputError(f"The grid of the layer '{self.layer}' must be 1 or more")

    @classmethod
    def named(cls, name: str) -> "FeatureLayer":
        """The reverse of `str`."""
        layer, pool, grid = re.findall(r"(.+)_(average|max)(\d+)$", name)[0]
        return cls(layer, int(grid), pool)

    def __str__(self) -> str:
        return f"{self.layer}_{self.pool}{self.grid}"


@dataclass(frozen=True)
class Backbone(ABC):
    """A kind of network. The fields are a recipe's `backbone` keys.

    A subclass writes `build`, and sets the class attributes in which it differs.
    """

    name: str
    weights: str | None = None
    size: int | None = None
    width: int = 16

    pretrained: ClassVar[bool] = True
    # In fine-tuning. Otherwise batch norm keeps the statistics that it came with.
    trains_batch_norm: ClassVar[bool] = False
    input_size: ClassVar[int] = 160  # the side that the network sees, unless `size` is given
    # The crop that suits it: its side, and how far apart the eyes are as a share of that.
    crop_size: ClassVar[int] = 160
    eye_distance: ClassVar[float] = 0.36
    # A head takes one of these. The first serves unless training faces choose another.
    feature_layers: ClassVar[tuple[FeatureLayer, ...]] = (
        FeatureLayer("mid", grid=4),
        FeatureLayer("mid", grid=2),
    )
    # The diversity classifier takes all of these. The first is the embedding for `latent`.
    pooled_layers: ClassVar[tuple[FeatureLayer, ...]] = (FeatureLayer("avgpool"),)

    @abstractmethod
    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        """A functional model from pixels (0 to 255), with its preprocessing and weights inside.

        `shape` is the height, width and channels wanted; crops are fitted to any other that the
        model takes. `frozen` promises that it will never train.
        """

    def weights_file(self) -> Path | None:
        """The file that `build` reads, if any. Raises InputError if that is missing."""
        if self.weights:
            raise InputError(f"backbone.weights is set, but '{self.name}' takes no weights file.")
        return None

    def file_key(self, file: Path) -> str:
        """Names the contents of `weights_file`, and the input size."""
        return digest(file.read_bytes(), self.size)
