import json
import zipfile

import keras
import numpy as np
import pytest

from fairface_tf.training.muon import ConvolutionMuon, orthogonalised
from tests import making


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_directions_are_kept_and_their_lengths_evened(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    matrix = (left * [50, 20, 10, 5, 2, 1]) @ right
    lengths = left.T @ np.array(orthogonalised(matrix.astype("float32"))) @ right.T
    assert np.allclose(lengths, np.diag(np.diag(lengths)), atol=1e-3)
    assert ((np.diag(lengths) > 0.65) & (np.diag(lengths) < 1.25)).all()


@pytest.mark.parametrize("scale", [1e-3, 1e3, 0])
def test_the_first_step_does_not_depend_on_the_gradients_scale(scale):
    kernel, bias = keras.Variable(np.zeros((1, 1, 4, 1), "float32")), keras.Variable([0.0])
    direction = np.array([0.6, 0, -0.8, 0], "float32")
    gradients = [scale * direction.reshape(kernel.shape), np.array([scale], "float32")]
    ConvolutionMuon(0.1).apply(list(map(keras.ops.convert_to_tensor, gradients)), [kernel, bias])
    # The quintic takes a singular value of 1 through 0.701, 1.114 and 0.721 to 1.090.
    moved = bool(scale)
    assert kernel.numpy().ravel() == pytest.approx(-0.1 * 0.2 * 2 * 1.09 * direction * moved, 1e-2)
    assert bias.numpy() == pytest.approx([-0.025 * moved], 1e-2)


def test_saved_models_do_not_name_the_optimiser(table, tmp_path, step):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(json.dumps(making.settings(table), default=str))
    keys = "train.optimizer=muon", "train.epochs=1", "vae.latent_dim=2"
    assert step("train_smile", recipe, *keys, "--out", tmp_path / "run")[0] == 0
    for name in ("model.keras", "dbvae.keras"):
        assert b"Muon" not in zipfile.ZipFile(tmp_path / "run" / name).read("config.json")
        assert keras.models.load_model(tmp_path / "run" / name).weights
