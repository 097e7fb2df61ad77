"""This package's side, through its Python calls. Each runs in a process of its own."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.speed import inputs
from fairface_tf.recipes import load_recipe, make_recipe, recipe_for_source
from fairface_tf.runtime.process import set_up_process
from fairface_tf.workflows.sources import make_splits, open_faces


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def features(count: int) -> dict[str, Any]:
    set_up_process()
    from fairface_tf.models.backbones.facenet import FaceNet
    from fairface_tf.models.backbones.loaded import load_backbone
    from fairface_tf.models.features import batches
    from fairface_tf.models.precision import bfloat16_is_fast, computing_in

    crops, labels = inputs.smiles(count)
    backbone = load_backbone(FaceNet("facenet"), frozen=True)
    model = backbone.extractor({"pooled": FaceNet.pooled_layers[0]}, crops.shape[1:])
    precision = "bfloat16" if bfloat16_is_fast() else "float32"
    with computing_in(precision, model):
        next(batches(model, crops, np.arange(count), "Warming up", precision))
        start = time.perf_counter()
        parts = batches(model, crops, np.arange(count), "Computing features", precision)
        found = np.concatenate([part["pooled"] for part in parts])
        seconds = time.perf_counter() - start
    accuracy = inputs.probe_accuracy(found, labels)
    return {"seconds": seconds, "precision": precision, "accuracy": accuracy}


def pipeline(folder: str) -> dict[str, float]:
    """Images a second, and the share of a small CNN's training that is spent waiting for them."""
    set_up_process()
    import keras

    from fairface_tf.data.feed import Feed
    from fairface_tf.models.backbones.paper_cnn import PaperCnn

    faces = open_faces(recipe_for_source(folder))
    arrays = faces.store.crops, faces.labels
    feed = Feed(arrays, lambda rng: rng.permutation(faces.usable), 32, augmentation=1)
    batches = feed.dataset()
    next(iter(batches))
    rate = feed.rows.size / _seconds(lambda: sum(1 for _ in batches))
    network = PaperCnn("paper_cnn").build((160, 160, 3), frozen=False)
    pooled = network.get_layer("avgpool").output
    model = keras.Model(network.input, keras.layers.Dense(2, "softmax")(pooled))
    model.compile("adam", "sparse_categorical_crossentropy")
    model.train_on_batch(*next(iter(batches)))
    waiting, coming, start = 0.0, iter(batches), time.perf_counter()
    for _ in range(feed.steps):
        asked = time.perf_counter()
        batch = next(coming)
        waiting += time.perf_counter() - asked
        model.train_on_batch(*batch)
    return {"rate": rate, "waiting": waiting / (time.perf_counter() - start)}


def dbvae_splits(splits: int, epochs: int, out: str) -> None:
    """What `compare expression_paper` does for its DB-VAE variant."""
    set_up_process()
    from fairface_tf.workflows.trials import Task, run_tasks

    recipe, faces, _ = inputs.paper_split(f"train.epochs={epochs}")
    seeded = [make_recipe(recipe.model_dump(), {"seed": seed}) for seed in range(splits)]
    run_tasks([Task.of("", r, faces, make_splits(r, faces), None, Path(out)) for r in seeded])


def dbvae_at_large_batch(epochs: int) -> dict[str, float]:
    """On whatever back end and device Keras has. Compiling is timed too."""
    set_up_process()
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.workflows.arguments import attribute_training, job_for

    changes = "train.batch_size=512", "train.learning_rate=0.002", "debias.method=none"
    recipe, faces, split = inputs.paper_split(f"train.epochs={epochs}", *changes)
    start = time.perf_counter()
    trained = train_classifier(
        attribute_training(recipe, faces), faces, split, None, job_for(recipe)
    )
    rate = epochs * len(split.train) / (time.perf_counter() - start)
    scores = trained.learner.probabilities(split.test)
    return {"rate": rate, "balanced": inputs.balanced_accuracy(faces.labels[split.test], scores)}


def accelerator() -> dict[str, str]:
    import keras

    backend = keras.backend.backend()
    if backend == "jax":
        import jax

        names = [each.device_kind for each in jax.devices() if each.platform != "cpu"]
    else:
        import tensorflow as tf

        cards = tf.config.list_physical_devices("GPU")
        names = [tf.config.experimental.get_device_details(each)["device_name"] for each in cards]
    return {"name": f"{names[0]}, {backend}" if names else ""}


class _ReachedError(Exception):
    pass


def time_to_reach(goal: float) -> dict[str, float]:
    """Runs `expression` until validation reaches `goal`. The clock stops for each check."""
    set_up_process()
    from fairface_tf.data.feed import Feed
    from fairface_tf.debiasing import class_prior
    from fairface_tf.models.features import predict
    from fairface_tf.training.attribute import learned_shares, train_classifier
    from fairface_tf.workflows.arguments import attribute_training, job_for

    recipe = load_recipe("expression")
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    labels, found = faces.labels[split.validation], {"paused": 0.0}
    start = time.perf_counter()

    def check(feed: Feed, step: int, logs: Any = None) -> None:
        now, done = time.perf_counter(), feed.epoch * feed.steps + step + 1
        scores, shares = (
            predict(feed.model, feed.arrays[0], split.validation),
            learned_shares(feed, faces.each_label[0]),
        )
        bonus = class_prior.choose_bonus(scores, labels, shares, recipe.head.accuracy_to_spend)
        found["balanced"] = inputs.balanced_accuracy(
            labels, np.log(scores) + class_prior.bonus_offsets(shares, bonus)
        )
        found.update(steps=done, seconds=now - start - found["paused"])
        if found["balanced"] >= goal:
            raise _ReachedError
        found["paused"] += time.perf_counter() - now

    def begin(feed: Feed, logs: Any = None) -> None:
        found["before_training"] = time.perf_counter() - start

    with mock.patch.multiple(Feed, on_train_batch_end=check, on_train_begin=begin):
        try:
            train_classifier(attribute_training(recipe, faces), faces, split, None, job_for(recipe))
        except _ReachedError:
            return found
    raise RuntimeError(f"The recipe never reached {goal}.")


def density(count: int) -> dict[str, float]:
    from fairface_tf import latent_weights
    from fairface_tf.debiasing.methods.latent_paper import histogram_weights

    rng = np.random.default_rng(0)
    latents, labels = rng.standard_normal((count, 32), np.float32), rng.integers(8, size=count)
    latent_weights(labels[:1000], latents[:1000])  # Imports scikit-learn.
    return {
        "latent": _seconds(lambda: latent_weights(labels, latents)),
        "latent_paper": _seconds(lambda: histogram_weights(latents)),
    }


def step_calls(table: str, keys: list[str], out: str) -> dict[str, float]:
    """The library call behind each step, in one process that has TensorFlow loaded."""
    set_up_process()
    import tensorflow  # noqa: F401

    from fairface_tf import predict_photos
    from fairface_tf.workflows.audit import audit
    from fairface_tf.workflows.evaluation import evaluate_run
    from fairface_tf.workflows.exporting import export_run
    from fairface_tf.workflows.preparing import prepare
    from fairface_tf.workflows.run_folder import RunFolder
    from fairface_tf.workflows.training import train_run

    source, folder, run = recipe_for_source(table, keys), Path(out), Path(out, "run")
    calls: dict[str, Callable[[], object]] = {
        "prepare": lambda: prepare(source, folder / "store"),
        "audit": lambda: audit(source, folder / "audit"),
        "train_smile": lambda: train_run(
            load_recipe("smile", [f"data.source={table}", *keys]), run
        ),
        "evaluate": lambda: evaluate_run(RunFolder.open(run)),
        "export": lambda: export_run(RunFolder.open(run)),
        "predict": lambda: predict_photos(run / "export", Path(table).parent / "img"),
    }
    return {name: _seconds(work) for name, work in calls.items()}
