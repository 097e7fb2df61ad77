"""The search for blind spots, on synthetic traits and errors."""

import numpy as np
import pytest

from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.traits import Trait, TraitTable


def described(name, scores, **more):
    return Trait(name, "described", scores, f"people with {name}", family=name, **more)


def noise(rng, count, faces):
    return [described(f"thing {n}", rng.normal(-0.5, 1, faces)) for n in range(count)]


def search(traits, wrong, labels=None, table=None, **more):
    labels = np.ones(len(wrong), int) if labels is None else labels
    table = TraitTable(traits, np.ones(len(wrong), bool), **(table or {}))
    said = np.where(wrong, np.where(labels == 1, 0, 1), labels)
    return FairnessReport(labels, said, traits=table, **more).to_dict()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_blind_spot_is_said_in_words_with_its_true_counts(rng):
    glasses, labels = np.arange(1000) < 200, np.arange(1000) % 2
    wrong = np.where(glasses, np.arange(1000) % 200 < 76, np.arange(1000) % 100 < 6) & (labels == 1)
    traits = [described("glasses", np.where(glasses, 1.0, -1)), *noise(rng, 30, 1000)]
    result = search(traits, wrong, labels, {"label": "smile"})
    (spot,) = result["blind_spots"]
    assert (spot["trait"], spot["label"], spot["n"]) == ("glasses", "1", 100)
    assert (spot["error_rate"], spot["rest_error_rate"]) == (0.38, 0.06)
    low, high = spot["interval"]
    assert low < 0.26 and high > 0.5  # Had it not been picked from many: 0.28 to 0.48.
    assert result["summary"][1] == (
        f'Misses 38% of "smile = 1" on people with glasses ({100 * low:.0f} to {100 * high:.0f}), '
        "against 6% on others."
    )
    assert result["finding"].endswith(spot["description"])


def test_a_stand_in_is_listed_under_the_cause_and_a_second_cause_apart(rng):
    cause, second = rng.normal(-0.7, 1, (2, 3000))
    wrong = rng.random(3000) < 0.03 + 0.3 * (cause > 0) + 0.2 * (second > 0)
    traits = [described("stand-in", cause + rng.normal(0, 0.7, 3000)), described("cause", cause)]
    spots = search([*traits, described("second", second)], wrong)["blind_spots"]
    assert [spot["trait"] for spot in spots] == ["cause", "second"]
    assert [each["trait"] for each in spots[0]["related"]] == ["stand-in"]


def test_of_a_shortcuts_two_sides_the_worse_comes_first(rng):
    hat, labels = np.arange(2000) % 4 < 2, np.arange(2000) % 2
    wrong = rng.random(2000) < np.select([hat & (labels == 1), ~hat & (labels == 0)], [0.9, 0.15])
    trait = described("hat", np.where(hat, 1.0, -1), low="others")
    assert [spot["label"] for spot in search([trait], wrong, labels)["blind_spots"]] == ["1", "0"]


def test_a_failure_that_needs_two_traits_names_both(rng):
    hat, light = rng.normal(-0.5, 1, 3000), rng.random(3000)
    wrong = rng.random(3000) < np.where((hat > 0) & (light < 0.2), 0.6, 0.04)
    measured = Trait("light", "measured", light, "the brightest {share}", "the darkest {share}")
    spot = search([measured, described("hat", hat), *noise(rng, 10, 3000)], wrong)["blind_spots"][0]
    assert spot["whom"] == "people with hat that are also among the darkest 20%"


def test_what_nobody_has_is_never_named(rng):
    scores = rng.normal(-5, 1, 1000)
    assert search([described("a mask", scores)], scores > -4)["blind_spots"] == []


def test_a_trait_that_may_be_the_label_comes_last(rng):
    mouth, hat = rng.normal(-0.5, 1, (2, 2000))
    wrong = rng.random(2000) < 0.02 + 0.5 * (mouth > 0) + 0.2 * (hat > 0)
    traits = [described("mouth", mouth), described("hat", hat)]
    spots = search(traits, wrong, table={"suspects": ["mouth"]})["blind_spots"]
    assert [spot["trait"] for spot in spots] == ["hat", "mouth"]


@pytest.mark.parametrize("most_frames", [1, 12])
def test_random_errors_seldom_raise_an_alarm(most_frames, rng):
    alarms = 0
    for _ in range(100):
        people = np.repeat(np.arange(150), rng.integers(1, most_frames + 1, 150))
        traits = [described(str(n), rng.normal(0, 1, 150)[people]) for n in range(8)]
        wrong = (rng.random(150) < 0.15)[people]
        alarms += bool(search(traits, wrong, identities=people)["blind_spots"])
    assert alarms <= 8


def test_one_person_who_always_fails_is_no_kind_of_face(rng):
    people = np.concatenate([np.zeros(200, int), np.arange(1, 401)])
    hat = np.where(people < 40, 1.0, -1)
    wrong = (people == 0) | (rng.random(600) < 0.05)
    assert search([described("hat", hat)], wrong)["blind_spots"]
    assert search([described("hat", hat)], wrong, identities=people)["blind_spots"] == []


def test_what_it_says_it_could_miss_is_where_it_starts_to_find(rng):
    spot = np.arange(600) < 60
    traits = [described("spot", np.where(spot, 1.0, -1)), *noise(rng, 10, 600)]
    result = search(traits, np.arange(600) % 12 == 0)
    limit = result["search"]["could_miss"][0]["error_rate"]
    assert f"up to {limit:.0%} errors on 10% of" in result["summary"][1]

    def found(rate):
        draws = (rng.random(600) < np.where(spot, rate, 1 / 12) for _ in range(30))
        return np.mean([bool(search(traits, wrong)["blind_spots"]) for wrong in draws])

    assert found(limit) >= 0.7 and found(0.6 * limit) <= 0.5


def test_a_few_faces_rule_nothing_out(rng):
    result = search(noise(rng, 3, 12), np.zeros(12, bool))
    assert "too few to rule out any" in result["summary"][1]


def test_given_columns_are_searched_and_unlabelled_rows_are_not(rng):
    site = np.where(np.arange(600) < 150, "north", "south")
    labels = np.where(np.arange(600) % 3 == 0, None, "yes")
    said = np.where((site == "north") & (np.arange(600) % 2 == 0), "no", "yes")
    table = TraitTable(noise(rng, 3, 600), np.ones(600, bool))
    report = FairnessReport(labels, said, groups={"site": site}, traits=table)
    assert report.blind_spots()[["trait", "n", "errors"]].values.tolist() == [["site", 100, 50]]
    assert report.blind_spot_errors[0].tolist() == [n for n in range(150) if n % 6 in (2, 4)]


def test_a_private_trait_is_no_total_over_one_person(rng):
    # The classes are people, and nothing else says so.
    names = np.repeat([f"person {n}" for n in range(6)], 100)
    scores = np.repeat([1.0, -1] * 3, 100) + rng.normal(0, 0.8, 600)
    said = np.where((names == "person 0") & (scores > 1), "person 1", names)

    def spots(private):
        table = TraitTable([described("it", scores, private=private)], np.ones(600, bool))
        return FairnessReport(names, said, traits=table).to_dict()["blind_spots"]

    assert (len(spots(False)), spots(True)) == (1, [])


def test_a_report_without_groups_or_photos_says_so_first():
    result = FairnessReport([1] * 60 + [0] * 40, [1] * 54 + [0] * 46).to_dict()
    assert result["summary"] == [
        "No groups were measured, so whom it fails is unknown.",
        'It is right on 94.0% of 100 faces (87.4 to 97.8), against 60.0% for always answering "1".',
        "Give it group columns, or the photos, to find out.",
    ]
    assert result["blind_spots"] is None
    assert (result["overall"]["precision"], result["overall"]["per_class"]["0"]["precision"]) == (
        1,
        40 / 46,
    )
