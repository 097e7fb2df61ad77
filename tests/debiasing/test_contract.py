"""What every registered debiasing method must do."""

from dataclasses import replace

import numpy as np
import pytest

from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.methods import METHODS, find_method
from fairface_tf.errors import InputError
from fairface_tf.recipes import make_recipe
from fairface_tf.traits.clusters import clusters_of
from fairface_tf.workflows.sources import make_splits, open_faces
from tests import making

FACES = 300


def evidence(fields):
    """With the costly fields that are named, and no other."""
    rng = np.random.default_rng(0)
    group, features = rng.integers(2, size=(FACES, 1)), rng.normal(size=(FACES, 6))
    labels = np.where(rng.random(FACES) < 0.7, group[:, 0], 2)
    costly = {
        "features": features.astype("float32"),
        "clusters": clusters_of(features, np.arange(FACES)),
        "latents": features,
        "logits": features[:, :3],
    }
    known = {name: costly[name] for name in fields}
    return Evidence.of(np.eye(3, dtype="float32")[labels], given=group, estimated=group, **known)


@pytest.mark.parametrize("name", METHODS)
def test_it_gives_every_face_a_steady_weight_from_what_it_asks_for(name):
    method = find_method(name)
    situations = [(method.needs - {"features"}) | {live} for live in method.follows]
    if method.follows != {"latents"}:
        situations.append(method.needs)
    for fields in situations:
        weights = method.weights(evidence(fields))
        assert weights.draws.shape == (FACES,)
        assert np.isfinite(weights.draws).all()
        assert weights.draws.min() > 0
        assert np.array_equal(weights.draws, method.weights(evidence(fields)).draws)


@pytest.mark.parametrize("name", METHODS)
def test_auto_can_try_it_whenever_it_says_so(name):
    method, full = find_method(name), evidence(find_method("auto").needs)
    bare = replace(full, given=full.given[:, :0], estimated=full.given[:, :0])
    for faces in (full, bare, replace(full, balance_classes=False)):
        if method.is_candidate(faces):
            layer = method.last_layer(faces)
            assert layer.shape == (7, 3)
            assert np.isfinite(layer).all()
    assert not (method.requires and method.is_candidate(bare))


@pytest.mark.parametrize("name", METHODS)
def test_it_trains_through_a_recipe(name, table, backbone_file):
    requires = find_method(name).requires
    frozen = None if "vae" in requires else backbone_file
    changes = {"debias.method": name, "train.epochs": 2, "data.groups": ["kind"]}
    changes |= {"debias.traits": ["light"]} if find_method(name).repairs else {}
    changes |= {"vae.latent_dim": 2} if "vae" in requires else {}
    recipe = make_recipe(making.settings(table, frozen, "diversity" in requires), changes)
    diversity = making.trained_diversity(recipe).classifier if recipe.diversity.used else None
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    trained = making.trained(recipe, faces, split, diversity)
    assert (trained.debiasing[0].method, len(trained.history["loss"])) == (name, 2)
    assert trained.learner.probabilities(split.test).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="Did you mean 'group_dro'"):
        find_method("groupdro")
