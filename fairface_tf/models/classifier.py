"""The one model that recipes train and that users fit: a backbone, diversity features, a head."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from fairface_tf.models.backbones.loaded import with_mirror
from fairface_tf.models.features import predict

CROPS = "crops"


@keras.saving.register_keras_serializable("fairface_tf")
class AttributeClassifier(keras.Model):
    """Crops in, (faces, height, width, channels) from 0 to 255; class probabilities out.

    The output is (faces, classes), or a dict of such arrays if there are several labels.
    `from_images` builds one. `save` writes a file that loads with Keras alone.

    In place of crops it takes a dict that holds any of its head's features already, so that what
    is frozen need be computed only once.

    Args:
        backbone: from crops to a dict of features.
        head: from a dict of features to probabilities.
        diversity: from some of the backbone's features, or from `crops`, to more of the head's.
        mirror: outside training, average the backbone's features over each crop's mirror image.
        mirrored_outputs: in place of `mirror`, average only these labels' probabilities so.
    """

    def __init__(
        self,
        backbone: keras.Model,
        head: keras.Model,
        diversity: keras.Model | None = None,
        mirror: bool = False,
        mirrored_outputs: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone, self.head, self.diversity, self.mirror = backbone, head, diversity, mirror
        self.mirrored_outputs = tuple(mirrored_outputs)
        self.build()

    @classmethod
    def from_images(
        cls,
        images: np.ndarray,
        classes: int | Mapping[str, int] = 2,
        *,
        labels: Any = None,
        diversity: keras.Model | None = None,
        backbone: str = "facenet",
        **keys: Any,
    ) -> "AttributeClassifier":
        """An untrained model, the same as a recipe with these settings would begin with.

        Args:
            images: training crops, uint8 (faces, height, width, 1 or 3). Some of them give the
                scale of the features.
            classes: how many there are, or a dict of that number for each of several labels.
            labels: the images' class numbers (faces,), or a dict of those. With them, a frozen
                backbone's best feature layer is chosen; without, its first is taken.
            diversity: a trained `diversity_model`. It is frozen, and lends its hidden layers.
            backbone: as a recipe's `backbone.name`.
            keys: the other `backbone` keys, and the `head` keys `widths`, `conv` and `dropout`.
        """
        from fairface_tf.models.from_arrays import attribute_model

        return attribute_model(images, classes, labels, diversity, backbone, keys)

    def build(self, input_shape: Any = None) -> None:
        """Its parts come built."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        outputs = self.head(self.head_inputs(inputs, training), training=training)
        if training or not self.mirrored_outputs:
            return outputs
        known = _as_dict(inputs)
        other = self.head(self.head_inputs(known | {CROPS: keras.ops.flip(known[CROPS], axis=2)}))
        return outputs | {name: (outputs[name] + other[name]) / 2 for name in self.mirrored_outputs}

    def head_inputs(self, inputs: Any, training: bool = False) -> dict[str, Any]:
        """The dict of features that the head takes, from crops or from a dict as `call` has it."""
        known = _as_dict(inputs)
        if CROPS in known and self.mirror and not training:
            known |= with_mirror(self.backbone, known[CROPS])
        elif CROPS in known:
            known |= self.backbone(known[CROPS], training=training)
        if self.diversity and not known.keys() >= self.head.input.keys():
            wanted = {name: known[name] for name in self.diversity.input}
            known |= self.diversity(wanted, training=False)
        return {name: known[name] for name in self.head.input}

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `fit`. A frozen backbone sees an array of crops once, not once an epoch."""
        if not self.backbone.trainable_weights:
            x = self._features_of(x)
            if isinstance(validation := kwargs.get("validation_data"), tuple | list):
                kwargs["validation_data"] = (self._features_of(validation[0]), *validation[1:])
        return super().fit(x, y, *args, **kwargs)

    def plain(self) -> keras.Model:
        """The same layers and weights as a functional model, which needs nothing of ours."""
        crops = self._crops_input()
        return keras.Model(crops, self.call(crops), name=self.name)

    def with_parts(self, **changes: Any) -> Self:
        """An uncompiled model that shares this one's layers, but for the arguments given."""
        return type(self)(**self._parts() | changes)

    def save(self, filepath: str | Path, *args: Any, **kwargs: Any) -> None:
        plain = self.plain()
        if self.compiled and self.optimizer and self.optimizer.built:
            plain.compile_from_config(self.get_compile_config())
            plain.optimizer = self.optimizer
        plain.save(filepath, *args, **kwargs)

    def load_weights(self, filepath: str | Path, *args: Any, **kwargs: Any) -> None:
        # A `.keras` file came from `save`, and so is laid out as the plain model is.
        if str(filepath).endswith(".keras"):
            self.plain().load_weights(filepath, *args, **kwargs)
        else:
            super().load_weights(filepath, *args, **kwargs)

    def export(self, filepath: str | Path, *args: Any, **kwargs: Any) -> None:
        self.plain().export(filepath, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {name: keras.saving.serialize_keras_object(v) for name, v in self._parts().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: keras.saving.deserialize_keras_object(v) for name, v in config.items()})

    def _parts(self) -> dict[str, Any]:
        names: Sequence[str] = (
            "backbone",
            "head",
            "diversity",
            "mirror",
            "mirrored_outputs",
            "name",
        )
        return {name: getattr(self, name) for name in names}

    def _crops_input(self) -> keras.KerasTensor:
        return keras.Input(self.backbone.input.shape[1:], name=CROPS)

    def _features_of(self, images: Any) -> Any:
        if not isinstance(images, np.ndarray) or not len(images):
            return images
        crops = self._crops_input()
        features = keras.Model(crops, self.head_inputs(crops))
        return predict(features, images, np.arange(len(images)), "Computing features")


def _as_dict(inputs: Any) -> dict[str, Any]:
    return dict(inputs) if isinstance(inputs, Mapping) else {CROPS: inputs}
