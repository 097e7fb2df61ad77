"""`compile` and `fit`, as a recipe's `train` section describes them."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fairface_tf.data.feed import Feed, gather
from fairface_tf.data.samplers import spread
from fairface_tf.errors import InputError
from fairface_tf.models.dbvae import DBVAE
from fairface_tf.models.muon import ConvolutionMuon
from fairface_tf.models.precision import computing_in, fastest_for_training
from fairface_tf.recipes.schema import Hardware, Train
from fairface_tf.runtime import devices
from fairface_tf.runtime.progress import bar, log
from fairface_tf.training import replicas
from fairface_tf.training.checkpoint import Checkpoint

History = dict[str, list[float]]
# Enough faces for a steady curve, and few enough to hold in memory.
MOST_MONITORED = 4000
_ONE_DEVICE = Hardware()


@dataclass(frozen=True)
class Job:
    """What a fit is called in progress bars, and where it may keep checkpoints."""

    name: str = "Training"
    folder: Path | None = None

    def part(self, name: str) -> "Job":
        return Job(f"{self.name} ({name})", self.folder and self.folder / name)


def fit(
    model: keras.Model,
    feed: Feed,
    validation: np.ndarray,
    settings: Train,
    job: Job,
    hardware: Hardware = _ONE_DEVICE,
) -> History:
    """Train on the feed's plan and watch its `validation` rows. Targets are class shares."""
    strategy = devices.connect(hardware.strategy)
    patience = settings.patience if len(validation) else None
    precision = fastest_for_training(model) if hardware.precision == "auto" else hardware.precision
    _compile(model, feed, settings, hardware)
    with strategy.scope() if strategy else nullcontext():
        learner = replicas.twin_of(model) if strategy else model
        if strategy:
            _compile(learner, feed, settings, hardware)
        state = Checkpoint(learner, job.folder and job.folder / "checkpoint.npz", patience)
    if not devices.meet(state.epochs_done):
        raise InputError("The workers see different checkpoints. Give all the same shared --out.")
    if state.epochs_done:
        log.info("%s: resuming after epoch %d", job.name, state.epochs_done)
        replicas.copy_weights(learner, model)
    if state.epochs_done < settings.epochs and not state.out_of_patience:
        epochs = range(state.epochs_done, settings.epochs)
        watched = len(validation) and gather(feed.arrays[:2], spread(validation, MOST_MONITORED))
        with (
            bar(job.name, settings.epochs * feed.steps) as progress,
            computing_in(precision, learner),
        ):

            def advance(step: int, logs: Any) -> None:
                progress.update(feed.epoch * feed.steps + min(step + 1, feed.steps) - progress.n)

            callbacks = [feed, state, keras.callbacks.LambdaCallback(on_train_batch_end=advance)]
            if strategy:
                replicas.fit_twin(strategy, learner, model, feed, watched, epochs, callbacks)
            else:
                model.fit(
                    feed.dataset(),
                    validation_data=watched or None,
                    validation_batch_size=128,
                    initial_epoch=epochs.start,
                    epochs=epochs.stop,
                    shuffle=False,
                    verbose=0,
                    callbacks=callbacks,
                )
    if state.best:
        model.set_weights(state.best)
    if settings.optimizer == "muon":
        model.compiled = False  # A saved model must load without this package's optimiser.
    return state.history


def _compile(model: keras.Model, feed: Feed, settings: Train, hardware: Hardware) -> None:
    targets = feed.arrays[1]
    loss = keras.tree.map_structure(lambda _: "categorical_crossentropy", targets)
    # On a CPU, XLA speeds up large dense layers by fusing the update, and slows convolutions.
    xla = (_large_and_dense(model) or "auto") if hardware.xla == "auto" else hardware.xla
    model.compile(
        _optimizer(settings, feed.steps),
        loss=None if isinstance(model, DBVAE) else loss,
        metrics=keras.tree.map_structure(lambda _: ["accuracy"], targets),
        # On JAX, more than one breaks `predict_on_batch`.
        steps_per_execution=min(feed.steps, 8) if keras.backend.backend() == "tensorflow" else 1,
        jit_compile=xla,
    )


def _large_and_dense(model: keras.Model) -> bool:
    shapes = [weight.shape for weight in model.weights]
    return all(len(shape) < 4 for shape in shapes) and sum(map(np.prod, shapes)) > 2e6


def _optimizer(settings: Train, steps_per_epoch: int) -> keras.Optimizer:
    rate: Any = settings.learning_rate
    if settings.schedule == "cosine":
        steps = settings.epochs * steps_per_epoch
        warmup = steps // 10
        rate = keras.optimizers.schedules.CosineDecay(
            0.0 if warmup else rate, steps - warmup, warmup_target=rate, warmup_steps=warmup
        )
    decay = settings.weight_decay or None
    if settings.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(rate, momentum=0.9, weight_decay=decay)
    elif settings.optimizer == "adagrad":
        optimizer = keras.optimizers.Adagrad(rate, weight_decay=decay)
    elif settings.optimizer == "muon":
        optimizer = ConvolutionMuon(rate, weight_decay=decay)
    else:
        optimizer = keras.optimizers.Adam(rate, weight_decay=decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer
