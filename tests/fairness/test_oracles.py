"""Seeded random cases, checked against scikit-learn, Fairlearn and statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve
from statsmodels.stats.contingency_tables import mcnemar as oracle_mcnemar
from statsmodels.stats.proportion import proportion_confint

from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.paired import mcnemar

seeds = pytest.mark.parametrize("seed", range(5))


def random_case(seed, classes):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(900, 1500))
    labels = rng.choice(classes, n, p=rng.dirichlet(np.full(classes, 20)))
    logits = rng.normal(size=(n, classes)) + rng.uniform(0.5, 2) * np.eye(classes)[labels]
    scores = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    groups = pd.DataFrame({"a": rng.choice(list("xyz"), n), "b": rng.choice(list("uv"), n)})
    return labels, scores.argmax(axis=1), scores.round(2), groups  # Rounded, to make ties.


def each_group(result, groups):
    yield result["overall"], np.ones(len(groups), dtype=bool)
    assert len(result["groups"]) == 3 + 2 + 6
    for entry in result["groups"]:
        yield entry, np.all([groups[c] == value for c, value in entry["group"].items()], axis=0)


@seeds
def test_binary_rates_and_intervals(seed):
    labels, predictions, scores, groups = random_case(seed, 2)
    report = FairnessReport(labels, predictions, scores=scores, groups=groups, afr_weights=(3, 1))
    for entry, rows in each_group(report.to_dict(), groups):
        y, p, s = labels[rows], predictions[rows], scores[rows, 1]
        fpr, fnr = fairlearn.false_positive_rate(y, p), fairlearn.false_negative_rate(y, p)
        happened, claimed = calibration_curve(y, s, n_bins=10)
        sizes = np.unique(np.searchsorted(np.linspace(0, 1, 11)[1:-1], s), return_counts=True)[1]
        expected = {
            "n": rows.sum(),
            "accuracy": sklearn.accuracy_score(y, p),
            "balanced_accuracy": sklearn.balanced_accuracy_score(y, p),
            "fpr": fpr,
            "fnr": fnr,
            "afr": (3 * fnr + fpr) / 4,
            "selection_rate": fairlearn.selection_rate(y, p),
            "auc": sklearn.roc_auc_score(y, s),
            "calibration_error": np.average(abs(happened - claimed), weights=sizes),
        }
        assert {name: entry[name] for name in expected} == pytest.approx(expected)
        for name, (count, total) in entry["counts"].items():
            assert count / total == pytest.approx(entry[name])
            exact = proportion_confint(count, total, method="beta")
            assert entry["intervals"][name] == pytest.approx(exact)


@seeds
def test_multi_class_rates(seed):
    labels, predictions, scores, groups = random_case(seed, 4)
    report = FairnessReport(labels, predictions, scores=scores, groups=groups)
    assert np.array_equal(report.confusion(), sklearn.confusion_matrix(labels, predictions))
    for entry, rows in each_group(report.to_dict(), groups):
        y, p = labels[rows], predictions[rows]
        (tn, fp), (fn, tp) = sklearn.multilabel_confusion_matrix(y, p).transpose(1, 2, 0)
        fpr, fnr = np.mean(fp / (fp + tn)), np.mean(fn / (fn + tp))
        expected = {
            "balanced_accuracy": sklearn.balanced_accuracy_score(y, p),
            "fpr": fpr,
            "fnr": fnr,
            "afr": (fpr + fnr) / 2,
            "auc": sklearn.roc_auc_score(np.eye(4)[y], scores[rows]),
        }
        assert {name: entry[name] for name in expected} == pytest.approx(expected)
        recalls = [cell["recall"] for cell in entry["per_class"].values()]
        assert recalls == pytest.approx(tp / (tp + fn))


@seeds
@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_gaps(seed, columns):
    labels, predictions, _, groups = random_case(seed, 2)
    overall = FairnessReport(labels, predictions, groups=groups[columns]).to_dict()["overall"]
    oracles = {
        "accuracy_gap": fairlearn.accuracy_score_difference,
        "demographic_parity_gap": fairlearn.demographic_parity_difference,
        "equal_opportunity_gap": fairlearn.equal_opportunity_difference,
        "equalized_odds_gap": fairlearn.equalized_odds_difference,
    }
    for name, oracle in oracles.items():
        expected = oracle(labels, predictions, sensitive_features=groups[columns])
        assert overall[name] == pytest.approx(expected)


@seeds
def test_roc_curve(seed):
    labels, _, scores, _ = random_case(seed, 2)
    curve = FairnessReport(labels, scores=scores[:, 1]).roc()["all"]
    fpr, tpr, _ = sklearn.roc_curve(labels, scores[:, 1], drop_intermediate=False)
    between_corners = np.abs(curve.index.to_numpy()[:, None] - fpr).min(axis=1) > 1e-9
    curve = curve[between_corners]
    assert curve.to_numpy() == pytest.approx(np.interp(curve.index, fpr, tpr))


def test_a_mean_of_one_rate_has_that_rates_interval():
    labels, predictions, _, _ = random_case(0, 2)
    overall = FairnessReport(labels, predictions, afr_weights=(1, 0)).to_dict()["overall"]
    assert overall["intervals"]["afr"] == pytest.approx(overall["intervals"]["fnr"])


@pytest.mark.parametrize("counts", [(0, 5), (3, 12), (40, 41), (150, 110), (1, 0)])
def test_mcnemar(counts):
    table = [[9, counts[0]], [counts[1], 9]]
    corrected = oracle_mcnemar(table, exact=False, correction=True)
    assert mcnemar(*counts) == pytest.approx(
        {
            "p_exact": oracle_mcnemar(table, exact=True).pvalue,
            "chi_squared": corrected.statistic,
            "p_corrected": corrected.pvalue,
        }
    )


def test_tiny_odd_cases_give_valid_json_and_ordered_intervals():
    rng = np.random.default_rng(0)
    for _ in range(200):
        n, classes = int(rng.integers(1, 60)), int(rng.integers(1, 5))
        labels = rng.integers(classes, size=n)
        result = FairnessReport(
            labels,
            np.where(rng.random(n) < rng.choice([0, 0.7, 1]), labels, (labels + 1) % classes),
            scores=rng.random((n, classes)).round(1),
            groups={"a": rng.integers(3, size=n), "b": rng.integers(2, size=n)},
            classes=range(classes),
            identities=rng.integers(rng.integers(1, 90), size=n),
            estimated=["b"],
            afr_weights=[(1, 1), (0, 1), (2, 0)][rng.integers(3)],
        ).to_dict()
        json.dumps(result, allow_nan=False)
        for entry in [result["overall"], *result["groups"]]:
            for name, interval in entry["intervals"].items():
                assert (interval is None) == (entry[name] is None)
                if interval:
                    assert 0 <= interval[0] <= entry[name] + 1e-12 <= interval[1] + 2e-12 < 1.001
                    assert interval[0] < interval[1]
