"""A user's own model, from a `.keras` file."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairface_tf.errors import InputError
from fairface_tf.models.backbones.base import Backbone, Shape

if TYPE_CHECKING:
    import keras


class KerasFile(Backbone):
    """It takes pixels from 0 to 255. Its last feature map and its output are the features."""

    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        import keras

        from fairface_tf.models.backbones.outputs import with_named_outputs
        from fairface_tf.models.saved import load_model

        model = load_model(self.weights_file())
        inputs = getattr(model, "inputs", None) or []
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].shape[-1] not in (1, 3):
            raise InputError(f"{self.name} should be a functional model of one grey or RGB image.")
        # A nested model's `output` belongs to its own graph, not to this one.
        tensors = [each.output for each in model.layers[1:] if not isinstance(each, keras.Model)]
        maps = [t for t in keras.tree.flatten([tensors, model.outputs]) if len(t.shape) == 4]
        last = model.outputs[-1]
        inner = keras.Model(inputs[0], {"mid": maps[-1] if maps else last, "last": last})
        _, height, width, channels = inputs[0].shape
        pixels = keras.Input((height or shape[0], width or shape[1], channels))
        return with_named_outputs(pixels, **inner(pixels))

    def weights_file(self) -> Path:
        super().weights_file()
        file = Path(self.name).expanduser()
        if not file.is_file():
            raise InputError(f"backbone.name: there is no file {self.name}.")
        return file
