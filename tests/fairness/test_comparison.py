import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fairface_tf.errors import InputError
from fairface_tf.fairness import Comparison, FairnessReport, Trial


def make_trials(accuracies, seeds=5, classes=2, resplit=False):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=10_000)
    groups = {"a": rng.choice(list("xyz"), 10_000), "b": rng.choice(list("uv"), 10_000)}
    trials = []
    for seed in range(seeds):
        rows = rng.permutation(10_000)[:1000] if resplit else np.arange(1000)
        own = {name: values[rows] for name, values in groups.items()}
        for variant, accuracy in accuracies.items():
            wrong = (labels[rows] + rng.integers(1, classes, 1000)) % classes
            predictions = np.where(rng.random(1000) < accuracy, labels[rows], wrong)
            trials.append(Trial(variant, seed, rows, labels[rows], predictions, 9000, own))
    return trials


@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced_accuracy", "mafr", "worst_group", "worst_cell"]
)
def test_verdicts(metric):
    trials = make_trials({"base": 0.75, "same": 0.75, "up": 0.97, "down": 0.5})
    comparison = Comparison(trials, baseline="base", metric=metric)
    assert list(comparison.verdicts()["verdict"]) == ["not distinguishable", "better", "worse"]
    assert "points) is better; down" in comparison.finding()


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_are_those_of_the_report(classes):
    (trial,) = make_trials({"base": 0.8}, seeds=1, classes=classes)
    comparison = Comparison([trial], baseline="base", afr_weights=(2, 1))
    result = FairnessReport(
        trial.labels, trial.predictions, groups=trial.groups, afr_weights=(2, 1)
    ).to_dict()
    expected = {name: result["overall"][name] for name in ("accuracy", "balanced_accuracy", "mafr")}
    expected["worst_group"] = result["worst_group"]["accuracy"]
    expected["worst_cell"] = result["worst_cell"]["recall"]
    assert comparison.summary().iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    for name in ("n", "accuracy", "afr"):
        cells = [entry[name] for entry in result["groups"][-6:]]
        assert list(comparison.by_group(["a", "b"])[name]) == pytest.approx(cells)
    recalls = [cell["recall"] for cell in result["overall"]["per_class"].values()]
    assert list(comparison.by_class()["recall"]) == pytest.approx(recalls)


@pytest.mark.parametrize(("resplit", "overlap"), [(False, 0), (True, 1 / 9)])
def test_the_interval_over_seeds_allows_for_overlapping_splits(resplit, overlap):
    comparison = Comparison(make_trials({"base": 0.8}, resplit=resplit), baseline="base")
    values, row = comparison.by_seed()["accuracy"], comparison.summary().iloc[0]
    expected = stats.t.interval(0.95, 4, values.mean(), np.sqrt((1 / 5 + overlap) * values.var()))
    assert comparison.same_test_faces != resplit
    assert (row["accuracy_low"], row["accuracy_high"]) == pytest.approx(expected)


def test_faces_are_paired_by_row_not_by_order():
    first, second = make_trials({"base": 0.8, "new": 0.85}, seeds=1)
    flipped = {name: getattr(second, name)[::-1] for name in ("rows", "labels", "predictions")}
    flipped["groups"] = {name: values[::-1] for name, values in second.groups.items()}
    one, two = (
        Comparison([first, t], baseline="base") for t in (second, replace(second, **flipped))
    )
    assert one.to_dict() == two.to_dict()


def test_mcnemar_is_per_seed_with_bonferroni_over_pairs():
    trials = make_trials({"base": 0.8, "b": 0.83, "c": 0.8}, seeds=2)
    comparison = Comparison(trials, baseline="base")
    table = comparison.mcnemar(["base", "b", "c"])
    assert (len(comparison.mcnemar()), len(table)) == (4, 6)
    base, b = (trial.predictions == trial.labels for trial in trials[:2])
    assert table["only_second_right"][0] == (b & ~base).sum()
    assert list(table["p_bonferroni"]) == list(np.minimum(1, 3 * table["p_exact"]))


def two_models(copies=1):
    """84% against 91% on 400 faces."""
    faces = np.arange(400).repeat(copies)
    wrong = {"old": faces < 64, "new": (faces >= 47) & (faces < 83)}
    rows, labels = np.arange(len(faces)), faces % 2
    trials = [
        Trial(k, 0, rows, labels, labels ^ w, 900, identities=faces) for k, w in wrong.items()
    ]
    return Comparison(trials, baseline="old")


def test_one_seed_gives_the_paired_verdict_on_those_two_models():
    result = json.loads(json.dumps(two_models().to_dict(), allow_nan=False))
    (verdict,) = result["verdicts"]
    assert verdict["verdict"] == "better"
    assert (verdict["low"], verdict["high"]) == pytest.approx((0.03, 0.11), abs=0.002)
    assert "these two models" in result["finding"]
    assert result["summary"][0]["accuracy_low"] == pytest.approx(0.80, abs=0.01)


def test_copies_make_a_comparison_no_surer():
    once, four = two_models(), two_models(copies=4)
    assert four.verdicts()["low"][0] == pytest.approx(once.verdicts()["low"][0])
    assert four.mcnemar()["p_exact"][0] == pytest.approx(once.mcnemar()["p_exact"][0])


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize(("right", "verdict"), [(0, "not distinguishable"), (1, "better")])
def test_a_worst_cell_whose_answers_are_all_alike_has_an_interval(seeds, right, verdict):
    rows = np.arange(400)
    labels, groups = rows < 25, {"site": rows % 1}
    trials = [
        Trial(variant, seed, rows, labels, labels & bool(says), 900, groups)
        for variant, says in [("base", 0), ("new", right)]
        for seed in range(seeds)
    ]
    row = Comparison(trials, baseline="base", metric="worst_cell").verdicts().iloc[0]
    assert row["verdict"] == verdict
    assert row["low"] < row["difference"] - 0.1


def test_a_small_group_that_clearly_fails_is_the_worst_here_too():
    rows = np.arange(418)
    site = {"site": np.where(rows < 18, "island", "north")}
    trial = Trial("base", 0, rows, rows % 2, np.where(rows < 18, None, rows % 2), 900, site)
    summary = Comparison([trial], baseline="base").summary()
    assert summary[["worst_group", "worst_cell"]].to_numpy().tolist() == [[0, 0]]


@pytest.mark.parametrize("fixed", [0, 3])
def test_seeds_that_agree_on_a_few_faces_are_not_a_finding(fixed):
    rows, labels = np.arange(500), np.ones(500, dtype=int)
    trials = [
        Trial(variant, seed, rows, labels, rows >= wrong, 1000)
        for variant, wrong in [("base", 50), ("new", 50 - fixed)]
        for seed in range(10)
    ]
    assert Comparison(trials, baseline="base").verdicts()["verdict"][0] == "not distinguishable"


def test_estimated_cells_are_pooled_by_their_size_in_one_trial():
    guess = np.repeat(["big", "middle", "rare"], [980, 16, 4])
    trials = [replace(t, groups={"guess": guess}) for t in make_trials({"base": 0.8})]
    table = Comparison(trials, baseline="base", estimated=["guess"]).by_group(["guess"])
    assert table[["guess", "n", "estimated"]].to_numpy().tolist() == [
        ["big", 980, True],
        ["(pooled)", 20, True],
    ]


def test_bad_trials_are_named():
    trials = make_trials({"base": 0.8, "new": 0.8}, seeds=2)
    moved = replace(trials[3], rows=trials[3].rows + 1)
    for given, options, message in [
        (trials, {"baseline": "bass"}, "Did you mean 'base'"),
        (trials, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (trials[:3], {}, "'new' has no trial with seed 1"),
        (trials + trials[:1], {}, "same seed"),
        ([*trials[:3], moved], {}, "different faces"),
        ([replace(t, groups={}) for t in trials], {"metric": "mafr"}, "'mafr' is undefined"),
    ]:
        with pytest.raises(InputError, match=message):
            Comparison(given, **{"baseline": "base"} | options)
