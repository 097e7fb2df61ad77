"""The debiasing variational autoencoder: a classifier that also learns a latent space of faces."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from fairface_tf.models.backbones import find_backbone
from fairface_tf.models.backbones.loaded import load_backbone
from fairface_tf.models.backbones.paper_cnn import PaperCnn

_LOG_VARIANCE_BOUND = 10.0
_TERMS = ("classification", "reconstruction", "kl")


@keras.saving.register_keras_serializable("fairface_tf")
class DBVAE(keras.Model):
    """Takes pixels from 0 to 255; gives a dict of `probabilities`, `mean` and `log_variance`.

    The loss of an image is cross-entropy + mean absolute pixel error + `kl_weight` x KL, so
    `compile` needs no loss. Labels are class numbers or rows of class shares.

    Args:
        classes: how many there are.
        image_shape: height, width and channels (1 or 3).
        encoder: any model from such images to features, or the name of a backbone, all of which
            then trains. By default, the paper's.
    """

    def __init__(
        self,
        classes: int,
        image_shape: Sequence[int] = (64, 64, 1),
        encoder: keras.Model | str | None = None,
        latent_dim: int = 32,
        kl_weight: float = 0.0005,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        height, width, channels = image_shape
        self.classes, self.image_shape = classes, (height, width, channels)
        self.latent_dim, self.kl_weight = latent_dim, kl_weight
        self.encoder = _encoder(encoder, self.image_shape)
        self.decoder = _decoder(latent_dim, self.image_shape)
        self.flatten = layers.Flatten()
        self.logits = layers.Dense(classes)
        self.latent = layers.Dense(2 * latent_dim)
        self.noise = keras.random.SeedGenerator()
        self.terms = [keras.metrics.Mean(name) for name in _TERMS]
        self.build()

    def build(self, input_shape: Any = None) -> None:
        self.call(keras.KerasTensor((None, *self.image_shape)))

    def call(self, images: Any, training: bool = False) -> dict[str, Any]:
        features = self.flatten(self.encoder(ops.cast(images, "float32"), training=training))
        logits = ops.cast(self.logits(features), "float32")
        mean, log_variance = ops.split(ops.cast(self.latent(features), "float32"), 2, axis=-1)
        return {
            "logits": logits,
            "probabilities": ops.softmax(logits),
            "mean": mean,
            "log_variance": ops.clip(log_variance, -_LOG_VARIANCE_BOUND, _LOG_VARIANCE_BOUND),
        }

    def reconstruct(self, images: Any) -> Any:
        """What the decoder makes of each image's latent mean, as pixels from 0 to 255."""
        return ops.clip(255 * self.decoder(self(images)["mean"]), 0, 255)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        mean, log_variance = y_pred["mean"], y_pred["log_variance"]
        latent = mean
        if training:
            noise = keras.random.normal(ops.shape(mean), seed=self.noise)
            latent = mean + ops.exp(log_variance / 2) * noise
        decoded = ops.cast(self.decoder(latent, training=training), "float32")
        terms = (
            ops.categorical_crossentropy(self._shares(y), y_pred["logits"], from_logits=True),
            ops.mean(ops.abs(ops.cast(x, "float32") / 255 - decoded), axis=(1, 2, 3)),
            ops.sum(ops.exp(log_variance) + mean**2 - 1 - log_variance, axis=1) / 2,
        )
        for tracker, term in zip(self.terms, terms, strict=True):
            tracker.update_state(term, sample_weight)
        total = terms[0] + terms[1] + self.kl_weight * terms[2]
        # A Keras loss, unlike a plain mean, scales itself by the number of replicas.
        mean_loss = keras.losses.MeanAbsoluteError(dtype="float32")
        loss = mean_loss(ops.zeros_like(total)[:, None], total[:, None], sample_weight)
        return loss + sum(self.losses)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        return super().compute_metrics(x, y, y_pred["probabilities"], sample_weight)

    def train_step(self, *state_and_data: Any) -> Any:
        if keras.backend.backend() != "tensorflow":
            return super().train_step(*state_and_data)
        import tensorflow as tf

        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(*state_and_data)
        with tf.GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compute_loss(x, y, y_pred, sample_weight)
            scaled = self.optimizer.scale_loss(loss)
        self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        tracker = next(metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(loss * replicas, sample_weight=tf.shape(x)[0])
        return self.compute_metrics(x, y, y_pred, sample_weight)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "classes": self.classes,
            "image_shape": self.image_shape,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "latent_dim": self.latent_dim,
            "kl_weight": self.kl_weight,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DBVAE":
        return cls(**config | {"encoder": keras.saving.deserialize_keras_object(config["encoder"])})

    def _shares(self, y: Any) -> Any:
        if len(y.shape) == 2 and y.shape[1] == self.classes:
            return ops.cast(y, "float32")
        return ops.one_hot(ops.cast(ops.reshape(y, (-1,)), "int32"), self.classes)


def _encoder(given: keras.Model | str | None, shape: tuple[int, int, int]) -> keras.Model:
    if given is None:
        network = PaperCnn("paper_cnn").build(shape, frozen=False)
        images, features = network.input, network.get_layer("mid").output
    elif isinstance(given, str):
        backbone = find_backbone(given)(given)
        loaded, layer = load_backbone(backbone, shape[2]), backbone.feature_layers[0]
        if backbone.pretrained:
            loaded.train_top(None, layer)
        images = keras.Input(shape)
        features = loaded.extractor({"mid": layer}, shape)(images)["mid"]
    else:
        return given
    return keras.Model(images, layers.Dense(512, activation="relu")(layers.Flatten()(features)))


def _decoder(latent_dim: int, shape: tuple[int, int, int]) -> keras.Model:
    height, width = (-(-side // 16) for side in shape[:2])
    latent = keras.Input((latent_dim,))
    x = layers.Dense(height * width * 72, activation="relu")(latent)
    x = layers.Reshape((height, width, 72))(x)
    for filters, kernel in ((48, 3), (24, 3), (12, 5), (shape[2], 5)):
        x = layers.Conv2DTranspose(filters, kernel, 2, padding="same", activation="relu")(x)
    if x.shape[1:] != shape:
        x = layers.Cropping2D(((0, 16 * height - shape[0]), (0, 16 * width - shape[1])))(x)
    return keras.Model(latent, x, name="decoder")
