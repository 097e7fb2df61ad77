"""No output ties an estimate to a person."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fairface_tf.errors import InputError
from fairface_tf.fairness import Comparison, FairnessReport, Thresholds, Trial
from fairface_tf.workflows import audit

PERSON = np.arange(400) // 10
LABELS = np.arange(400) % 2
# Person 0 alone is in Subgroup 7.
GUESS = np.where(PERSON == 0, "Subgroup 7", np.char.mod("Subgroup %d", PERSON % 2))
NAMES = np.array([f"{first}{last}" for first in "BDFGHKLM" for last in ["a", "e", "i", "o", "u"]])


def report_of(given, guess=GUESS, predictions=LABELS, labels=LABELS, **options):
    groups = given | {"guess": guess}
    return FairnessReport(labels, predictions, groups=groups, estimated=["guess"], **options)


def groupings(report):
    return [tuple(each["columns"]) for each in report.to_dict()["groupings"]]


def test_pooling_counts_people():
    assert "Subgroup 7" not in json.dumps(report_of({}, identities=PERSON).to_dict())
    assert groupings(report_of({}, identities=PERSON // 5)) == []


@pytest.mark.parametrize(
    "given", [{"subject": PERSON}, {"code": np.char.mod("p%d", PERSON)}, {"x": NAMES[PERSON]}]
)
def test_a_column_of_people_is_counted_and_never_crossed(given):
    report = report_of(given | {"site": np.arange(400) % 4})
    (name,) = given
    assert groupings(report) == [(name,), ("site",), ("guess",), (name, "site"), ("site", "guess")]
    assert "Subgroup 7" not in json.dumps(report.to_dict())


def test_a_column_that_singles_out_one_person_is_never_crossed():
    report = report_of({"role": np.where(PERSON == 3, "director", "staff")})
    assert groupings(report) == [("role",), ("guess",)]
    assert report.to_dict()["not_crossed"] == ["role"]


def test_classes_that_are_people_are_counted_as_people():
    result = report_of({}, labels=NAMES[PERSON], predictions=NAMES[PERSON]).to_dict()
    assert "Subgroup 7" not in json.dumps(result)
    assert all(c["n"] is None for entry in result["groups"] for c in entry["per_class"].values())


def test_a_given_gender_is_crossed_though_it_follows_the_estimate():
    assert ("gender", "guess") in groupings(report_of({"gender": np.where(PERSON % 2, "f", "m")}))


@pytest.mark.parametrize("classes", [2, 3])
def test_an_estimated_cell_of_few_people_misses_the_gate_without_being_named(classes):
    guess, labels = np.repeat(["Subgroup 1", "Subgroup 2"], 200), np.arange(400) % classes
    labels[200:] = np.arange(200) < 8
    predictions = np.where(np.arange(400) < 200, labels, 0)
    report = report_of({}, guess, predictions, labels)
    result = report.to_dict()
    missed = Thresholds(min_worst_cell=0.8, max_equal_opportunity_gap=0.1).misses(report)
    assert len(missed) == 2
    assert "Subgroup 2" not in json.dumps([missed, result["too_small"]])
    assert "for a small group of guess" in result["finding"]
    assert result["worst_cell"]["n"] >= 10


def test_a_comparison_keeps_to_the_same_rules():
    groups = {"person": NAMES[PERSON], "guess": GUESS}
    trial = Trial("base", 0, np.arange(400), LABELS, LABELS, 900, groups)
    comparison = Comparison([trial], baseline="base", estimated=["guess"])
    assert "Subgroup 7" not in json.dumps(comparison.to_dict())
    with pytest.raises(InputError, match="could name someone"):
        comparison.by_group(["person", "guess"])


@pytest.mark.parametrize("as_identity", [False, True])
def test_an_audit_pools_by_people(as_identity):
    faces = SimpleNamespace(
        rows=pd.DataFrame({"label": LABELS.astype(str), "split": "", "found": ""}),
        groups=pd.DataFrame({} if as_identity else {"x": NAMES[PERSON]}, index=range(400)),
        usable=np.arange(400),
        units=PERSON if as_identity else np.arange(400),
    )
    tables = audit._group_tables(faces, pd.DataFrame({"guess": GUESS}))
    for name in ("counts", "labels_by_group"):
        assert set(tables[name].query("column == 'guess'")["value"]) == {"Subgroup 1", "(pooled)"}
