"""A second opinion on a model's errors, some of which are wrong labels."""

import numpy as np

from fairface_tf.data.label import Label
from fairface_tf.models.projection import components
from fairface_tf.tabular.roles import is_race_or_gender
from fairface_tf.traits.looking import Looks

_FOLDS, _LEAST_PER_CLASS = 4, 20


def doubt_labels(
    looks: Looks, label: Label, said: np.ndarray, people: np.ndarray
) -> np.ndarray | None:
    """For each face, how sure a probe on the describer's embedding is of the model's answer.

    `said` is the model's class for each face. None if nothing can be said: without a describer,
    with too few faces, or where the answer would be an estimate of race or gender.
    """
    if looks.embedding is None or is_race_or_gender(label.name, label.classes):
        return None
    rows, sizes = np.flatnonzero(looks.seen), label.one_hot()[looks.seen].sum(axis=0)
    usable = np.isin(label.codes[rows], np.flatnonzero(sizes >= _LEAST_PER_CLASS))
    rows, embedding = rows[usable], looks.embedding[usable]
    codes, folds = label.codes[rows], np.unique(people[rows], return_inverse=True)[1] % _FOLDS
    learnable = [len(np.unique(codes[folds != fold])) > 1 for fold in range(_FOLDS)]
    private = [each for each in looks.traits if each.private and each.source == "described"]
    if not all(learnable) or looks.telling(label, private):
        return None
    from sklearn.linear_model import LogisticRegression

    features = components([embedding], np.arange(len(rows)), standardise=False)[0]
    support = np.zeros((len(rows), len(label.classes) + 1))  # The last column is for no answer.
    for fold in np.unique(folds):
        probe = LogisticRegression(C=10).fit(features[folds != fold], codes[folds != fold])
        support[np.ix_(folds == fold, probe.classes_)] = probe.predict_proba(
            features[folds == fold]
        )
    doubts = np.zeros(len(said))
    doubts[rows] = support[np.arange(len(rows)), said[rows]]
    return doubts
