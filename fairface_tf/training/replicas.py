"""Trains under a tf.distribute strategy, where `model.fit` cannot span several machines.

A replica model, made in the strategy's scope, takes the steps. The model itself gets its weights
after each epoch, and does the validating and resampling as it would on one device.
"""

from collections.abc import Sequence
from typing import Any

import keras

from fairface_tf.data.feed import Feed
from fairface_tf.errors import InputError
from fairface_tf.models.precision import leaves


def replica_of(model: keras.Model) -> keras.Model:
    """A copy with the same weights. Call it in the strategy's scope."""
    replica = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(model))
    for layer, original in zip(leaves(replica), leaves(model), strict=True):
        layer.trainable = original.trainable
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = True  # Statistics of the whole batch, as on one device.
        for weight, value in zip(layer.weights, original.get_weights(), strict=True):
            weight.assign(value)
    return replica


def fit_replica(
    strategy: Any,
    replica: keras.Model,
    model: keras.Model,
    feed: Feed,
    validation: Any,
    validation_batch: int,
    epochs: range,
    callbacks: Sequence[keras.callbacks.Callback],
) -> None:
    import tensorflow as tf

    count = strategy.num_replicas_in_sync
    if feed.batch_size % count:
        raise InputError(f"A batch of {feed.batch_size} cannot be split over {count} replicas.")

    def own_parts(context: Any) -> Any:
        local = count // context.num_input_pipelines
        first = context.input_pipeline_id * local
        return feed.dataset(range(first, first + local), count)

    @tf.function
    def take_steps(batches: Any, steps: Any) -> None:
        for _ in tf.range(steps):
            strategy.run(replica.train_step, args=(next(batches),))

    def logs() -> dict[str, float]:
        return {name: float(value) for name, value in replica.get_metrics_result().items()}

    dataset = strategy.distribute_datasets_from_function(own_parts)
    with strategy.scope():
        # This makes the metrics' variables, which replicas cannot do inside a compiled step.
        strategy.run(replica.test_step, args=(next(iter(dataset)),))
    listeners = keras.callbacks.CallbackList(list(callbacks), model=model)
    model.stop_training = False
    for epoch in epochs:
        listeners.on_epoch_begin(epoch)
        with strategy.scope():
            replica.reset_metrics()
            batches = iter(dataset)
            for step in range(0, feed.steps, replica.steps_per_execution):
                steps = min(replica.steps_per_execution, feed.steps - step)
                take_steps(batches, tf.constant(steps))
                latest = logs()
                listeners.on_train_batch_end(step + steps - 1, latest)
        copy_weights(replica, model)
        if validation:
            x, y, weights = keras.utils.unpack_x_y_sample_weight(validation)
            scores = model.evaluate(
                x, y, validation_batch, sample_weight=weights, verbose=0, return_dict=True
            )
            latest |= {f"val_{name}": value for name, value in scores.items()}
        listeners.on_epoch_end(epoch, latest)
        if model.stop_training:
            return


def copy_weights(replica: keras.Model, model: keras.Model) -> None:
    for source, layer in zip(leaves(replica), leaves(model), strict=True):
        if layer.trainable:
            layer.set_weights(source.get_weights())
