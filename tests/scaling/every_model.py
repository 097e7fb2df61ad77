"""Trains each kind of model in this process, under the hardware settings that it is given."""

import keras
import numpy as np

from fairface_tf.models.precision import leaves
from fairface_tf.recipes import make_recipe
from fairface_tf.workflows.sources import make_splits, open_faces
from tests import making

# Plain SGD, since Adam would hide a gradient that is scaled wrongly.
SGD = {"optimizer": "sgd", "learning_rate": 0.02, "batch_size": 16, "epochs": 2, "weight_decay": 0}
MUON = {"optimizer": "muon", "learning_rate": 0.005}


def train_all(table, backbone_file, small_epochs=2, **hardware):
    """History and weights of a diversity classifier, a twofold head, three CNNs and a DB-VAE."""
    shared = {"train": SGD, "hardware": hardware}
    frozen = making.settings(table, backbone_file, twofold=True)
    frozen = make_recipe(frozen, shared | {"diversity.train": SGD, "diversity.dropout": 0})
    diversity = making.trained_diversity(frozen)
    found = {"diversity": (diversity.history, _weights(diversity.classifier.heads))}
    # Two steps by default: batch norm on so few faces soon blows rounding errors up.
    shared["train"] = SGD | {"batch_size": 84, "epochs": small_epochs}
    small = making.settings(table) | {
        "backbone": {"name": "paper_cnn", "size": 16, "mirror": False}
    }
    for name, recipe in {
        "twofold": frozen,
        "cnn": make_recipe(small, shared | {"debias.method": "class_weights"}),
        "two labels": make_recipe(small, shared | {"data.label": ["label", "kind"]}),
        "muon": make_recipe(small, {"hardware": hardware, "train": shared["train"] | MUON}),
        "dbvae": make_recipe(small, shared | {"vae.latent_dim": 2, "head.widths": [8]}),
    }.items():
        faces, twofold = open_faces(recipe), diversity.classifier if name == "twofold" else None
        trained = making.trained(recipe, faces, make_splits(recipe, faces)[0], twofold)
        found[name] = trained.history, _weights(trained.learner.dbvae or trained.learner.model)
    return found


def without_latent_noise(patch):
    """Replicas draw their noise in other shapes than one device does."""
    patch(keras.random, "normal", lambda shape, seed: keras.ops.zeros(shape))


def _weights(model):
    assert {layer.compute_dtype for layer in leaves(model)} == {"float32"}
    return np.concatenate([each.ravel() for layer in leaves(model) for each in layer.get_weights()])
