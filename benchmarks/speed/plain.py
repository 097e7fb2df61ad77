"""The references: what a careful user would write with the same libraries, at their defaults.

Each runs in a process of its own. `seconds` leaves start-up out.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np


def _facenet() -> Any:
    from fairface_tf.models.backbones.facenet import FaceNet

    # As published, apart from batch norm, which the reference too has folded.
    return FaceNet("facenet").build((160, 160, 3), frozen=False)


def mtcnn_loop(folder: str, with_facenet: bool) -> dict[str, float]:
    """Finds, aligns and crops one photo at a time, and perhaps runs FaceNet on the crop."""
    import cv2
    from mtcnn import MTCNN

    from fairface_tf.faces.alignment import CropSettings

    detector, network = MTCNN(), _facenet() if with_facenet else None

    def one(file: Path) -> bool:
        photo: Any = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
        if not (faces := detector.detect_faces(photo)):
            return False
        points = max(faces, key=lambda face: face["box"][2])["keypoints"]
        order = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
        found = np.array([points[name] for name in order], np.float32)
        places = CropSettings().landmarks * 160
        matrix = cv2.estimateAffinePartial2D(found, places, method=cv2.LMEDS)[0]
        crop = cv2.warpAffine(photo, matrix, (160, 160))
        if network:
            network.predict_on_batch(crop[None])
        return True

    files = sorted(Path(folder).rglob("*.jpg"))
    one(files[0])
    start = time.perf_counter()
    return {"found": sum(map(one, files)), "seconds": time.perf_counter() - start}


def batched_features(count: int) -> dict[str, float]:
    from benchmarks.speed.inputs import probe_accuracy, smiles

    network, (crops, labels) = _facenet(), smiles(count)
    network.predict(crops[:64], verbose=0)
    start = time.perf_counter()
    found = network.predict(crops, verbose=0)
    return {"seconds": time.perf_counter() - start, "accuracy": probe_accuracy(found, labels)}


def directory_pipeline(folder: str) -> dict[str, float]:
    import keras
    import tensorflow as tf
    from keras import layers

    changes = keras.layers.Pipeline(
        [
            layers.RandomFlip("horizontal"),
            layers.RandomRotation(12 / 360, "nearest"),
            layers.RandomZoom(0.12, fill_mode="nearest"),
            layers.RandomTranslation(0.07, 0.07, "nearest"),
            layers.RandomContrast(0.2),
            layers.RandomBrightness(20 / 255),
        ]
    )
    photos = keras.utils.image_dataset_from_directory(folder, image_size=(160, 160), verbose=False)
    batches = photos.map(lambda x, y: (changes(x), y), tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    next(iter(batches))
    start = time.perf_counter()
    return {"rate": sum(len(y) for _, y in batches) / (time.perf_counter() - start)}


def dbvae_loop(epochs: int) -> dict[str, float]:
    """The paper's training on one split of FER+: a compiled step, and batches drawn on the host."""
    import keras

    from benchmarks.speed.inputs import balanced_accuracy, paper_split
    from fairface_tf import DBVAE
    from fairface_tf.debiasing.methods.latent_paper import histogram_weights

    _, faces, split = paper_split()
    images, labels = np.array(faces.store.crops[split.train]), faces.labels[split.train]
    keras.utils.set_random_seed(0)
    model, rng = DBVAE(len(faces.classes)), np.random.default_rng(0)
    model.compile(keras.optimizers.Adam(5e-4))
    start = time.perf_counter()
    for _ in range(epochs):
        weights = histogram_weights(model.predict(images, batch_size=256, verbose=0)["mean"])
        for rows in rng.choice(len(images), (len(images) // 32, 32), p=weights):
            model.train_on_batch(images[rows], labels[rows])
    seconds = time.perf_counter() - start
    scores = model.predict(faces.store.crops[split.test], verbose=0)["probabilities"]
    balanced = balanced_accuracy(faces.labels[split.test], scores)
    return {"seconds": seconds, "rate": epochs * len(images) / seconds, "balanced": balanced}
