import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairface_tf import InputError, group_weights, latent_weights
from fairface_tf.data.samplers import effective_size
from fairface_tf.debiasing import correction
from fairface_tf.debiasing.auto import choose
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.methods import find_method
from fairface_tf.debiasing.probe import fit_probe, logits_of
from fairface_tf.models.projection import components
from fairface_tf.traits.clusters import clusters_of


def world(seed, count=1500, defiant=0.04, noise=0.0):
    """Features with a faint trace of the label and a strong one of the group."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=count)
    labels = group ^ (rng.random(count) < defiant)
    features = rng.normal(size=(count, 12))
    features[:, 0] += 2 * labels
    features[:, 1] += 6 * group
    return features.astype("float32"), labels ^ (rng.random(count) < noise), group


def evidence_of(features, labels, group, known):
    none, rows = np.zeros((len(labels), 0), int), np.arange(len(labels))
    projected, projection = components([features], rows)
    soft = np.eye(2)[group] * 0.8 + 0.1
    faces = Evidence(
        np.eye(2, dtype="float32")[labels],
        rows,
        features=projected,
        given=group[:, None] if known == "given" else none,
        estimated=group[:, None] if known == "estimated" else none,
        clusters=clusters_of(features[:, 1:4], rows),
        soft_estimates=soft if known == "estimated" else None,
    )
    return faces, projection


def worst_cell(coefficients, projection):
    features, labels, group = world(99, 4000, defiant=0.5)
    right = logits_of(coefficients, projection(features)).argmax(axis=1) == labels
    return pd.Series(right).groupby([labels, group]).mean().min()


def test_group_weights_match_a_case_worked_by_hand():
    # With one more face of the even prior, group a's prior is 3.5 / 5 and 1.5 / 5.
    found = group_weights(list("nnnyyyyn"), list("aaaabbbb"))
    expected = np.array([1 / 0.7] * 3 + [1 / 0.3] + [1 / 0.7] * 3 + [1 / 0.3])
    assert found == pytest.approx(expected / expected.mean())


def test_groups_that_say_nothing_leave_the_weights_even():
    features, labels, _ = world(0, 400)
    labels = np.arange(400) % 2
    groups = {"one": np.arange(400) // 2 % 2, "two": [None] * 200 + ["x"] * 200}
    assert group_weights(labels, groups, features) == pytest.approx(np.ones(400), abs=1e-3)


def test_useless_features_leave_each_group_balanced_and_not_reversed():
    _, labels, group = world(0, defiant=0.1)
    found = pd.Series(group_weights(labels, group, np.zeros((1500, 2))))
    totals = found.groupby([group, labels]).sum().unstack()
    assert (totals[0] / totals[1]).tolist() == pytest.approx([1, 1], abs=0.03)


def test_the_probe_agrees_with_scikit_learn():
    features, labels, _ = world(0, 500, defiant=0.3)
    x, given = components([features], np.arange(500))[0], np.linspace(0.5, 1.5, 500)
    ours = logits_of(fit_probe(x, np.eye(2)[labels], given), x) @ [-1, 1]
    theirs = LogisticRegression(C=4).fit(x, labels, given).decision_function(x)
    assert ours == pytest.approx(theirs, abs=0.1)


@pytest.mark.parametrize(
    ("method", "known"),
    [
        ("groups", "given"),
        ("group_dro", "given"),
        ("last_layer", "given"),
        ("last_layer", "estimated"),
        ("estimated_groups", "estimated"),
        ("latent", "nothing"),
    ],
)
def test_each_method_lifts_the_worst_cell(method, known):
    faces, projection = evidence_of(*world(1), known)
    plain = worst_cell(fit_probe(faces.features, faces.targets), projection)
    if method == "last_layer":
        fitted = find_method(method).last_layer(faces)
    else:
        fitted = fit_probe(faces.features, faces.targets, find_method(method).weights(faces).draws)
    assert plain < 0.35
    assert worst_cell(fitted, projection) > 0.65


@pytest.mark.parametrize("known", ["given", "estimated", "nothing"])
def test_auto_acts_on_a_skew_and_only_on_a_skew(known):
    skewed = choose(evidence_of(*world(2), known)[0])
    assert skewed.method not in ("none", "balanced_batches")
    assert known != "nothing" or skewed.method == "latent"
    assert skewed.reason.startswith(f"Chose {skewed.method}.")
    plain, *others = skewed.candidates
    assert plain.accuracy >= max(each.accuracy for each in others) - 0.005
    for seed in range(3):
        assert choose(evidence_of(*world(seed, defiant=0.5), known)[0]).method == "none"


def test_auto_keeps_none_when_the_group_is_the_label_or_there_is_one_person():
    features, labels, _ = world(3)
    assert choose(evidence_of(features, labels, labels, "given")[0]).method == "none"
    faces, _ = evidence_of(features[:20], labels[:20], labels[:20], "given")
    faces.units[:] = 0
    assert "too few" in choose(faces).reason


def test_latent_weights_ignore_the_scale_of_the_latents():
    features, labels, _ = world(4)
    expected = latent_weights(labels, features)
    for scale in (2.0**-14, 2.0**12):
        assert latent_weights(labels, features * scale) == pytest.approx(expected)


def test_wrong_labels_cannot_take_over():
    features, labels, group = world(5, defiant=0, noise=0.02)
    found = latent_weights(labels, features[:, 1:3])
    assert effective_size(found) / len(found) >= correction.LEAST_SHARE
    # A face that is truly of a rare cell outweighs one that only carries its label.
    features, truth, group = world(6)
    labels = world(6, noise=0.02)[1]
    found, rare = group_weights(labels, group, features), labels != group
    assert found[rare & (labels == truth)].mean() > 1.5 * found[rare & (labels != truth)].mean()


def test_capping_stops_at_the_floor():
    capped = correction.capped(np.array([1.0, 1, 1, 100]), 0.75)
    assert capped == pytest.approx(np.array([1, 1, 1, 3]) / 1.5, rel=1e-3)  # 6^2 / 12 = 3 of 4


def test_a_constant_latent_and_a_class_of_one():
    labels = np.array([0] * 99 + [1])
    found = latent_weights(labels, np.ones((100, 3)), raise_rare_classes=False)
    assert np.ptp(found[:99]) == 0
    assert 1 <= found[99] < 2
    assert np.isfinite(group_weights(labels, labels, np.ones((100, 3)))).all()
    assert latent_weights([0], [[1.0]]) == pytest.approx([1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: group_weights([0, 1], ["a"]), "2 labels but 1 rows of groups"),
        (lambda: group_weights([0, None], ["a", "b"]), "needs a label"),
        (lambda: latent_weights([0, 1], [[0], [np.nan]]), "not finite"),
    ],
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
