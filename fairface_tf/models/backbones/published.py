"""Backbones whose weights are a publisher's safetensors file."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from fairface_tf.errors import InputError
from fairface_tf.models.backbones.base import Backbone
from fairface_tf.models.backbones.key import checksum
from fairface_tf.storage.cache import digest
from fairface_tf.storage.hub import HubFile, fetch
from fairface_tf.storage.locations import models_folder

if TYPE_CHECKING:
    from fairface_tf.models.tensors import Tensors


class Published(Backbone):
    """`weights` may name any file of the same architecture, or the folder that holds it."""

    source: ClassVar[HubFile]
    sha256: ClassVar[str]  # of the source
    telltale: ClassVar[str]  # a tensor by which most other models are refused before any work

    def weights_file(self) -> Path:
        return self._own_file(Path(self.weights).expanduser()) if self.weights else self._original()

    def file_key(self, file: Path) -> str:
        return digest(checksum(file), self.size or self.input_size)

    def tensors(self) -> "Tensors":
        return self._opened(self.weights_file())

    def _opened(self, file: Path) -> "Tensors":
        # Imported here, since it takes half a second and every step loads this module.
        from fairface_tf.models.tensors import Tensors

        return Tensors(file, self.source.repository)

    def _own_file(self, place: Path) -> Path:
        file = place / self.source.name if place.is_dir() else place
        if not file.is_file():
            raise InputError(f"backbone.weights: there is no file {file}.")
        self._opened(file).shape(self.telltale)
        return file

    def fetch_part(self, name: str, what: str) -> Path:
        """A file of the publisher's repository, or the user's copy in the models folder."""
        local = models_folder() / Path(self.source.repository).name / name
        return fetch(replace(self.source, name=name), local, f"the {what} of {self.name}")

    def _original(self) -> Path:
        file = self.fetch_part(self.source.name, "weights")
        if checksum(file) != self.sha256:
            raise InputError(
                f"{file.resolve()} is cut short, damaged or not {self.source.repository}. Delete "
                "it to download it again, or give weights of your own as backbone.weights."
            )
        return file
