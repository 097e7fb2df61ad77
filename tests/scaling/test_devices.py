import os
import pickle
import subprocess
import sys
from contextlib import nullcontext

import keras
import numpy as np
import pytest

from fairface_tf.models import precision
from tests.scaling import every_model

SCRIPT = """
import pickle, sys
from fairface_tf.runtime.process import set_up_process
set_up_process()
{prelude}
from tests.scaling import every_model
every_model.without_latent_noise(setattr)
table, backbone, out = sys.argv[1:]
with open(out, "wb") as file:
    pickle.dump(every_model.train_all(table, backbone, **{settings}), file)
"""
TWO_DEVICES = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from fairface_tf.runtime.devices import connect
assert connect("mirrored").num_replicas_in_sync == 2
"""


@pytest.fixture
def in_a_process(table, backbone_file, tmp_path):
    def train(prelude, env=None, **settings):
        code = SCRIPT.format(prelude=prelude, settings=settings)
        command = [sys.executable, "-c", code, table, backbone_file, tmp_path / "found"]
        subprocess.run(command, check=True, env=os.environ | (env or {}))
        return pickle.loads((tmp_path / "found").read_bytes())

    return train


@pytest.fixture(scope="module")
def one_device(table, backbone_file):
    with pytest.MonkeyPatch.context() as patch:
        every_model.without_latent_noise(patch.setattr)
        # Replicas cannot use the fused batch norm, which rounds differently; see test_kernels.py.
        patch.setattr("fairface_tf.training.fitting.quick_kernels", nullcontext)
        return every_model.train_all(table, backbone_file)


def assert_alike(found, expected, tolerance):
    for name, (history, weights) in expected.items():
        assert found[name][0].keys() == history.keys()
        assert np.abs(found[name][1] - weights).max() < tolerance, name
        for key in ("loss", "val_loss"):
            assert found[name][0][key] == pytest.approx(history[key], abs=tolerance), name


def test_two_replicas_update_as_one_does(in_a_process, one_device):
    assert_alike(in_a_process(TWO_DEVICES, strategy="mirrored"), one_device, 1e-3)


def test_every_step_compiles_under_xla_in_bfloat16(table, backbone_file, one_device, monkeypatch):
    every_model.without_latent_noise(monkeypatch.setattr)
    found = every_model.train_all(table, backbone_file, xla=True, precision="bfloat16")
    assert_alike(found, one_device, 0.1)
    assert not np.allclose(found["twofold"][1], one_device["twofold"][1], atol=1e-5)


@pytest.mark.parametrize(
    ("filters", "trains", "instructions", "expected"),
    [
        (512, True, True, "bfloat16"),
        (512, True, False, "float32"),
        (512, False, True, "float32"),
        (64, True, True, "float32"),
    ],
)
def test_auto_takes_bfloat16_for_large_convolutions_on_a_cpu_that_has_it(
    filters, trains, instructions, expected, monkeypatch
):
    monkeypatch.setattr(precision, "bfloat16_is_fast", lambda: instructions)
    convolution = keras.layers.Conv2D(filters, 3, trainable=trains)
    model = keras.Sequential([keras.Input((3, 3, 512)), convolution])
    assert precision.fastest_for_training(model) == expected


def test_bfloat16_is_not_emulated_when_onednn_is_off(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    assert not precision.bfloat16_is_fast()


def test_every_model_trains_on_jax_without_tensorflow(in_a_process, one_device):
    blocked = 'sys.modules["tensorflow"] = None'
    found = in_a_process(blocked, {"KERAS_BACKEND": "jax"}, small_epochs=20)
    for name, (history, _) in found.items():
        assert history.keys() == one_device[name][0].keys()
        assert history["loss"][-1] < 0.95 * history["loss"][0], name


@pytest.mark.parametrize(("strategy", "cause"), [("tpu", "no TPU"), ("multi_worker", "TF_CONFIG")])
def test_missing_hardware_is_named(strategy, cause, step, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    status, printed = step("run", "demo", f"hardware.strategy={strategy}", "--out", tmp_path)
    assert (status, cause in printed) == (2, True)
