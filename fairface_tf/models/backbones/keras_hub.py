"""Any image backbone that KerasHub can load, named `hub:PRESET`."""

from typing import TYPE_CHECKING

from fairface_tf.errors import InputError
from fairface_tf.models.backbones.base import Backbone, Shape

if TYPE_CHECKING:
    import keras

_IMAGENET_MEANS, _IMAGENET_SPREADS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class KerasHubPreset(Backbone):
    def build(self, shape: Shape, frozen: bool) -> "keras.Model":
        import keras

        from fairface_tf.models.backbones.outputs import with_named_outputs

        try:
            import keras_hub
        except ImportError as error:
            raise InputError('KerasHub presets need the extra: pip install ".[hub]"') from error
        preset, shape = self.name.removeprefix("hub:"), (shape[0], shape[1], 3)
        try:
            converter = keras_hub.layers.ImageConverter.from_preset(preset)
            model = keras_hub.models.Backbone.from_preset(preset, image_shape=shape)
        except (ValueError, OSError, KeyError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"KerasHub cannot load the preset '{preset}': {cause}") from error
        # Convolutional presets list their stages; the last but one plays FaceNet's block17.
        stages = list((getattr(model, "pyramid_outputs", None) or {}).values())
        mid = stages[-2] if len(stages) > 1 and len(model.output.shape) == 4 else model.output
        inner = keras.Model(model.input, {"mid": mid, "last": model.output})
        if converter:
            scale, offset = converter.scale or 1.0, converter.offset or 0.0
        else:  # Some presets, DINOv2 among them, have no converter and expect ImageNet's scaling.
            scale = [1 / 255 / spread for spread in _IMAGENET_SPREADS]
            offset = [-m / s for m, s in zip(_IMAGENET_MEANS, _IMAGENET_SPREADS, strict=True)]
        pixels = keras.Input(shape)
        images = keras.layers.Rescaling(scale, offset)(pixels)
        features = inner(keras.tree.map_structure(lambda _: images, model.input))
        return with_named_outputs(pixels, **features)
