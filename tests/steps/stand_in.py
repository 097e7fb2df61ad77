"""Stands in for the describer. It sees long hair and smiles, and takes slate for a woman."""

import numpy as np

from fairface_tf.faces.images import resize
from fairface_tf.traits import describer

AXES = {
    "a woman": 0,
    "a person with long hair": 1,
    "a smiling person": 2,
    "a person with a mane": 1,
}
AXES |= {"a person with une femme": 0}


def describe_synthetic_faces(monkeypatch):
    def faces(store, rows):
        crops = np.array([resize(crop, 48, False) for crop in store.crops[rows]], float)
        slate, long = crops[:, 25, 24, 2] > crops[:, 25, 24, 0], crops[:, 33, 6].mean(axis=1) < 110
        lips = crops[:, 30:42, 16:33, 1]
        smiling = lips[:, :, 8].argmin(axis=1) > lips[:, :, [3, 13]].argmin(axis=1).mean(axis=1)
        signs = np.stack([slate, long, smiling], axis=1) * 2 - 1
        return np.hstack([signs + crops[:, 0, 0] / 2000, np.ones((len(rows), 1))]).astype("float32")

    def phrases(texts):
        usual = ("a person", "a man", "a serious person", "a person with short hair")
        rows = [[AXES.get(t) == n for n in range(3)] + [-(t not in (*AXES, *usual))] for t in texts]
        return np.array(rows, "float32")

    monkeypatch.setattr(describer, "embed_faces", faces)
    monkeypatch.setattr(describer, "embed_phrases", phrases)
    monkeypatch.setattr(describer, "tokenise", lambda texts: None)
