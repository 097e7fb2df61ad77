"""`compile` and `fit`, as a recipe's `train` section describes them."""

from contextlib import nullcontext
from typing import Any

import keras
import numpy as np

from fairface_tf.data.feed import Feed, gather
from fairface_tf.data.samplers import spread
from fairface_tf.errors import InputError
from fairface_tf.models.classifier import AttributeClassifier
from fairface_tf.models.dbvae import DBVAE
from fairface_tf.models.kernels import quick_kernels
from fairface_tf.models.precision import computing_in, fastest_for_training
from fairface_tf.runtime import devices
from fairface_tf.runtime.batches import at_least_two, safe_batch_size
from fairface_tf.runtime.progress import bar, log
from fairface_tf.training import replicas
from fairface_tf.training.checkpoint import CHECKPOINT, Checkpoint
from fairface_tf.training.muon import ConvolutionMuon
from fairface_tf.training.options import Job, Optimisation
from fairface_tf.training.repair_loss import accuracy as packed_accuracy
from fairface_tf.training.repair_loss import repair_loss

History = dict[str, list[float]]
# Enough faces for a steady curve, and few enough to hold in memory.
MOST_MONITORED = 4000
_VALIDATION_BATCH = 128


def fit(
    model: keras.Model,
    feed: Feed,
    validation: np.ndarray,
    settings: Optimisation,
    job: Job,
) -> History:
    """Train on the feed's plan and watch its `validation` rows. Targets are class shares."""
    strategy = devices.connect(job.strategy)
    patience = settings.patience if len(validation) else None
    precision = fastest_for_training(model) if job.precision == "auto" else job.precision
    _compile(model, feed, settings, job)
    with strategy.scope() if strategy else nullcontext():
        stepping = replicas.replica_of(model) if strategy else model
        if strategy:
            _compile(stepping, feed, settings, job)
        state = Checkpoint(stepping, job.folder and job.folder / CHECKPOINT, patience)
    if not devices.meet(state.epochs_done):
        raise InputError("The workers see different checkpoints. Give all the same shared --out.")
    if state.epochs_done:
        log.info("%s: resuming after epoch %d", job.name, state.epochs_done)
        replicas.copy_weights(stepping, model)
    if state.epochs_done < settings.epochs and not state.out_of_patience:
        epochs = range(state.epochs_done, settings.epochs)
        monitored = at_least_two(spread(validation, MOST_MONITORED))
        watched = gather(feed.arrays, monitored) if len(monitored) else None
        size = safe_batch_size(len(monitored), _VALIDATION_BATCH)
        with (
            bar(job.name, settings.epochs * feed.steps) as progress,
            computing_in(precision, stepping),
            quick_kernels(stepping),
        ):

            def advance(step: int, logs: Any) -> None:
                progress.update(feed.epoch * feed.steps + min(step + 1, feed.steps) - progress.n)

            callbacks = [feed, state, keras.callbacks.LambdaCallback(on_train_batch_end=advance)]
            if strategy:
                replicas.fit_replica(
                    strategy, stepping, model, feed, watched, size, epochs, callbacks
                )
            else:
                model.fit(
                    feed.dataset(),
                    validation_data=watched,
                    validation_batch_size=size,
                    initial_epoch=epochs.start,
                    epochs=epochs.stop,
                    shuffle=False,
                    verbose=0,
                    callbacks=callbacks,
                )
    if state.best:
        state.restore_best()
        replicas.copy_weights(stepping, model)
    if settings.optimizer == "muon" or any(keras.tree.flatten(_packed(model, feed))):
        model.compiled = False  # A saved model must load without this package's optimiser or loss.
    return state.history


def _compile(model: keras.Model, feed: Feed, settings: Optimisation, job: Job) -> None:
    targets = feed.arrays[1]
    packed = _packed(model, feed)
    loss = keras.tree.map_structure(
        lambda p: repair_loss if p else "categorical_crossentropy", packed
    )
    # On a CPU, XLA speeds up large dense layers by fusing the update, and slows convolutions.
    xla = (_large_and_dense(model) or "auto") if job.xla == "auto" else job.xla
    # With several labels, a weight of 0 marks a face that lacks one.
    masked = len(feed.arrays) > 2 and isinstance(targets, dict)
    accuracy = keras.tree.map_structure(lambda p: [packed_accuracy if p else "accuracy"], packed)
    model.compile(
        _optimizer(settings, feed.steps),
        loss=None if isinstance(model, DBVAE) else loss,
        metrics=None if masked else accuracy,
        weighted_metrics=accuracy if masked else None,
        # On JAX, more than one breaks `predict_on_batch`.
        steps_per_execution=min(feed.steps, 8) if keras.backend.backend() == "tensorflow" else 1,
        jit_compile=xla,
    )


def _packed(model: keras.Model, feed: Feed) -> Any:
    """For each output, whether its targets are a `Repair`'s, which are wider than it."""
    targets = feed.arrays[1]
    outputs = model.head.output if isinstance(model, AttributeClassifier) else targets
    return keras.tree.map_structure(lambda t, o: t.shape[1] > o.shape[1], targets, outputs)


def _large_and_dense(model: keras.Model) -> bool:
    shapes = [weight.shape for weight in model.trainable_weights]
    return all(len(shape) < 4 for shape in shapes) and sum(map(np.prod, shapes)) > 2e6


def _optimizer(settings: Optimisation, steps_per_epoch: int) -> keras.Optimizer:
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
