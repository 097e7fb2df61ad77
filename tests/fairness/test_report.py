import doctest
import json

import numpy as np
import pandas as pd
import pytest

from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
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


@pytest.mark.parametrize("classes", [2, 3])
def test_copies_leave_every_interval_as_it_was(classes):
    rng = np.random.default_rng(0)
    labels, site = rng.integers(classes, size=330), np.repeat(list("abc"), [200, 120, 10])
    scores = np.eye(classes)[labels] + rng.normal(0, 0.5, (330, classes))

    def intervals(copies, identities):
        rows = np.arange(330).repeat(copies)
        about = {"groups": {"site": site[rows]}, "identities": identities}
        result = FairnessReport(labels[rows], scores=scores[rows], **about).to_dict()
        entries = [result["overall"], *result["groups"]]
        return np.array([each for e in entries for each in e["intervals"].values() if each])

    once = intervals(1, None)
    assert intervals(4, np.arange(330).repeat(4)) == pytest.approx(once, abs=1e-3)
    assert np.array_equal(intervals(4, [""] * 1320), intervals(4, None))
    assert np.ptp(intervals(4, None)[0]) < 0.6 * np.ptp(once[0])


@pytest.mark.parametrize("seed", range(20))
def test_no_estimated_cell_is_small(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(10, 200))
    groups = {name: rng.choice(4, n, p=rng.dirichlet(np.ones(4))) for name in ("guess", "a", "b")}
    labels = rng.integers(3, size=n)
    result = FairnessReport(labels, labels, groups=groups, estimated=["guess"]).to_dict()
    assert sum(entry["n"] for entry in result["groups"]) == n * len(result["groupings"])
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
        ({"labels": [None, "NA"]}, "no faces with a label"),
        ({"labels": [0, 1], "predictions": [0.2, 0.9]}, "scores="),
        ({"labels": [0, 1] * 10, "predictions": range(0, 100, 5)}, "scores="),
        ({"classes": ["a", "c"]}, "'b' is not a class"),
        ({"positive": "c"}, "positive class 'c' is unknown"),
        ({"scores": [0.1, 0.9]}, "Name the positive class"),
        ({"scores": [0.1, np.inf], "positive": "b"}, "position 1"),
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


def test_the_forms_of_one_label_are_one_class():
    names = np.array(["not_smiling", "smiling"])
    labels, said = np.arange(50) % 2, np.arange(50) % 2 ^ (np.arange(50) < 2)
    for report in [
        FairnessReport(labels, names[said]),
        FairnessReport(names[labels], said == 1),
        FairnessReport(labels, said, classes=names),
        FairnessReport(labels, scores=np.eye(2)[said], classes=names),
        FairnessReport(
            names[labels], scores=pd.DataFrame(np.eye(2)[1 - said], columns=names[::-1])
        ),
    ]:
        assert (report.table()["accuracy"][0], report.positive) == (0.96, "smiling")


def test_a_class_that_is_named_is_never_missing():
    report = FairnessReport(["yes", "no", "unknown"], [0, 1, 2], classes=["yes", "no", "unknown"])
    assert np.array_equal(report.confusion(), np.eye(3))


def test_faces_without_a_label_are_left_out_and_counted():
    about = {"groups": {"g": list("aabbb")}, "identities": list("ppqqr"), "scores": [1, 0, 1, 1, 0]}
    result = FairnessReport([1, 0, np.nan, "NA", 0], **about).to_dict()
    assert (result["rows_left_out"], result["people"], result["overall"]["accuracy"]) == (2, 2, 1)
    assert [entry["n"] for entry in result["groups"]] == [2, 1]


@pytest.mark.parametrize("moved", ["predictions", "scores", "groups", "identities"])
def test_pandas_indexes_that_differ_are_refused(moved):
    table = pd.DataFrame({"y": np.arange(8) % 2, "site": list("aaaabbbb")}, index=range(8, 0, -1))
    given = {"predictions": table["y"], "scores": table["y"], "groups": table[["site"]]}
    given["identities"] = table["site"]
    assert FairnessReport(table["y"], **given).table()["accuracy"][0] == 1
    for other in (given[moved].sort_index(), given[moved].reset_index(drop=True)):
        with pytest.raises(InputError, match=r"indexes of labels and .* differ"):
            FairnessReport(table["y"], **given | {moved: other})
