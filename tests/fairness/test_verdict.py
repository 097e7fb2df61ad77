"""Who is called worst, and what the gate passes."""

import numpy as np
import pytest

from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport, Thresholds, worst_cell_recall

FINE = {"north": (96, 4, 96, 4), "south": (96, 4, 96, 4)}
# Every threshold that looks at groups, at a limit that FINE meets.
LIMITS = {
    "min_worst_group": 0.85,
    "min_worst_cell": 0.85,
    "max_mafr": 0.1,
    "max_accuracy_gap": 0.1,
    "max_equal_opportunity_gap": 0.1,
    "max_equalized_odds_gap": 0.1,
}


def report_of(sites, names=(0, 1), copies=1, **options):
    """Each site is its hits, misses, right rejections and false alarms."""
    counts = np.array(list(sites.values()))
    kinds = np.tile(np.arange(4), len(sites)).repeat(counts.ravel())
    faces = np.arange(len(kinds)).repeat(copies)
    labels, said = (np.array(names)[side][kinds[faces]] for side in ([1, 1, 0, 0], [1, 0, 0, 1]))
    site = np.repeat(list(sites), counts.sum(axis=1))[faces]
    return FairnessReport(labels, said, groups={"site": site}, identities=faces, **options)


def misses(report, **limits):
    return " ".join(Thresholds(**limits).misses(report))


def test_a_large_group_misses_on_its_measured_value():
    report = report_of({"a": (45, 5, 45, 5), "b": (43, 7, 42, 8)})
    assert not misses(report, min_worst_group=0.85, max_accuracy_gap=0.05)
    assert Thresholds(min_worst_group=0.86, max_accuracy_gap=0.04).misses(report) == [
        "Accuracy for site = b is 0.8500, below the limit of 0.86.",
        "The accuracy gap is 0.0500 (site = b against site = a), above the limit of 0.04.",
    ]
    with pytest.raises(InputError, match="fraction"):
        Thresholds(min_accuracy=90)


@pytest.mark.parametrize("name", LIMITS)
def test_a_small_group_misses_only_when_its_failure_is_clear(name):
    limit, tiny = {name: LIMITS[name]}, {"one": (0, 1, 0, 0), "two": (0, 1, 1, 0)}
    assert not misses(report_of(FINE | tiny), **limit)
    missed = misses(report_of(FINE | tiny | {"island": (0, 9, 0, 9)}), **limit)
    assert "MAFR" in missed if name == "max_mafr" else "island" in missed
    assert "site = one" not in missed


def test_a_clear_failure_is_the_worst_and_is_named_first():
    report = report_of(FINE | {"a": (0, 1, 0, 0), "island": (0, 9, 0, 9)})
    result = report.to_dict()
    assert result["worst_group"]["group"] == result["worst_cell"]["group"] == {"site": "island"}
    assert result["overall"]["accuracy_gap"] == pytest.approx(0.96)
    assert "it is 0.0% for site = island against" in report.finding()
    assert [(e["group"]["site"], e["more_faces"]) for e in result["too_small"]] == [("a", 19)]


def test_a_few_wrong_faces_do_not_hide_a_large_group():
    result = report_of(FINE | {"few": (0, 2, 0, 2), "poor": (55, 45, 55, 45)}).to_dict()
    assert result["worst_group"]["group"] == result["worst_cell"]["group"] == {"site": "poor"}


def test_every_group_that_misses_is_named_worst_first():
    report = report_of(FINE | {"fair": (80, 20, 80, 20), "poor": (5, 15, 5, 15), "z": (0, 9, 0, 9)})
    missed = misses(report, min_worst_group=0.85)
    assert missed.index("site = z") < missed.index("site = poor") < missed.index("site = fair")


def test_a_small_cell_of_a_large_group_misses():
    report = report_of(FINE | {"island": (0, 19, 181, 0)})
    assert "Recall of 1 for site = island" in misses(report, min_worst_cell=0.85)
    assert "recall of class 1 is 0.0% for site = island" in report.finding()


@pytest.mark.parametrize(("sites", "positives"), [(2, 19), (30, 1), (8, 1)])
def test_a_class_that_is_never_right_cannot_hide_in_small_cells(sites, positives):
    report = report_of({f"site {n}": (0, positives, 50, 0) for n in range(sites)})
    assert "Recall of 1" in misses(report, min_worst_cell=0.8)
    assert report.to_dict()["worst_cell"]["recall"] == 0
    assert "no better than always answering 0" in report.finding()


def test_a_model_that_finds_a_rare_class_beats_the_majority():
    assert "no better" not in report_of({"a": (9, 1, 988, 2)}).finding()
    assert "balanced accuracy is 90.0%" in report_of({"a": (45, 5, 855, 95)}).finding()


def test_groups_that_fail_together_cannot_hide_in_being_small():
    report = report_of(FINE | {f"site {n}": (1, 0, 0, 1) for n in range(40)})
    for limit in ({"min_worst_group": 0.85}, {"max_accuracy_gap": 0.1}):
        assert "the small groups of site together" in misses(report, **limit)
    assert "for the small groups of site together" in report.finding()


def test_a_group_that_lacks_a_class_still_counts_towards_mafr():
    assert "lack a class" in misses(report_of(FINE | {"island": (0, 50, 0, 0)}), max_mafr=0.1)


def test_size_is_counted_in_evidence_not_faces():
    report = report_of(FINE | {"few": (2, 1, 2, 0)}, copies=20)
    assert not misses(report, min_worst_group=0.85)
    small = report.to_dict()["too_small"][0]
    assert (small["n"], small["more_faces"]) == (100, 15)


def test_what_cannot_be_measured_is_a_miss():
    assert "undefined" in misses(report_of({"a": FINE["north"]}), max_accuracy_gap=1)
    assert "undefined" in misses(
        report_of({"a": FINE["north"], "b": (1, 0, 1, 0)}), max_accuracy_gap=1
    )
    assert "undefined" in misses(report_of({"a": (2, 0, 2, 0)}), min_worst_group=0.5)
    assert "undefined" in misses(FairnessReport([0, 1] * 30, [0, 1] * 30), min_worst_group=0.5)
    many = report_of({f"site {n}": (2, 0, 2, 0) for n in range(30)})
    assert not misses(many, **LIMITS)


@pytest.mark.parametrize("name", LIMITS)
def test_a_strict_gate_passes_only_on_intervals(name):
    limit = {name: LIMITS[name], "strict": True}
    assert not misses(report_of(FINE), **limit)
    assert "Not shown" in misses(report_of(FINE | {"tiny": (2, 0, 2, 0)}), **limit)


def test_a_strict_gate_says_how_many_more_faces_would_do():
    assert "about 18 more" in misses(
        report_of({"a": (2, 0, 2, 0)}), min_accuracy=0.845, strict=True
    )


@pytest.mark.parametrize("names", [("neutral", "happy"), ("angry", "calm")])
@pytest.mark.parametrize("stated", [False, True])
def test_nothing_passes_on_a_guessed_positive_class(names, stated):
    sites = {"north": (95, 5, 95, 5), "south": (55, 45, 95, 5)}
    options = {"names": names, "classes": sorted(names) if stated else None}
    guessed = report_of(sites, afr_weights=(1, 0), **options)
    assert guessed.to_dict()["positive_evident"] is False
    assert f"recall of class {names[1]} is 55.0% for site = south" in guessed.finding()
    named = report_of(sites, afr_weights=(1, 0), positive=names[0], **options)
    for limit in ({"max_equal_opportunity_gap": 0.05}, {"max_mafr": 0.1}):
        assert "--positive" in misses(guessed, **limit)
        assert not misses(named, **limit)


@pytest.mark.parametrize("classes", [2, 4])
def test_no_answer_is_never_better_than_a_wrong_one(classes):
    rng = np.random.default_rng(0)
    labels, silent = rng.integers(classes, size=400), rng.random(400) < 0.2
    scores = np.eye(classes)[labels] + rng.random((400, classes))
    wrong = np.where(silent[:, None], np.roll(scores, 1, axis=1), scores)
    without = np.where(silent[:, None], np.nan, scores)
    one, two = (
        FairnessReport(labels, scores=each, groups={"g": np.arange(400) % 2}).to_dict()["overall"]
        for each in (wrong, without)
    )
    assert two["unanswered"] == silent.sum()
    assert all(two[name] <= one[name] for name in ("accuracy", "balanced_accuracy", "auc"))
    assert all(two[name] >= one[name] for name in ("fpr", "fnr", "afr", "mafr"))


def test_not_answering_does_not_even_out_how_often_the_answer_is_yes():
    labels, site = np.repeat([1, 0, 1, 0], [80, 20, 20, 80]), np.repeat(["a", "b"], 100)
    report = FairnessReport(labels, [None] * 60 + list(labels[60:]), groups={"site": site})
    assert misses(report, max_demographic_parity_gap=0.1)
    assert report.confusion(unanswered=True).tolist() == [[100, 0, 0], [0, 40, 60]]


def test_the_worst_cell_on_plain_arrays_is_the_reports():
    rng = np.random.default_rng(0)
    labels, groups, right = (
        rng.integers(3, size=600),
        rng.integers(4, size=600),
        rng.random(600) < 0.8,
    )
    report = FairnessReport(labels, (labels + ~right) % 3, groups={"g": groups})
    assert worst_cell_recall(labels, right, groups) == report.to_dict()["worst_cell"]["recall"]
    assert worst_cell_recall(labels[:5], right[:5] | True, groups[:5]) is None
