import numpy as np
import pandas as pd
import pytest

from fairface_tf.tabular import labels, roles


def parsed(cells):
    codes, names = labels.read_labels(cells)
    return [names[code] if code >= 0 else None for code in codes]


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "#N/A", "NULL", "NaN", "?", "-", None, np.nan])
def test_a_missing_cell_is_no_class(cell):
    assert parsed(["happy", cell, "sad"]) == ["happy", None, "sad"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["none", "glasses", "sunglasses"], ["none", "glasses", "sunglasses"]),
        (["None", "Glasses"], ["None", "Glasses"]),
        (["None", "happy", "sad"], [None, "happy", "sad"]),
        (["none", "0", "1"], [None, "0", "1"]),
        (["unknown", "mask", "no_mask"], [None, "mask", "no_mask"]),
        ([True, 1.0, "1.0", "yes", 0], ["1", "1", "1", "1", "0"]),
        (["Not Smiling", "not_smiling", "not_smiling"], ["not_smiling"] * 3),
        (["3-9", "39", "A+", "A-"], ["3-9", "39", "A+", "A-"]),
        (["-1", "0", "1"], ["-1", "0", "1"]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", None, "a"]),
        (np.array([0.0, np.nan, 1.0]), ["0", None, "1"]),
        (np.array([b"a", b"b"]), ["a", "b"]),
        (["0E+00", "\uff10", "1", "Yes."], ["0", "0", "1", "1"]),
        (["(1)", "-1", "1-", "1"], ["-1", "-1", "-1", "1"]),
        ([], []),
    ],
)
def test_cells_become_names(cells, expected):
    assert parsed(cells) == expected


@pytest.mark.parametrize(
    "pair",
    [
        *("0 1", "-1 1", "False True", "N Y", "negative positive", "no_mask mask", "NoMask Mask"),
        *("without_mask with_mask", "non-smile smile", "unmasked masked", "nomask mask"),
        *("not_smiling smile", "mask_off mask_on", "beardless beard", "none glasses"),
        *("unhappy happy", "no_glasses sunglasses", "WithoutMask WithMask"),
    ],
)
def test_the_positive_class_is_found_in_either_order(pair):
    no, yes = pair.split()
    assert labels.positive_class([no, yes]) == labels.positive_class([yes, no]) == yes
    assert labels.order_classes([yes, no]) == [no, yes]


@pytest.mark.parametrize("pair", ["happy neutral", "1 2", "north south", "no_a no_b", "a b c"])
def test_the_positive_class_is_never_guessed(pair):
    assert labels.positive_class(pair.split()) is None


@pytest.mark.parametrize(
    ("column", "no", "yes"),
    [
        ("is_smiling", "not_smiling", "smiling"),
        ("smile_label", "not_smiling", "smiling"),
        ("not_smiling", "smiling", "not_smiling"),
        ("unsmiling", "smiling", "not_smiling"),
        ("nosmile", "smiling", "not_smiling"),
        ("no_beard", "beard", "no_beard"),
        ("fake_smile", "not_fake_smile", "fake_smile"),
        ("nose_ring", "not_nose_ring", "nose_ring"),
    ],
)
def test_yes_means_what_the_column_is_called(column, no, yes):
    assert labels.flag_classes(column) == (no, yes)


@pytest.mark.parametrize(
    ("truth", "said", "positive", "classes", "answers"),
    [
        ("0 1", "smiling not_smiling", None, "not_smiling smiling", "smiling not_smiling"),
        ("mask no_mask", "0 1", None, "no_mask mask", "no_mask mask"),
        ("mask no_mask", "0 1", "no_mask", "no_mask mask", "no_mask mask"),
        ("mask no_mask", "Masked unmasked", None, "no_mask mask", "mask no_mask"),
        ("yes no", "1 -1", None, "no yes", "yes no"),
        ("yes", "0 1", None, "no yes", "no yes"),
        ("1", "1", None, "0 1", "1"),
        ("1", "-1", None, "0 1", "0"),
        ("0 1", "-1 0 1", None, "-1 0 1", "-1 0 1"),
        ("0 1", "smiling", None, "not_smiling smiling", "smiling"),
        ("happy neutral", "0 1", "happy", "happy neutral", "neutral happy"),
        ("happy neutral", "0 1", None, "0 1 happy neutral", "0 1"),
        ("happy sad", "Happy angry", None, "angry happy sad", "happy angry"),
    ],
)
def test_one_form_is_mapped_onto_another(truth, said, positive, classes, answers):
    found = labels.find_classes(truth.split(), said.split(), positive)
    assert found == classes.split()
    matched = labels.match_classes(said.split(), found, positive=positive)
    assert [matched[name] for name in said.split()] == answers.split()
    assert len(labels.match_classes(truth.split(), found, positive=positive)) == len(truth.split())


def test_positions_count_only_where_the_order_was_given():
    classes = ["sad", "happy", "angry"]
    assert labels.match_classes(["2", "0"], classes, positions=True) == {"2": "angry", "0": "sad"}
    assert labels.match_classes(["2", "0"], classes) == {}
    assert labels.match_classes(["0", "1"], ["1", "2"], positions=True) == {"1": "1"}


def test_an_unknown_person_is_nobody():
    codes = labels.read_identities(["Ann  Lee", "NA", "ann lee", "unknown", None, 7, "7.0", ""])
    assert codes.tolist() == [0, -1, 0, -1, -1, 1, 1, -1]
    assert labels.read_identities(np.array([4, -1, 4, np.nan])).tolist() == [0, -1, 0, -1]


@pytest.mark.parametrize(
    ("test", "yes", "no"),
    [
        (
            roles.names_person,
            "subject_id Person patientID speaker id_person identity/Identity_No",
            "id subject_age annotator batch personality",
        ),
        (roles.names_photo, "file file_name ImagePath img path", "profile image_width label"),
        (
            roles.names_race_or_gender,
            "Sex ethnicity is_male skin_tone attributes/Male perceived_gender Pale_Skin",
            "age black_hair braces sexy skin_lesion label",
        ),
        (roles.describes_people, "age_band gender race", "teeth annotator batch image"),
    ],
)
def test_headers(test, yes, no):
    assert [name for name in yes.split() if not test(name)] == []
    assert [name for name in no.split() if test(name)] == []


def test_values_show_race_or_gender_under_any_header():
    for values in ("Male Female", "m f", "men women", "White Black Asian", "male not_male"):
        assert roles.holds_race_or_gender(values.split())
    for values in ("black white brown blond", "happy sad", "s m l", "t f", "0 1"):
        assert not roles.holds_race_or_gender(values.split())
