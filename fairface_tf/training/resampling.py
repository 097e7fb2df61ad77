"""Epoch plans that follow the model being fitted, for any `model.fit`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import keras
import numpy as np

from fairface_tf.data import samplers
from fairface_tf.data.feed import Feed
from fairface_tf.debiasing.arrays import one_hot, one_per_face
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import Method
from fairface_tf.debiasing.methods import find_method
from fairface_tf.errors import InputError
from fairface_tf.models.features import predict
from fairface_tf.traits.clusters import clusters_of

Weigh = Callable[[keras.Model], np.ndarray]
_RULES = {"within_class": "latent", "paper": "latent_paper"}


def latents_of(encoder: keras.Model, images: Any, rows: np.ndarray) -> np.ndarray:
    """A DB-VAE's latent means, or any other model's output, as a row per face."""
    output = predict(encoder, images, rows, "Measuring density")
    return (output["mean"] if isinstance(output, dict) else output).reshape(len(rows), -1)


def by_latents(method: Method, known: Evidence, images: Any, rows: np.ndarray) -> Weigh:
    """Asks the method about `images[rows]`, as the encoder that it is then given sees them."""

    def weigh(encoder: keras.Model) -> np.ndarray:
        latents = latents_of(encoder, images, rows)
        if not np.isfinite(latents).all():
            raise InputError("The latents hold values that are not finite.")
        needed = "clusters" in method.needs
        clusters = clusters_of(latents, np.arange(len(rows))) if needed else None
        return method.weights(replace(known, latents=latents, clusters=clusters)).draws

    return weigh


class Resampler(Feed):
    """Before each epoch, asks `weigh(model)` for a weight for each of `rows`, and draws by them.

    It logs `effective_sample_size` and, given `class_names`, each one's `share_<class>` of draws.
    """

    def __init__(
        self,
        arrays: Sequence[Any],
        rows: np.ndarray,
        weigh: Weigh,
        batch_size: int,
        class_names: Sequence[str] = (),
        **options: Any,
    ) -> None:
        self.weigh, self.weights, self.class_names = weigh, np.ones(len(rows)), class_names
        super().__init__(
            arrays, lambda rng: rows[samplers.weighted(self.weights, rng)], batch_size, **options
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.weights = self.weigh(self.model)
        super().on_epoch_begin(epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["effective_sample_size"] = samplers.effective_size(self.weights)
        drawn = one_per_face(self.arrays[1][self.rows.ravel()])
        for number, name in enumerate(self.class_names):
            logs[f"share_{name}"] = np.mean(drawn == number)


class LatentResampler(Resampler):
    """Before each epoch, draws faces with more weight on those that are rare in latent space.

        resampler = LatentResampler(images, labels)
        model.fit(resampler.dataset(), epochs=6, callbacks=[resampler])

    Each epoch logs `effective_sample_size` and, per class, `share_<class>` of the draws.

    Args:
        images: crops, (faces, height, width, channels).
        labels: class numbers (faces,), or rows of class shares.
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
        if rule not in _RULES:
            raise InputError(f"rule must be 'within_class' or 'paper'; got {rule!r}.")
        rows = np.arange(len(labels)) if rows is None else rows
        known = Evidence.of(one_hot(labels[rows]), balance_classes=raise_rare_classes)
        by_density = by_latents(find_method(_RULES[rule]), known, images, rows)

        def weigh(model: keras.Model) -> np.ndarray:
            if encoder is None and not hasattr(model, "latent_dim"):
                raise InputError("The model is not a DBVAE, so LatentResampler needs encoder=.")
            return by_density(model if encoder is None else encoder)

        names = class_names or [str(n) for n in range(int(one_per_face(labels).max()) + 1)]
        options = {"seed": seed, "augmentation": augmentation}
        super().__init__((images, labels), rows, weigh, batch_size, names, **options)
