"""A layout of folders is understood or questioned, never guessed in silence."""

import pandas as pd
import pytest

from fairface_tf.errors import InputError
from fairface_tf.recipes import make_recipe
from fairface_tf.workflows.sources import open_faces
from tests.data.test_readers import SMILES, photos, read, write

PEOPLE = ("ann", "bob", "val")


def tree(folder, pattern, classes=("cat", "dog"), others=PEOPLE):
    names = [
        f"{pattern.format(c=name, o=other)}/photo_{n}_{m}.png"
        for n, name in enumerate(classes)
        for m, other in enumerate(others)
    ]
    photos(folder, *names)
    return names


@pytest.mark.parametrize(
    "pattern",
    ["{c}", "archive/{c}", "a/b/{c}", "{c}/images", "{c}/{c}", "train/train/{c}", "x/train/y/{c}"],
)
@pytest.mark.parametrize("classes", [("cat", "dog"), ("0", "1", "2"), ("fake", "original")])
def test_folders_that_only_wrap_are_passed_through(tmp_path, pattern, classes):
    tree(tmp_path, pattern, classes)
    write(tmp_path / "README.txt", "See photo_0_0.png.")
    rows = read(tmp_path)
    assert rows["label"].tolist() == [name for name in classes for _ in PEOPLE]
    assert set(rows["identity"]) == set(rows["reason"]) == {""}


@pytest.mark.parametrize("pattern", ["{o}/{c}", "{c}/{o}", "archive/{o}/{c}"])
@pytest.mark.parametrize(
    ("classes", "others", "column", "values"),
    [
        (("happy", "sad"), PEOPLE, "identity", PEOPLE),
        (("cat", "dog"), ("subject_1", "subject_2"), "identity", ("subject_1", "subject_2")),
        (("cat", "dog"), ("men", "women"), "folder", ("men", "women")),
        (("cat", "dog"), ("Train_Set", "val"), "split", ("train", "validation")),
        (("cat", "dog"), ("batch0", "batch1"), "identity", ("",)),
    ],
)
def test_the_other_level_is_understood(tmp_path, pattern, classes, others, column, values):
    tree(tmp_path, pattern, classes, others)
    rows = read(tmp_path)
    assert (set(rows["label"]), set(rows[column])) == (set(classes), set(values))


def test_subfolders_that_one_class_alone_has_are_its_people(tmp_path):
    tree(tmp_path, "{c}/{o}_{c}")
    rows = read(tmp_path)
    assert (set(rows["label"]), rows["identity"].nunique()) == ({"cat", "dog"}, 6)


@pytest.mark.parametrize(
    ("pattern", "classes", "message"),
    [
        ("{c}/{o}", ("cat", "dog"), "the classes could be 'cat', 'dog' or 'ann'"),
        ("{c}", ("batch0", "batch1"), "do not look like classes"),
        ("{c}", ("cat", "dog", "unsorted"), "look like classes: 'unsorted'"),
        ("{c}", ("images",), "do not look like classes"),
        ("{c}", ("2024-01-05", "2024-02-11"), "do not look like classes"),
        ("{c}/001", ("S005", "S010"), "do not look like classes"),
        ("{c}", ("FER2013Train", "FER2013Test"), "neither a known data set"),
    ],
)
def test_what_cannot_be_told_is_questioned(tmp_path, pattern, classes, message):
    tree(tmp_path, pattern, classes)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_photos_beside_the_class_folders(tmp_path):
    tree(tmp_path, "{c}")
    photos(tmp_path, "preview.png")
    assert read(tmp_path)["reason"].tolist() == [""] * 6 + ["no label"]
    photos(tmp_path, *(f"{n}.png" for n in range(9)))
    with pytest.raises(InputError, match="Most photos"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["labels.csv", "cat/notes.xlsx", "list.txt"])
def test_a_table_of_the_photos_is_never_passed_over(tmp_path, name):
    table = pd.DataFrame({"file": tree(tmp_path, "{c}"), "label": [0, 1] * 3})
    if name.endswith("xlsx"):
        table.to_excel(tmp_path / name, index=False)
    else:
        table.to_csv(tmp_path / name, index=False, sep=" " if name.endswith("txt") else ",")
    with pytest.raises(InputError, match=f"{name} lists the photos"):
        read(tmp_path)


def test_a_table_that_repeats_the_folders_is_harmless(tmp_path):
    table = pd.DataFrame({"file": tree(tmp_path, "{c}"), "label": [0] * 3 + [1] * 3})
    table.to_csv(tmp_path / "index.csv", index=False)
    table.assign(status="ok", prediction=1).to_csv(tmp_path / "predictions.csv", index=False)
    assert set(read(tmp_path)["label"]) == {"cat", "dog"}


def test_class_folders_of_genders_are_refused(tmp_path):
    tree(tmp_path, "{c}", ("female", "male"))
    with pytest.raises(InputError, match="train_diversity"):
        open_faces(make_recipe({"data": {"source": str(tmp_path)}}))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("places", [("",), ("data/train", "data/test")])
def test_hugging_face_image_folders(tmp_path, suffix, places):
    for place in places:
        names = tree(tmp_path / place, "{c}", ("batch0", "batch1"))
        table = pd.DataFrame({"file_name": names, "label": [1, 0] * 3, "site": [*"aab"] * 2})
        path = tmp_path / place / f"metadata.{suffix}"
        if suffix == "jsonl":
            table.to_json(path, orient="records", lines=True)
        else:
            getattr(table, f"to_{suffix}")(path, index=False)
    rows = read(tmp_path)
    assert rows["label"].tolist() == SMILES * 3 * len(places)
    assert rows["site"].tolist() == [*"aab"] * 2 * len(places)
    assert set(rows["split"]) == {place.removeprefix("data/") for place in places}


def test_metadata_without_a_label_takes_it_from_class_folders(tmp_path):
    names = tree(tmp_path, "train/{c}", ("happy", "sad"))
    pd.DataFrame({"file_name": names, "sex": [*"fm"] * 3}).to_csv(tmp_path / "metadata.csv")
    assert read(tmp_path)[["label", "split", "sex"]].values[-1].tolist() == ["sad", "train", "m"]


@pytest.mark.parametrize("files", ["Subsets/GENKI-4K/files", "files"])
def test_genki_as_released(tmp_path, files):
    photos(tmp_path / "archive" / files, "file0007.jpg", "file0003.jpg")
    subset = tmp_path / "archive/Subsets/GENKI-4K"
    write(subset / "GENKI-4K_Labels.txt", "1 0 0 0", "0 0 0 0")
    write(subset / "GENKI-4K_Images.txt", "file0007.jpg", "file0003.jpg")
    assert read(tmp_path)[["file", "label"]].values.tolist() == [
        [f"{files}/file0007.jpg", "smiling"],
        [f"{files}/file0003.jpg", "not_smiling"],
    ]


def test_ck_plus_as_released(tmp_path):
    frames = [f"S005/001/S005_001_0000000{n}" for n in (1, 2, 3)]
    photos(tmp_path / "extended/cohn-kanade-images", *(f"{frame}.png" for frame in frames))
    write(tmp_path / f"Emotion/{frames[2]}_emotion.txt", "   3.0000000e+00")
    rows = read(tmp_path)
    assert rows[["label", "identity"]].values.tolist() == [["neutral", "S005"], ["disgust", "S005"]]
    assert all((tmp_path / file).is_file() for file in rows["file"])


def test_the_folders_that_fer_plus_generates(tmp_path):
    for part, votes in (("Train", "0,9,0,1"), ("Test", "2,0,0,8")):
        photos(tmp_path / f"FER2013{part}", "fer1.png")
        write(
            tmp_path / f"FER2013{part}/label.csv", f'fer1.png,"(0, 0, 48, 48)",{votes},0,0,0,0,0,0'
        )
    assert read(tmp_path)[["file", "label", "split"]].values.tolist() == [
        ["FER2013Train/fer1.png", "happiness", "train"],
        ["FER2013Test/fer1.png", "sadness", "test"],
    ]
