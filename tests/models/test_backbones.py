import keras
import numpy as np
import pytest

from fairface_tf.errors import InputError
from fairface_tf.models import backbones
from fairface_tf.models.backbones import load_backbone
from fairface_tf.models.heads import attribute_head
from fairface_tf.recipes.schema import Backbone, Tap

CROPS = np.random.default_rng(0).integers(0, 256, (2, 40, 40, 3), np.uint8)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["compact", "paper_cnn", "user"])
def test_every_backbone_gives_mid_and_pooled_features(name, channels, backbone_file):
    backbone = load_backbone(
        Backbone(name=str(backbone_file) if name == "user" else name), channels
    )
    mid, pooled, crops = backbone.mid[0], backbone.pooled[0], CROPS[..., :channels]
    model = backbone.extractor([mid, pooled], crops.shape[1:], mirror=True)
    features, mirrored = model.predict_on_batch(crops), model.predict_on_batch(crops[:, :, ::-1])
    assert features[str(mid)].shape[:3] == (2, mid.grid, mid.grid)
    assert features[str(pooled)].ndim == 2
    assert features[str(mid)] == pytest.approx(mirrored[str(mid)], abs=1e-4)


def test_a_users_sequential_model_around_a_nested_one(tmp_path):
    inner = keras.Sequential([keras.Input((None, None, 1)), keras.layers.Conv2D(2, 3)])
    outer = keras.Sequential([keras.Input((20, 20, 1)), inner, keras.layers.Flatten()])
    outer.save(tmp_path / "m.keras")
    backbone = load_backbone(Backbone(name=str(tmp_path / "m.keras")))
    features = backbone.extractor(backbone.mid, (40, 40, 3)).predict_on_batch(CROPS)
    assert features[str(backbone.mid[0])].shape == (2, 18 * 18 * 2)


def test_loading_a_model_runs_no_code_from_it(tmp_path):
    pixels = keras.Input((8, 8, 3))
    keras.Model(pixels, keras.layers.Lambda(lambda x: x + 1)(pixels)).save(tmp_path / "m.keras")
    with pytest.raises(InputError, match="safe mode"):
        load_backbone(Backbone(name=str(tmp_path / "m.keras")))


def test_an_unknown_layer_is_named():
    with pytest.raises(InputError, match="no layer 'mdi'. Did you mean 'mid'"):  # noqa: RUF043
        load_backbone(Backbone(name="compact")).extractor([Tap(layer="mdi")], (40, 40, 3))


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
    backbone = load_backbone(Backbone(name=f"hub:{tmp_path}", size=40))
    features = backbone.extractor(backbone.pooled, (40, 40, 3)).predict_on_batch(CROPS)
    expected = model.predict_on_batch(CROPS / 255).mean(axis=(1, 2))
    assert features["avgpool_average1"] == pytest.approx(expected, abs=1e-4)


def test_crops_shrink_as_an_antialiased_resize_does():
    pixels = keras.Input((7, 7, 3))
    network = keras.Model(pixels, keras.layers.Identity(name="mid")(pixels))
    crops = np.random.default_rng(0).integers(0, 256, (2, 24, 24, 3)).astype("float32")
    (found,) = (
        backbones.Backbone(network, "")
        .extractor([Tap(layer="mid", grid=7)], (24, 24, 3))(crops)
        .values()
    )
    expected = keras.ops.image.resize(crops, (7, 7), antialias=True)
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-3)
