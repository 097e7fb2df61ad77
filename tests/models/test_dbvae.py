import keras
import numpy as np
import pytest

from fairface_tf import latent_weights
from fairface_tf.debiasing.methods.latent_paper import histogram_weights
from fairface_tf.models.dbvae import DBVAE
from fairface_tf.training.resampling import LatentResampler

rng = np.random.default_rng


def small(classes=3, shape=(8, 8, 1), **options):
    keras.utils.set_random_seed(0)
    encoder = keras.Sequential(
        [keras.Input(shape), keras.layers.Rescaling(1 / 255), keras.layers.Conv2D(2, 3)]
    )
    return DBVAE(classes, shape, encoder, latent_dim=2, **options)


def pictures(count, shape=(8, 8, 1)):
    return rng(0).integers(0, 256, (count, *shape), np.uint8)


def test_the_loss_matches_a_case_worked_by_hand():
    model = small(classes=2, kl_weight=0.1)
    model.set_weights([np.zeros_like(each) for each in model.get_weights()])
    model.logits.bias.assign([np.log(3), 0])  # probabilities 0.75 and 0.25
    model.latent.bias.assign([1, 2, 0, np.log(4)])  # means 1 and 2, variances 1 and 4
    model.decoder.get_layer(index=-2).bias.assign([0.5])  # every decoded pixel
    images = np.stack([np.full((8, 8, 1), 255), np.full((8, 8, 1), 51)]).astype("uint8")
    entropy, error = np.array([-np.log(0.75), -np.log(0.25)]), np.array([0.5, 0.3])
    kl = ((1 + 1 - 1 - 0) + (4 + 4 - 1 - np.log(4))) / 2
    each = entropy + error + 0.1 * kl

    model.compile("sgd")
    logs = model.evaluate(images, np.array([0, 1]), return_dict=True, verbose=0)
    terms = {"classification": entropy.mean(), "reconstruction": 0.4, "kl": kl}
    assert logs == pytest.approx({"loss": each.mean(), **terms})
    weights = np.array([2, 0.5], "float32")
    logs = model.train_on_batch(images, np.eye(2), sample_weight=weights, return_dict=True)
    assert logs["loss"] == pytest.approx((each * weights).mean())


@pytest.mark.parametrize("shape", [(20, 12, 3), (64, 64, 1)])
def test_fit_save_and_load(shape, tmp_path):
    model = DBVAE(3) if shape == (64, 64, 1) else small(shape=shape)
    images, labels = pictures(12, shape), np.arange(12) % 3
    model.compile("adam", metrics=["accuracy"])
    history = model.fit(
        images,
        labels,
        sample_weight=np.ones(12),
        validation_data=(images, labels),
        epochs=8,
        verbose=0,
    ).history
    for name in ("loss", "accuracy", "classification", "reconstruction", "kl"):
        assert np.isfinite([history[name], history[f"val_{name}"]]).all()
    assert history["classification"][-1] < history["classification"][0]
    model.save(tmp_path / "m.keras")
    loaded = keras.models.load_model(tmp_path / "m.keras")
    assert np.array_equal(loaded(images)["probabilities"], model(images)["probabilities"])
    assert loaded.reconstruct(images).shape == images.shape


def test_new_weights_change_the_very_next_epochs_draws(monkeypatch):
    favourites = iter([3, 11, 7])
    monkeypatch.setattr(
        "fairface_tf.debiasing.methods.latent_paper.histogram_weights",
        lambda _: np.eye(20)[next(favourites)],
    )
    # The model's loss is the label of the face that it was really given.
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.0), "mae")
    resampler = LatentResampler(
        np.ones((20, 1), "float32"), np.arange(20.0), 4, rule="paper", encoder=model
    )
    history = model.fit(
        resampler.dataset(), epochs=3, callbacks=[resampler], shuffle=False, verbose=0
    ).history
    assert history["loss"] == [3, 11, 7]
    assert history["effective_sample_size"] == [1, 1, 1]
    assert history["share_11"] == [0, 1, 0]


@pytest.mark.parametrize("rule", ["within_class", "paper"])
def test_fewer_faces_than_a_batch_and_a_class_of_one(rule):
    images, labels, model = pictures(7), np.array([0, 0, 0, 1, 1, 1, 2]), small()
    latents = model.predict_on_batch(images)["mean"]
    expected = histogram_weights(latents) if rule == "paper" else latent_weights(labels, latents)
    model.compile("adam")
    resampler = LatentResampler(
        images, labels, batch_size=32, rule=rule, class_names=["a", "b", "c"]
    )
    history = model.fit(
        resampler.dataset(), callbacks=[resampler], shuffle=False, verbose=0
    ).history
    assert resampler.weights == pytest.approx(expected)
    assert np.isfinite(history["loss"][0])
    assert sum(history[f"share_{name}"][0] for name in "abc") == pytest.approx(1)
