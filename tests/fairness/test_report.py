import doctest
import json

import numpy as np
import pytest

from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport, Thresholds
from fairface_tf.fairness import report as report_module


def with_accuracies(**groups):
    """A report of groups given as (faces, faces right), with labels that alternate."""
    site = np.repeat(list(groups), [n for n, _ in groups.values()])
    right = np.concatenate([np.arange(n) < correct for n, correct in groups.values()])
    labels = np.arange(len(site)) % 2
    return FairnessReport(labels, np.where(right, labels, 1 - labels), groups={"site": site})


def sizes(report):
    return {tuple(each["group"].values()): each["n"] for each in report.to_dict()["groups"]}


def test_the_docstring_example():
    assert doctest.testmod(report_module) == (0, 2)


def test_an_undefined_rate_is_null_and_makes_no_gap():
    labels = [0] * 40 + [0, 1] * 40
    site = ["a"] * 40 + ["b"] * 40 + ["c"] * 40
    result = FairnessReport(labels, labels, scores=labels, groups={"site": site}).to_dict()
    first = result["groups"][0]
    assert [first[name] for name in ("fpr", "fnr", "afr", "auc")] == [0, None, None, None]
    assert result["overall"]["equalized_odds_gap"] == 0
    assert result["overall"]["mafr"] == 0


def test_missing_values_are_one_group_and_na_is_another():
    report = FairnessReport([0] * 5, [0] * 5, groups={"g": ["", None, np.nan, "NA", "None"]})
    assert sizes(report) == {("NA",): 1, ("None",): 1, ("(missing)",): 3}


def test_small_groups_are_shown_but_not_ranked():
    result = with_accuracies(a=(100, 90), b=(60, 48), tiny=(19, 0)).to_dict()
    assert [each["small"] for each in result["groups"]] == [False, False, True]
    assert result["worst_group"]["group"] == result["worst_cell"]["group"] == {"site": "b"}
    assert result["overall"]["accuracy_gap"] == pytest.approx(0.1)
    assert result["overall"]["mafr"] == pytest.approx((0.1 + 0.2 + 1) / 3)


def test_the_finding_names_the_pair_that_rules_out_chance():
    report = with_accuracies(a=(2000, 1800), b=(2000, 1600), noisy=(20, 15))
    assert report.to_dict()["worst_group"]["group"] == {"site": "noisy"}
    assert "80.0% for site = b against 90.0% for site = a" in report.finding()
    assert "no gap in errors" in with_accuracies(a=(100, 90), b=(100, 85)).finding()


def test_without_groups_the_worst_cell_is_the_worst_class():
    result = FairnessReport(list("abc") * 20, list("abb") * 20).to_dict()
    assert (result["groups"], result["worst_group"]) == ([], None)
    assert (result["worst_cell"]["label"], result["worst_cell"]["recall"]) == ("c", 0)


@pytest.mark.parametrize(
    ("labels", "options", "positive"),
    [
        (["smiling", "not_smiling"], {}, "smiling"),
        (["hat", "no_hat"], {}, "hat"),
        (["Yes", "No"], {}, "Yes"),
        ([1, -1], {}, "1"),
        ([0, 0], {}, "1"),
        ([True, False], {"positive": False}, "0"),
        (["a", "b"], {"classes": ["b", "a"]}, "a"),
    ],
)
def test_the_positive_class(labels, options, positive):
    assert FairnessReport(labels, labels, **options).positive == positive


def test_booleans_floats_and_integers_are_the_same_classes():
    assert FairnessReport([1.0, 0.0], np.array([True, False])).table()["accuracy"][0] == 1


def test_copies_of_a_face_do_not_narrow_the_interval():
    labels, predictions = np.ones(200), np.arange(200) < 160

    def interval(copies, identities):
        report = FairnessReport(labels.repeat(copies), predictions.repeat(copies), **identities)
        return report.to_dict()["overall"]["intervals"]["accuracy"]

    once = interval(1, {})
    assert interval(10, {"identities": np.arange(200).repeat(10)}) == pytest.approx(once)
    assert interval(10, {"identities": [""] * 2000}) == interval(10, {}) != once


@pytest.mark.parametrize("seed", range(20))
def test_no_estimated_cell_is_small(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(10, 200))
    groups = {name: rng.choice(4, n, p=rng.dirichlet(np.ones(4))) for name in ("guess", "a", "b")}
    labels = rng.integers(3, size=n)
    result = FairnessReport(labels, labels, groups=groups, estimated=["guess"]).to_dict()
    assert sum(entry["n"] for entry in result["groups"]) == n * 7
    for entry in result["groups"]:
        assert entry["estimated"] == ("guess" in entry["group"])
        if entry["estimated"]:
            assert entry["n"] >= 10
            assert all(c["n"] is None or c["n"] >= 10 for c in entry["per_class"].values())


def test_a_small_pool_takes_in_the_next_smallest_cell():
    guess = ["big"] * 50 + ["middle"] * 12 + ["rare"]
    report = FairnessReport([1] * 63, [1] * 63, groups={"g": guess}, estimated=["g"])
    assert sizes(report) == {("big",): 50, ("(pooled)",): 13}
    assert "rare" not in json.dumps(report.to_dict())
    assert sizes(FairnessReport([1], [1], groups={"g": ["rare"]}, estimated=["g"])) == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [], "predictions": []}, "no faces"),
        ({"predictions": None}, "predictions, scores or both"),
        ({"predictions": ["a"]}, "2 labels but 1 values in predictions"),
        ({"predictions": ["x", "y"]}, "share no value.*'a', 'b'.*'x', 'y'"),
        ({"labels": ["a", None]}, "missing value, first at position 1"),
        ({"classes": ["a", "c"]}, "'b' is not a class"),
        ({"positive": "c"}, "positive class 'c' is unknown"),
        ({"scores": [0.1, 0.9]}, "Name the positive class"),
        ({"scores": [0.1, np.nan], "positive": "b"}, "position 1"),
        ({"scores": [-3, 4], "positive": "b", "predictions": None}, "no natural threshold"),
        ({"scores": np.ones((2, 3))}, "a score per face and class"),
        ({"groups": ["x", "y"]}, "mapping"),
        ({"groups": {"race": [1, 2]}, "estimated": ["rase"]}, "Did you mean 'race'"),
        ({"groups": {str(i): [1, 2] for i in range(9)}}, "limit is 8"),
        ({"afr_weights": (0, 0)}, "AFR weights"),
        ({"labels": range(101), "predictions": range(101)}, "limit is 100"),
        ({"labels": [1] * 251, "predictions": [1] * 251, "groups": {"g": range(251)}}, "is 250"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        FairnessReport(**{"labels": ["a", "b"], "predictions": ["a", "b"]} | arguments)


def test_too_many_intersections_are_refused():
    rows = np.arange(2500)
    with pytest.raises(InputError, match="more than 2,000 groups"):
        FairnessReport(rows % 2, rows % 2, groups={"a": rows % 50, "b": rows // 50})


def test_the_gate():
    report = with_accuracies(a=(100, 90), b=(100, 85))
    assert Thresholds(min_worst_group=0.85, max_accuracy_gap=0.05).misses(report) == []
    assert Thresholds(min_worst_group=0.86, max_accuracy_gap=0.04).misses(report) == [
        "Accuracy for site = b is 0.8500, below the limit of 0.86.",
        "The accuracy gap is 0.0500, above the limit of 0.04.",
    ]
    (miss,) = Thresholds(max_accuracy_gap=1).misses(with_accuracies(a=(100, 90)))
    assert "undefined" in miss
    with pytest.raises(InputError, match="fraction"):
        Thresholds(min_accuracy=90)
