"""A column is understood or questioned, never guessed in silence."""

import json

import numpy as np
import pandas as pd
import pytest

from fairface_tf.data import splits
from fairface_tf.data.readers import prepared
from fairface_tf.errors import InputError
from fairface_tf.recipes import load_recipe, make_recipe
from fairface_tf.workflows.audit import find_leaks
from fairface_tf.workflows.sources import open_diversity_faces, open_faces
from tests.making import faces_of, save_face

N = np.arange(24)
ODD = N % 2


@pytest.fixture
def saved(tmp_path):
    """Writes a table of 24 faces with the given columns, and any rows below it."""
    files = [save_face(tmp_path / f"img/{n}.png", n).relative_to(tmp_path) for n in N]

    def save(below="", photo="file", **columns):
        text = pd.DataFrame({photo: files, **columns}).to_csv(index=False)
        (tmp_path / "t.csv").write_text(text + below)
        return tmp_path / "t.csv"

    return save


def cycle(*values):
    return np.array(values)[N // 2 % len(values)]


@pytest.mark.parametrize(
    ("column", "classes", "yes"),
    [
        ("not_smiling", ["not_smiling", "smiling"], "not_smiling"),
        ("no_mask", ["no_mask", "mask"], "no_mask"),
        ("mask", ["not_mask", "mask"], "mask"),
    ],
)
def test_a_one_means_what_its_column_is_called(saved, column, classes, yes):
    faces = faces_of(saved(**{column: ODD}), label=column)
    assert faces.classes == classes
    assert ((faces.rows["label"] == yes) == ODD).all()


def test_the_positive_class_is_second(saved):
    assert faces_of(saved(label=cycle("mask", "no_mask", "NA"))).classes == ["no_mask", "mask"]


def test_every_column_is_reported_but_only_peoples_are_balanced(saved, tmp_path):
    columns = {"teeth": ODD, "annotator": cycle("a", "b"), "batch": N % 3, "gender": cycle(*"fm")}
    faces = faces_of(saved(label=ODD, **columns, age=20 + N))
    assert list(faces.groups) == [*columns, "age"]
    assert set(faces.groups["age"]) == {"20-29", "30-39", "40-49"}
    assert faces.balanced_groups == ["gender", "age"]
    assert faces_of(tmp_path / "t.csv", groups=["batch"]).balanced_groups == ["batch"]

    prepared.write(tmp_path / "store", faces)
    assert faces_of(tmp_path / "store").balanced_groups == ["gender", "age"]
    manifest = json.loads((tmp_path / "store/store.json").read_text())
    del manifest["balanced_groups"], manifest["votes"]  # As release 0.2.0 wrote it.
    (tmp_path / "store/store.json").write_text(json.dumps(manifest))
    assert faces_of(tmp_path / "store").balanced_groups == ["gender", "age"]


def test_the_limit_spares_peoples_columns_and_is_told(saved):
    faces = faces_of(saved(label=ODD, **dict.fromkeys("abcdef", N % 3), sex=cycle(0, 1)))
    assert list(faces.groups) == [*"abcde", "sex"]
    assert "not reported: f." in faces.notes[0]


def test_a_trait_that_is_the_label_in_other_words_is_not_balanced(saved):
    faces = faces_of(saved(label=cycle(0, 1), age=cycle("child", "adult")))
    assert (list(faces.groups), faces.balanced_groups) == (["age"], [])


@pytest.mark.parametrize("person", ["subject_id", "Speaker", "patientID", "name"])
@pytest.mark.parametrize("split", ["split", "partition"])
def test_a_person_column_is_the_identity(saved, person, split):
    columns = {person: [f"p{n % 4}" for n in N], split: np.where(N % 3, "train", "test")}
    faces = faces_of(saved(label=ODD, child=cycle(0, 1), **columns))
    assert list(faces.groups) == ["child"]
    assert (find_leaks(faces)["kind"] == "identity").sum() == 8


def test_two_person_columns_that_disagree_are_questioned(saved):
    assert faces_of(saved(label=ODD, person=N % 4, subject_id=N % 4 + 7)).groups.empty
    with pytest.raises(InputError, match="Rename the one that does to 'identity'"):
        faces_of(saved(label=ODD, person=N % 4, user_id=N % 3))


@pytest.mark.parametrize("nobody", ["NA", "unknown", "-1", "?"])
def test_unknown_people_are_not_one_person(saved, nobody):
    faces = faces_of(saved(label=ODD, identity=nobody))
    assert set(faces.rows["identity"]) == {""}
    assert len(splits.holdout(faces, 0, 0.25, 0).test) == 6


@pytest.mark.parametrize("below", ["Total,12", ",12", "24 photos,12", "Checked by Ann,ok"])
def test_rows_below_the_table_make_no_class(saved, below):
    faces = faces_of(saved(below, label=ODD))
    assert faces.classes == ["not_smiling", "smiling"]
    assert faces.labels[faces.usable].tolist() == ODD.tolist()


def test_a_class_without_a_usable_face(saved, tmp_path):
    (tmp_path / "broken.png").write_text("no image")
    faces = faces_of(saved("broken.png,c", label=cycle("a", "b")))
    assert faces.classes == ["a", "b"]
    assert "label c" in faces.notes[0]
    lost = faces_of(saved("".join(f"gone/{n}.png,c\n" for n in N), label=cycle("a", "b")))
    with pytest.raises(InputError, match="no face of the class 'c'"):
        splits.holdout(lost, 0, 0.25, 0)


@pytest.mark.parametrize("photo", ["Image Path", "filename", "bild"])
def test_the_photo_column_under_another_name(saved, photo):
    assert len(faces_of(saved(photo=photo, label=ODD)).usable) == 24


def test_a_repeated_column_that_would_be_used_is_questioned(tmp_path):
    (tmp_path / "t.csv").write_text("file,label,split,split\na.png,1,train,test\n")
    with pytest.raises(InputError, match="2 columns named 'split'"):
        faces_of(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("gender", ("a", "b")),
        ("is_male", (0, 1)),
        ("Skin Tone", (1, 2, 3)),
        ("ethnicity", ("a", "b")),
        ("class", ("Woman", "Man")),
        ("kind", ("Black", "East Asian", "White")),
    ],
)
def test_only_the_diversity_classifier_learns_race_or_gender(saved, tmp_path, column, values):
    source = str(saved(**{column: cycle(*values)}, other=np.where(N, ODD, "NA")))
    prepared.write(tmp_path / "store", faces_of(source, label=column))
    for data in ({"source": source, "label": column}, {"source": str(tmp_path / "store")}):
        with pytest.raises(InputError, match="train_diversity"):
            open_faces(make_recipe({"data": data}))
    diversity = {"source": source, "race": column, "gender": "other", "aligned": True}
    recipe = make_recipe({"data": {"source": source, "size": 24}, "diversity": diversity})
    assert len(open_diversity_faces(recipe).usable) == 23


@pytest.mark.parametrize(
    "text",
    [
        "train: {epochs: 1}\nseed: 1\ntrain: {batch_size: 16}",
        "train:\n  epochs: 1\n  epochs: 2",
        "train: {epochs: 1}\nseed: 1\ntrain.epochs: 2",
    ],
)
def test_a_recipe_key_that_is_given_twice_is_refused(tmp_path, text):
    (tmp_path / "twice.yaml").write_text(f"extends: demo\n{text}\n")
    with pytest.raises(InputError, match=r"line 4: 'train.*' is given twice"):
        load_recipe(tmp_path / "twice.yaml")
