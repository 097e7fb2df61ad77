"""Every registered backbone and every model fits, saves, reloads, exports and runs on JAX."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import fairface_tf as ff
from fairface_tf.models.backbones import BACKBONES
from fairface_tf.models.backbones.published import Published
from fairface_tf.models.classifier import CROPS
from fairface_tf.models.precision import leaves
from fairface_tf.recipes import make_recipe
from fairface_tf.serving.export import export_model
from fairface_tf.workflows.sources import make_splits, open_faces
from tests import making
from tests.models import checkpoints, contract
from tests.models.contract import IMAGES, LABELS, LOSS

# Keras 3.15, which the hub extra needs, warns of this.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

ON_JAX = """
import sys
{blocked}
from pathlib import Path
from tests.models import contract
folder, file, *names = sys.argv[1:]
for name in names:
    weights = Path(folder, name + ".safetensors")
    keys = dict(size={size}, weights=str(weights) if weights.exists() else None)
    contract.check(*contract.on_backbone(name, **keys), Path(folder, "m.keras"))
for build in contract.MODELS if file else []:
    contract.check(*build(file), Path(folder, "m.keras"))
"""


@pytest.fixture
def name_of(backbone_file, benchmark_data, published, tmp_path):
    """A backbone of each registered kind. One that needs nothing is its own name."""

    def name(pattern):
        if pattern == "facenet":
            benchmark_data("models")
        if issubclass(BACKBONES[pattern], Published):
            published(pattern)
        if pattern == "hub:PRESET":
            hub = pytest.importorskip("keras_hub", reason="the hub extra is not installed")
            network = hub.models.ResNetBackbone([64], [3], [64, 64], [1, 1], [1, 2], "basic_block")
            network.save_to_preset(str(tmp_path / "preset"))
            hub.layers.ResNetImageConverter(scale=1 / 255).save_to_preset(str(tmp_path / "preset"))
            return f"hub:{tmp_path / 'preset'}"
        return str(backbone_file) if pattern == "FILE.keras" else pattern

    return name


def size_for(pattern):
    return {"facenet": 80, "siglip": 32}.get(pattern, 24)


def assert_exports(model, folder):
    # The export compares both of its signatures with the model, and raises if they differ.
    export_model(model, folder, {"crop": {}}, "", litert=False)
    served = tf.saved_model.load(str(folder)).signatures["pixels"](images=tf.constant(IMAGES[:4]))
    assert served["features"].numpy() == pytest.approx(contract.answers(model), abs=1e-3)


def on_jax(folder, file, names, size=24, blocked='sys.modules["tensorflow"] = None'):
    command = [sys.executable, "-c", ON_JAX.format(blocked=blocked, size=size), folder, file]
    subprocess.run([*command, *names], check=True, env=os.environ | {"KERAS_BACKEND": "jax"})


@pytest.mark.parametrize("pattern", BACKBONES)
def test_a_backbone(pattern, name_of, tmp_path):
    model, labels = contract.on_backbone(name_of(pattern), size=size_for(pattern), mirror=False)
    assert_exports(contract.check(model, labels, tmp_path / "m.keras"), tmp_path / "export")


@pytest.mark.parametrize("build", contract.MODELS, ids=lambda build: build.__name__)
def test_a_model(build, backbone_file, tmp_path):
    reloaded = contract.check(*build(str(backbone_file)), tmp_path / "m.keras")
    crops = keras.Input(IMAGES.shape[1:], name=CROPS)
    assert_exports(keras.Model(crops, reloaded(crops)), tmp_path / "export")


# TensorFlow reads FaceNet's graph, and KerasHub imports it.
WITH_TENSORFLOW = ["facenet", "hub:PRESET"]
FROM_HUB = [name for name, kind in BACKBONES.items() if issubclass(kind, Published)]


def test_models_and_backbones_on_jax_without_tensorflow(name_of, backbone_file, tmp_path):
    names = [name_of(pattern) for pattern in BACKBONES if pattern not in WITH_TENSORFLOW + FROM_HUB]
    on_jax(tmp_path, backbone_file, names)


def test_published_backbones_on_jax_without_tensorflow(tmp_path):
    for name in FROM_HUB:
        checkpoints.write(name, tmp_path / f"{name}.safetensors")
    on_jax(tmp_path, "", FROM_HUB, size=32)


@pytest.mark.parametrize("pattern", WITH_TENSORFLOW)
def test_a_backbone_on_jax(pattern, name_of, tmp_path):
    on_jax(tmp_path, "", [name_of(pattern)], size_for(pattern), blocked="")


def test_python_builds_the_model_that_a_recipe_trains(table, backbone_file):
    recipe = make_recipe(making.settings(table, backbone_file, twofold=True))
    recipe = make_recipe(recipe.model_dump(), {"train.optimizer": "sgd", "train.epochs": 1})
    lent, faces = making.trained_diversity(recipe).classifier, open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    theirs = making.trained(recipe, faces, split, lent).learner.model
    images, labels = faces.store.crops[split.train], faces.labels[split.train]

    keys = {"backbone": str(backbone_file), "shared_width": 16, "head_width": 8}
    diversity = ff.diversity_model(images, 2, 2, **keys)
    assert type(diversity) is type(theirs) is ff.AttributeClassifier
    diversity.head.set_weights(lent.heads.get_weights())
    ours = ff.smile_model(images, lent.model(images.shape[1:]), str(backbone_file), labels=labels)
    ours.head.set_weights(theirs.head.get_weights())
    assert ours.count_params() == theirs.count_params()
    assert ours.predict_on_batch(images) == pytest.approx(theirs.predict_on_batch(images), abs=1e-4)


def test_fit_runs_a_frozen_backbone_once_and_callbacks_see_the_whole_model(backbone_file, tmp_path):
    model, _ = contract.on_backbone(str(backbone_file), mirror=False)
    passes, call = [], model.backbone.call
    model.backbone.call = lambda *a, **k: passes.append(tf.executing_eagerly()) or call(*a, **k)
    model.compile("adam", LOSS, run_eagerly=True)
    model.fit(IMAGES, LABELS, epochs=3, validation_data=(IMAGES, LABELS), verbose=0)
    assert passes
    assert not any(passes)  # It was traced for the one pass, and took no part in a training step.

    del model.backbone.call
    best = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras")
    by_group = ff.GroupMetrics(IMAGES, LABELS, {"all": ["one"] * len(LABELS)})
    logs = model.fit(IMAGES, LABELS, callbacks=[best, by_group], verbose=0).history
    assert "val_accuracy/all=one" in logs
    expected = contract.answers(model)
    model.head.set_weights([0 * each for each in model.head.get_weights()])
    model.load_weights(tmp_path / "best.keras")
    assert contract.answers(model) == pytest.approx(expected)


def test_a_backbone_can_be_unfrozen_for_fine_tuning(backbone_file):
    model, _ = contract.on_backbone(str(backbone_file))
    top = next(layer for layer in leaves(model) if layer.name == "top")
    before = top.get_weights()[0].copy()
    model.backbone.trainable = True
    model.compile("adam", LOSS)
    model.fit(IMAGES, LABELS, epochs=2, verbose=0)
    assert not np.array_equal(top.kernel, before)
    fresh, _ = contract.on_backbone(str(backbone_file))
    assert np.array_equal(next(x for x in leaves(fresh) if x.name == "top").kernel, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": IMAGES[0]}, "shaped"),
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, "shaped"),
        ({"labels": LABELS + 1}, "16 class numbers from 0 to 1"),
        ({"backbone": "compcat"}, "Did you mean 'compact'"),
        ({"classes": {"a hat": 2}}, "cannot name an output"),
        ({"widht": 2}, "no keyword 'widht'"),
        ({"diversity": keras.Sequential()}, "should come from diversity_model"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ff.InputError, match=message):
        ff.AttributeClassifier.from_images(**{"images": IMAGES, **contract.SMALL, **arguments})
