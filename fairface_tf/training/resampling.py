"""Epoch plans that follow the model being fitted, for any `model.fit`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import keras
import numpy as np

from fairface_tf.data import samplers
from fairface_tf.data.feed import Feed
from fairface_tf.debiasing.arrays import latent_weights, one_per_face
from fairface_tf.debiasing.histograms import histogram_weights
from fairface_tf.errors import InputError
from fairface_tf.training.features import predict


def latents_of(encoder: keras.Model, images: Any, rows: np.ndarray) -> np.ndarray:
    """A DB-VAE's latent means, or any other model's output, as a row per face."""
    output = predict(encoder, images, rows, "Measuring density")
    return (output["mean"] if isinstance(output, dict) else output).reshape(len(rows), -1)


class Resampler(Feed):
    """Before each epoch, asks `weigh(model)` for a weight for each of `rows`, and draws by them."""

    def __init__(
        self,
        arrays: Sequence[Any],
        rows: np.ndarray,
        weigh: Callable[[keras.Model], np.ndarray],
        batch_size: int,
        **options: Any,
    ) -> None:
        self.pool, self.weigh, self.weights = rows, weigh, np.ones(len(rows))
        super().__init__(
            arrays, lambda rng: rows[samplers.weighted(self.weights, rng)], batch_size, **options
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.weights = self.weigh(self.model)
        super().on_epoch_begin(epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["effective_sample_size"] = samplers.effective_size(self.weights)


class LatentResampler(Resampler):
    """Before each epoch, draws faces with more weight on those that are rare in latent space.

        resampler = LatentResampler(images, labels)
        model.fit(resampler.dataset(), epochs=6, callbacks=[resampler])

    Each epoch logs `effective_sample_size` and, per class, `share_<class>` of the draws.

    Args:
        labels: class numbers, or rows of class shares.
        rule: `within_class` favours faces in places where their own class is thin. `paper` is the
            published rule, which ignores classes and measured worse than no resampling.
        raise_rare_classes: let `within_class` draw a rare class up to twice as often.
        encoder: the model whose output is the latent space; by default the DB-VAE being fitted.
        rows: the rows to train on; by default all.
        class_names: for the logs; by default the class numbers.
    """

    def __init__(
        self,
        images: Any,
        labels: np.ndarray,
        batch_size: int = 32,
        *,
        rule: Literal["within_class", "paper"] = "within_class",
        raise_rare_classes: bool = True,
        encoder: keras.Model | None = None,
        rows: np.ndarray | None = None,
        class_names: list[str] | None = None,
        seed: int = 0,
        augmentation: float = 0.0,
    ) -> None:
        labels = np.asarray(labels)
        if len(images) != len(labels):
            raise InputError(f"There are {len(images)} images but {len(labels)} labels.")
        if rule not in ("within_class", "paper"):
            raise InputError(f"rule must be 'within_class' or 'paper'; got {rule!r}.")
        self.encoder, self.rule, self.raise_rare_classes = encoder, rule, raise_rare_classes
        self.classes = one_per_face(labels).astype(int)
        self.class_names = class_names or [str(n) for n in range(self.classes.max() + 1)]
        super().__init__(
            (images, labels),
            np.arange(len(labels)) if rows is None else rows,
            self._by_density,
            batch_size,
            seed=seed,
            augmentation=augmentation,
        )

    def _by_density(self, model: keras.Model) -> np.ndarray:
        if self.encoder is None and not hasattr(model, "latent_dim"):
            raise InputError("The model is not a DBVAE, so LatentResampler needs encoder=.")
        encoder = model if self.encoder is None else self.encoder
        latents = latents_of(encoder, self.arrays[0], self.pool)
        if self.rule == "paper":
            return histogram_weights(latents)
        labels = self.classes[self.pool]
        return latent_weights(labels, latents, raise_rare_classes=self.raise_rare_classes)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_end(epoch, logs)
        draws = np.bincount(self.classes[self.rows.ravel()], minlength=len(self.class_names))
        for name, count in zip(self.class_names, draws, strict=True):
            logs[f"share_{name}"] = count / draws.sum()
