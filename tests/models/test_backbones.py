import keras
import numpy as np
import pytest

from fairface_tf.errors import InputError
from fairface_tf.models.backbones import FeatureLayer, find_backbone
from fairface_tf.models.backbones.loaded import LoadedBackbone, load_backbone, with_mirror
from fairface_tf.models.heads import attribute_head

CROPS = np.random.default_rng(0).integers(0, 256, (2, 40, 40, 3), np.uint8)


def load(name, channels=3, **keys):
    return load_backbone(find_backbone(name)(name, **keys), channels)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["compact", "paper_cnn", "user"])
def test_every_backbone_gives_mid_and_pooled_features(name, channels, backbone_file):
    name = str(backbone_file) if name == "user" else name
    kind, crops = find_backbone(name), CROPS[..., :channels]
    layers = {"mid": kind.feature_layers[0], "pooled": kind.pooled_layers[0]}
    model = load(name, channels).extractor(layers, crops.shape[1:])
    features, mirrored = with_mirror(model, crops), with_mirror(model, crops[:, :, ::-1])
    assert features["mid"].shape[:3] == (2, layers["mid"].grid, layers["mid"].grid)
    assert features["pooled"].ndim == 2
    assert np.array(features["mid"]) == pytest.approx(np.array(mirrored["mid"]), abs=1e-4)


def test_a_users_sequential_model_around_a_nested_one(tmp_path):
    inner = keras.Sequential([keras.Input((None, None, 1)), keras.layers.Conv2D(2, 3)])
    outer = keras.Sequential([keras.Input((20, 20, 1)), inner, keras.layers.Flatten()])
    outer.save(tmp_path / "m.keras")
    model = load(str(tmp_path / "m.keras")).extractor({"x": FeatureLayer("mid", 4)}, (40, 40, 3))
    assert model.predict_on_batch(CROPS)["x"].shape == (2, 18 * 18 * 2)


def test_loading_a_model_runs_no_code_from_it(tmp_path):
    pixels = keras.Input((8, 8, 3))
    keras.Model(pixels, keras.layers.Lambda(lambda x: x + 1)(pixels)).save(tmp_path / "m.keras")
    with pytest.raises(InputError, match="safe mode"):
        load(str(tmp_path / "m.keras"))


def test_an_unknown_layer_is_named():
    with pytest.raises(InputError, match="no layer 'mdi'. Did you mean 'mid'"):  # noqa: RUF043
        load("compact").extractor({"x": FeatureLayer("mdi")}, (40, 40, 3))


def test_the_head_has_the_papers_number_of_weights():
    sizes = {"face": 1024, "race": 4096, "gender": 4096}
    head = attribute_head(
        {name: np.ones((2, n), "float32") for name, n in sizes.items()}, 2, [1024]
    )
    assert sum(np.prod(w.shape) for w in head.trainable_weights if w.name == "kernel") == 9_443_328


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # Keras 3.15, which the extra needs
def test_a_keras_hub_preset(tmp_path):
    hub = pytest.importorskip("keras_hub", reason="the hub extra is not installed")
    model = hub.models.ResNetBackbone([64], [3], [64, 64], [1, 1], [1, 2], "basic_block")
    model.save_to_preset(str(tmp_path))
    hub.layers.ResNetImageConverter(scale=1 / 255).save_to_preset(str(tmp_path))
    backbone = load(f"hub:{tmp_path}", size=40)
    features = backbone.extractor({"x": FeatureLayer("avgpool")}, (40, 40, 3)).predict_on_batch(
        CROPS
    )
    expected = model.predict_on_batch(CROPS / 255).mean(axis=(1, 2))
    assert features["x"] == pytest.approx(expected, abs=1e-4)


def test_crops_shrink_as_an_antialiased_resize_does():
    pixels = keras.Input((7, 7, 3))
    network = keras.Model(pixels, keras.layers.Identity(name="mid")(pixels))
    crops = np.random.default_rng(0).integers(0, 256, (2, 24, 24, 3)).astype("float32")
    (found,) = (
        LoadedBackbone(network, "")
        .extractor({"x": FeatureLayer("mid", grid=7)}, (24, 24, 3))(crops)
        .values()
    )
    expected = keras.ops.image.resize(crops, (7, 7), antialias=True)
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-3)
