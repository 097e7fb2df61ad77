"""Files and recipes for tests. Every face here is synthetic."""

import numpy as np
import pandas as pd
import yaml
from PIL import Image

from fairface_tf.data.synthetic import draw
from fairface_tf.recipes import make_recipe
from fairface_tf.storage.ledger import HIDDEN
from fairface_tf.workflows.sources import make_splits, open_diversity_faces, open_faces


def face(seed, smiling=True, kind="amber", hair="short"):
    return draw(np.random.default_rng(seed), kind, hair, 1.2 if smiling else -1.0, 0.3, 0.0)


def save_face(path, seed, **looks):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(face(seed, **looks)).save(path, "PNG")
    return path


def face_table(folder, count=160):
    rows = []
    for n in range(count):
        person = n // 4
        looks = {"kind": "slate" if person % 4 == 0 else "amber"}
        looks["hair"] = "long" if person // 4 % 2 else "short"
        save_face(folder / f"img/{n}.png", n, smiling=n % 2, **looks)
        rows.append({"file": f"img/{n}.png", "label": n % 2, "identity": f"p{person}", **looks})
    pd.DataFrame(rows).to_csv(folder / "faces.csv", index=False)
    return folder / "faces.csv"


def backbone(path):
    import keras

    keras.utils.set_random_seed(1)
    pixels = keras.Input((24, 24, 3))
    x = keras.layers.Rescaling(1 / 128, -1)(pixels)
    x = keras.layers.Conv2D(8, 3, activation="relu", name="bottom")(x)
    x = keras.layers.BatchNormalization(name="norm")(x)
    x = keras.layers.Conv2D(16, 3, 2, activation="relu", name="top")(x)
    keras.Model(pixels, keras.layers.GlobalAveragePooling2D()(x)).save(path)
    return path


def settings(table, backbone_file=None, twofold=False):
    """A recipe that trains in seconds: frozen features if given a backbone, else from scratch."""
    recipe = {
        "data": {"source": str(table), "aligned": True, "size": 24},
        "split": {"test": 0.3, "validation": 0.15},
        "backbone": {"name": "compact", "size": 16, "width": 2},
        "train": {"epochs": 3, "batch_size": 16},
    }
    if backbone_file:
        recipe["backbone"] = {"name": str(backbone_file)}
        recipe["train"] |= {
            "optimizer": "adam",
            "learning_rate": 0.03,
            "weight_decay": 0,
            "epochs": 8,
        }
    if twofold:
        recipe["diversity"] = {
            "source": str(table),
            "race": "kind",
            "gender": "hair",
            "aligned": True,
            "shared_width": 16,
            "head_width": 8,
            "train": {"batch_size": 16, "learning_rate": 0.02, "weight_decay": 0},
        }
    return recipe


def recipe_file(path, recipe):
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return path


def faces_of(source, **changes):
    data = {"source": str(source), "aligned": True, "size": 24, **changes}
    return open_faces(make_recipe({"data": data}), to_train=False)


def trained(recipe, faces, split, diversity=None):
    from fairface_tf.training.attribute import train_classifier
    from fairface_tf.workflows.arguments import attribute_training, job_for

    return train_classifier(
        attribute_training(recipe, faces), faces, split, diversity, job_for(recipe)
    )


def trained_diversity(recipe):
    from fairface_tf.training.diversity import train_diversity
    from fairface_tf.workflows.arguments import diversity_training, job_for

    people = open_diversity_faces(recipe)
    (split,) = make_splits(recipe, people)
    return train_diversity(diversity_training(recipe), people, split, job_for(recipe))


def contents(folder):
    """Every file that a user sees below the folder."""
    files = [path for path in folder.rglob("*") if path.is_file() and HIDDEN not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
