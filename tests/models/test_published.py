"""Where MobileNet's and SigLIP's weights come from, and what happens when they are wrong."""

import hashlib
import shutil

import keras
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from fairface_tf.errors import InputError
from fairface_tf.models.backbones import BACKBONES, FeatureLayer
from fairface_tf.models.backbones.key import checksum, weights_key
from fairface_tf.models.backbones.loaded import load_backbone
from fairface_tf.models.litert import converted
from fairface_tf.models.precision import computing_in
from fairface_tf.serving.export import run_litert
from fairface_tf.storage.cache import digest
from tests.models import checkpoints
from tests.models.contract import IMAGES

NAMES = ["mobilenet", "siglip"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return {
        name: checkpoints.write(name, tmp_path_factory.mktemp(name) / "model.safetensors")
        for name in NAMES
    }


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Where SigLIP's file belongs on a machine that is offline and has downloaded nothing."""
    monkeypatch.setenv("FAIRFACE_TF_DATA", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (tmp_path / "models/siglip-base-patch16-224").mkdir(parents=True)
    return tmp_path / "models/siglip-base-patch16-224/model.safetensors"


def backbone(name, weights=None, size=32):
    return BACKBONES[name](name, weights and str(weights), size)


def features(chosen, frozen=True):
    layer = chosen.feature_layers[0]
    return load_backbone(chosen, frozen=frozen).extractor({"x": layer}, IMAGES.shape[1:])


@pytest.mark.parametrize("name", NAMES)
def test_weights_from_a_folder_run_on_litert(name, files, tmp_path):
    model = features(backbone(name, files[name].parent), frozen=False)
    expected = model.predict_on_batch(IMAGES[:2])["x"]
    assert expected.std(axis=0).mean() > 1e-3
    (tmp_path / "m.tflite").write_bytes(converted(model, model, faces=1))
    assert run_litert(tmp_path / "m.tflite", IMAGES[:2]) == pytest.approx(expected, abs=1e-3)


def test_folding_batch_norm_changes_nothing(files):
    chosen = backbone("mobilenet", files["mobilenet"], size=36)  # Its maps are odd and even.
    folded, whole = (np.array(features(chosen, each)(IMAGES)["x"]) for each in (True, False))
    assert folded == pytest.approx(whole, abs=1e-4)


def test_batch_norm_trains_with_the_layers_that_do(files):
    loaded = load_backbone(backbone("mobilenet", files["mobilenet"]))
    loaded.train_top(1, FeatureLayer("stage5"))
    model = loaded.extractor({"x": FeatureLayer("stage5")}, IMAGES.shape[1:])
    trained = {weight.path.split("/")[0] for weight in model.trainable_weights}
    assert trained == {"blocks.4.1.conv_pwl", "blocks.4.1.bn3"}
    before = {weight.path: weight.numpy() for weight in model.weights}
    model(IMAGES, training=True)
    moved = {each.path for each in model.weights if not np.array_equal(each, before[each.path])}
    assert moved == {"blocks.4.1.bn3/moving_mean", "blocks.4.1.bn3/moving_variance"}


def test_siglip_reads_and_computes_bfloat16(files, tmp_path):
    tensors = load_file(files["siglip"])
    save_file({k: v.astype(ml_dtypes.bfloat16) for k, v in tensors.items()}, tmp_path / "half")
    expected = np.array(features(backbone("siglip", files["siglip"]))(IMAGES)["x"])
    model = features(backbone("siglip", tmp_path / "half"))
    with computing_in("bfloat16", model):
        found = np.array(keras.ops.cast(model(IMAGES)["x"], "float32"))
    assert found == pytest.approx(expected, abs=0.15)


def test_with_no_network_the_error_says_which_file_goes_where(place, files, monkeypatch):
    with pytest.raises(InputError) as raised:
        backbone("siglip").weights_file()
    assert f"save {BACKBONES['siglip'].source.url} as {place}" in str(raised.value)

    shutil.copy(files["siglip"], place)
    with pytest.raises(InputError, match=r"cut short, damaged or not google/siglip.*Delete it"):
        backbone("siglip").weights_file()
    monkeypatch.setattr(BACKBONES["siglip"], "sha256", checksum(files["siglip"]))
    assert weights_key(backbone("siglip")) == weights_key(backbone("siglip", files["siglip"]))


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_a_file_cut_short(kept, files, tmp_path):
    (tmp_path / "cut").write_bytes(files["siglip"].read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        backbone("siglip", tmp_path / "cut").weights_file()


def test_a_file_of_another_model(files, tmp_path):
    for name, other in (NAMES, NAMES[::-1]):
        with pytest.raises(InputError, match="is not a model like"):
            backbone(name, files[other]).weights_file()
    tensors = load_file(files["siglip"]) | {"vision_model.head.mlp.fc2.bias": np.zeros(3)}
    save_file(tensors, tmp_path / "other")
    with pytest.raises(InputError, match=r"fc2.bias is shaped \(3,\), not \(128,\)"):
        load_backbone(backbone("siglip", tmp_path / "other"))


def test_other_mistakes(tmp_path):
    with pytest.raises(InputError, match=r"no file .*model\.safetensors"):
        backbone("mobilenet", tmp_path).weights_file()
    with pytest.raises(InputError, match="multiple of 16"):
        backbone("siglip", size=100).weights_file()


def test_a_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    calls, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: calls.append(a) or file_digest(*a))
    for contents in (b"one", b"other"):
        (tmp_path / "f").write_bytes(contents)
        expected = hashlib.sha256(contents).hexdigest()
        assert checksum(tmp_path / "f") == checksum(tmp_path / "f") == expected
    assert len(calls) == 2


def test_the_keys_of_stored_runs_still_hold(backbone_file):
    chosen = BACKBONES["FILE.keras"](str(backbone_file), size=24)
    assert weights_key(chosen) == digest(backbone_file.read_bytes(), 24)
