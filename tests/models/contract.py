"""What every model must do, on whatever back end this process has."""

import json
import zipfile

import keras
import numpy as np

import fairface_tf as ff
from tests import making

FACES = 16
LABELS = np.arange(FACES) % 2
IMAGES = np.stack([making.face(n, smiling=LABELS[n]) for n in range(FACES)])
SMALL = {"backbone": "compact", "size": 16, "width": 2}
LOSS = "sparse_categorical_crossentropy"


def on_backbone(name, **keys):
    keras.utils.set_random_seed(0)
    return ff.AttributeClassifier.from_images(IMAGES, labels=LABELS, backbone=name, **keys), LABELS


def several_labels(file):
    labels = {"smile": LABELS, "hat": np.arange(FACES) % 3}
    classes = {"smile": 2, "hat": 3}
    return ff.AttributeClassifier.from_images(IMAGES, classes, labels=labels, backbone=file), labels


def diversity(file):
    return ff.diversity_model(IMAGES, 2, 2, backbone=file), {"race": LABELS, "gender": 1 - LABELS}


def twofold(file):
    return ff.smile_model(IMAGES, diversity(file)[0], backbone=file), LABELS


def twofold_on_two_backbones(file):
    return ff.smile_model(IMAGES, diversity(file)[0], **SMALL), LABELS


def dbvae(file):
    return ff.DBVAE(2, IMAGES.shape[1:], encoder=file, latent_dim=2), LABELS


# Each takes the path of a small pretrained model.
MODELS = [several_labels, diversity, twofold, twofold_on_two_backbones, dbvae]


def answers(model):
    return np.hstack(keras.tree.flatten(model.predict_on_batch(IMAGES[:4])))


def check(model, labels, file):
    """Fits, saves to the `.keras` file and reloads. Gives the reloaded model."""
    is_dbvae = isinstance(model, ff.DBVAE)
    loss = None if is_dbvae else keras.tree.map_structure(lambda _: LOSS, labels)
    model.compile(keras.optimizers.Adam(1e-4), loss)
    losses = model.fit(IMAGES, labels, FACES, epochs=6, verbose=0).history["loss"]
    assert losses[-1] < losses[0], losses
    model.save(file)
    reloaded = keras.saving.load_model(file)
    assert np.allclose(answers(reloaded), answers(model), atol=1e-4)
    assert int(reloaded.optimizer.iterations.numpy()) == 6
    with zipfile.ZipFile(file) as archive:
        assert is_dbvae or "fairface_tf" not in json.dumps(json.loads(archive.read("config.json")))
    return reloaded
