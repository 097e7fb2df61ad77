"""Trains under a tf.distribute strategy, where `model.fit` cannot span several machines.

A twin of the model lives on the replicas and takes the steps. The model itself gets the twin's
weights after each epoch, and does the validating and resampling as it would on one device.
"""

from collections.abc import Sequence
from typing import Any

import keras

from fairface_tf.data.feed import Feed
from fairface_tf.errors import InputError
from fairface_tf.models.precision import leaves


def twin_of(model: keras.Model) -> keras.Model:
    """A copy with the same weights. Call it in the strategy's scope."""
    twin = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(model))
    for layer, original in zip(leaves(twin), leaves(model), strict=True):
        layer.trainable = original.trainable
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = True  # Statistics of the whole batch, as on one device.
        for weight, value in zip(layer.weights, original.get_weights(), strict=True):
            weight.assign(value)
    return twin


def fit_twin(
    strategy: Any,
    twin: keras.Model,
    model: keras.Model,
    feed: Feed,
    validation: Any,
    epochs: range,
    callbacks: Sequence[keras.callbacks.Callback],
) -> None:
    import tensorflow as tf

    replicas = strategy.num_replicas_in_sync
    if feed.batch_size % replicas:
        raise InputError(f"A batch of {feed.batch_size} cannot be split over {replicas} replicas.")

    def own_parts(context: Any) -> Any:
        local = replicas // context.num_input_pipelines
        first = context.input_pipeline_id * local
        return feed.dataset(range(first, first + local), replicas)

    @tf.function
    def take_steps(batches: Any, count: Any) -> None:
        for _ in tf.range(count):
            strategy.run(twin.train_step, args=(next(batches),))

    def logs() -> dict[str, float]:
        return {name: float(value) for name, value in twin.get_metrics_result().items()}

    dataset = strategy.distribute_datasets_from_function(own_parts)
    with strategy.scope():
        # This makes the metrics' variables, which replicas cannot do inside a compiled step.
        strategy.run(twin.test_step, args=(next(iter(dataset)),))
    listeners = keras.callbacks.CallbackList(list(callbacks), model=model)
    model.stop_training = False
    for epoch in epochs:
        listeners.on_epoch_begin(epoch)
        with strategy.scope():
            twin.reset_metrics()
            batches = iter(dataset)
            for step in range(0, feed.steps, twin.steps_per_execution):
                count = min(twin.steps_per_execution, feed.steps - step)
                take_steps(batches, tf.constant(count))
                latest = logs()
                listeners.on_train_batch_end(step + count - 1, latest)
        copy_weights(twin, model)
        if validation:
            scores = model.evaluate(*validation, batch_size=128, verbose=0, return_dict=True)
            latest |= {f"val_{name}": value for name, value in scores.items()}
        listeners.on_epoch_end(epoch, latest)
        if model.stop_training:
            return


def copy_weights(twin: keras.Model, model: keras.Model) -> None:
    for source, layer in zip(leaves(twin), leaves(model), strict=True):
        layer.set_weights(source.get_weights())
