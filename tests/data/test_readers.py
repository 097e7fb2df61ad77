import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairface_tf.data.readers import read_source
from fairface_tf.data.table import build_table
from fairface_tf.errors import InputError
from fairface_tf.recipes import make_recipe
from fairface_tf.workflows.sources import open_faces
from tests.making import face, faces_of, save_face

SMILES = ["smiling", "not_smiling"]


def write(path, *lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(end.join(lines) + end, encoding="utf-8", newline="")
    return path


def photos(folder, *names):
    for seed, name in enumerate(names):
        save_face(folder / name, seed)


def read(source, *settings, **options):
    table = build_table(read_source(str(source)), *settings, smile=True, **options)
    return table.rows.join(table.groups)


def test_fairface_with_ages_that_excel_made_dates(tmp_path):
    header = "file,age,gender,race,service_test"
    write(tmp_path / "fairface_label_train.csv", header, "train/1.jpg,9-Mar,Male,Black,True")
    write(tmp_path / "fairface_label_val.csv", header, "val/1.jpg,Oct-19,Female,Indian,True")
    assert read(tmp_path)[["file", "label", "split", "race"]].values.tolist() == [
        ["train/1.jpg", "3-9", "train", "Black"],
        ["val/1.jpg", "10-19", "validation", "Indian"],
    ]
    for source in (tmp_path, tmp_path / "fairface_label_val.csv"):
        with pytest.raises(InputError, match="only the diversity classifier"):
            open_faces(make_recipe({"data": {"source": str(source), "label": "Race"}}))


def test_genki(tmp_path):
    photos(tmp_path, "files/file0001.jpg", "files/file0002.jpg")
    write(tmp_path / "labels.txt", "1 0.1 0.2 0.3", "0 0.1 0.2 0.3", end="\r\n")
    faces = faces_of(tmp_path)
    assert faces.rows["label"].tolist() == SMILES
    assert faces.rejected.empty


def test_mtfl(tmp_path):
    points = " 1.5" * 10
    write(
        tmp_path / "training.txt",
        rf"lfw_5590\Ab_Cd_0001.jpg{points} 1 1 2 3",
        rf" net_7876\7_0_0.jpg{points} 2 2 1 3",
        " ",
    )
    assert read(tmp_path)[["file", "label", "identity", "gender"]].values.tolist() == [
        ["lfw_5590/Ab_Cd_0001.jpg", "smiling", "Ab_Cd", "male"],
        ["net_7876/7_0_0.jpg", "not_smiling", "", "female"],
    ]
    assert read(tmp_path, "glasses")["label"].tolist() == ["not_glasses", "glasses"]
    write(tmp_path / "testing.txt", "AFLW/1.jpg 1 2")
    with pytest.raises(InputError, match=r"testing\.txt: expected 15 fields, got 3"):
        read(tmp_path)


@pytest.mark.parametrize("layout", ["top", "Anno", "Kaggle"])
def test_celeba_with_only_some_of_its_images(tmp_path, layout):
    rows = ["1.jpg  1 -1  1", "2.jpg -1  1  1", "3.jpg  1  1 -1"]
    if layout == "Kaggle":
        photos(tmp_path / "img_align_celeba/img_align_celeba", "1.jpg", "2.jpg")
        rows = [",".join(row.split()) for row in rows]
        write(tmp_path / "list_attr_celeba.csv", "image_id,Smiling,Male,Young", *rows)
        write(
            tmp_path / "list_eval_partition.csv",
            "image_id,partition",
            "2.jpg,2",
            "1.jpg,0",
            "3.jpg,1",
        )
    else:
        photos(tmp_path / "img_align_celeba", "1.jpg", "2.jpg")
        anno, evaluation = (
            (tmp_path / "Anno", tmp_path / "Eval") if layout == "Anno" else [tmp_path] * 2
        )
        write(anno / "list_attr_celeba.txt", "3", "Smiling Male Young ", *rows, end="\r\n")
        write(evaluation / "list_eval_partition.txt", "2.jpg 2", "1.jpg 0", "3.jpg 1", end="\r\n")
        write(anno / "identity_CelebA.txt", "1.jpg 70", "2.jpg 8", "3.jpg 70", end="\r\n")
        assert read(tmp_path)["identity"].tolist() == ["70", "8", "70"]
    faces = faces_of(tmp_path)
    assert faces.rows["label"].tolist() == SMILES
    assert faces.rows["split"].tolist() == ["train", "test"]
    assert faces.groups["male"].tolist() == ["no", "yes"]
    assert faces.rejected["reason"].tolist() == ["missing file"]
    assert len(faces.store.crops) == 2
    other = read(tmp_path, "Young", ["Smiling"])
    assert other["label"].tolist() == ["young", "young", "not_young"]
    assert other["Smiling"].tolist() == ["yes", "no", "yes"]


def test_utkface_with_its_odd_names(tmp_path):
    photos(
        tmp_path,
        "24_0_1_20170116220224657 .jpg.chip.jpg",
        "26_1_3_20170109141214949.jpg.chip.jpg",
        "39_1_20170116174525125.jpg.chip.jpg",
        "53__0_20170116184028385.jpg",
        "75_0_0_20170116232725357jpg.chip.jpg",
        "stray.jpg",
    )
    assert read(tmp_path)[["label", "gender", "race", "reason"]].values.tolist() == [
        ["20-29", "male", "Black", ""],
        ["20-29", "female", "Indian", ""],
        ["30-39", "", "", ""],
        ["50-59", "", "White", ""],
        ["70+", "male", "White", ""],
        ["", "", "", "the name is not AGE_GENDER_RACE_STAMP"],
    ]


def test_faces_of_the_world_uses_its_boxes(tmp_path):
    header = "image_name, bbox_x, bbox_y, bbox_width, bbox_height, Gender, Smile"
    photos(tmp_path, "train/im_1.jpg", "valset/im_1.jpg")
    write(tmp_path / "gender_fex_trset.csv", header, "im_1.jpg,8,9,24,24,0.0,1.0", end="\r\n")
    write(tmp_path / "gender_fex_valset.csv", header, "im_1.jpg,0,0,48,48,2,0", end="\r\n")
    faces = faces_of(tmp_path)
    assert faces.rows["file"].tolist() == ["train/im_1.jpg", "valset/im_1.jpg"]
    assert faces.rows["label"].tolist() == SMILES
    assert faces.groups["gender"].tolist() == ["male", "unsure"]
    assert np.array_equal(faces.store.crops[0], face(0)[9:33, 8:32])


def test_class_folders_with_splits_and_ck_plus_subjects(tmp_path):
    photos(tmp_path, "Test/non smile/a/b.PNG", "stray.png", "train/Smile/S010_004_00000017.png")
    assert read(tmp_path)[["label", "split", "identity", "reason"]].values.tolist() == [
        ["not_smiling", "test", "", ""],
        ["", "", "", "no label"],
        ["smiling", "train", "S010", ""],
    ]


def test_fer_plus_majority_and_vote_shares(tmp_path):
    pixels = " ".join(["1", "200"] * 1152)
    write(
        tmp_path / "fer2013.csv",
        "emotion,pixels,Usage",
        *[f"3,{pixels},Training"] * 3,
        f"6,{pixels},PrivateTest",
        "0,1 2 3,PublicTest",
    )
    assert read(tmp_path)["label"].tolist() == [*["happiness"] * 3, "neutral", "anger"]
    write(
        tmp_path / "fer2013new.csv",
        "Usage,Image name,neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,"
        "unknown,NF",
        "Training,fer9.png,1,1,1,0,0,0,0,4,3,0",  # 4 of 7 once the single votes are dropped
        "Training,fer3.png,5,0,0,5,0,0,0,0,0,0",
        "Training,,0,0,0,0,0,0,0,0,0,10",
        "PrivateTest,fer1.png,5,0,0,5,0,0,0,0,0,0",
        "PublicTest,fer2.png,0,0,0,10,0,0,0,0,0,0",
    )
    majority = read(tmp_path / "fer2013.csv")
    assert majority["label"].tolist() == ["contempt", "", "", "", "sadness"]
    assert majority["reason"].iloc[4] == "not 2304 pixel values from 0 to 255"
    shared = build_table(read_source(str(tmp_path)), votes=True)
    assert shared.rows["label"].tolist() == ["contempt", "neutral", "", "", "sadness"]
    assert shared.shares[1, shared.classes.index("sadness")] == 0.5


@given(
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    top=st.sampled_from(["", "\ufeff", "My faces\n\n"]),
    flags=st.sampled_from(
        [("1", "0"), ("1", "-1"), ("TRUE", "false"), ("Yes", " no"), ("1.0", "0.0")]
    ),
    header=st.sampled_from([str.lower, str.upper, " {} ".format]),
    slash=st.sampled_from("/\\"),
    blank=st.booleans(),
)
def test_tables_as_people_save_them(
    tmp_path_factory, delimiter, end, top, flags, header, slash, blank
):
    sites = ["NA", "None", "North", "North", " north"] * 2
    rows = [[header(name) for name in ("file", "label", "site", "box_x")]]
    for n, site in enumerate(sites):
        rows.append([f"a{slash}{n}.png", flags[n % 2], site, "1,5" if delimiter == ";" else "1.5"])
        rows += [[""] * 4] * blank
    lines = [delimiter.join(row) for row in rows]
    path = write(tmp_path_factory.mktemp("csv") / "t.csv", top + lines[0], *lines[1:], end=end)
    table = build_table(read_source(str(path)), smile=True)
    assert table.rows["file"].tolist() == [f"a/{n}.png" for n in range(10)]
    assert table.rows["label"].tolist() == SMILES * 5
    assert table.groups["site"].tolist() == ["NA", "None", "North", "North", "North"] * 2
    assert table.boxes[:, 0].tolist() == [1.5] * 10


def test_a_missing_answer_is_not_a_third_class(tmp_path):
    rows = read(
        write(tmp_path / "t.csv", "file,smile", "a,1", "b,\N{MINUS SIGN}1", "c,NA", "d,n/a")
    )
    assert rows["label"].tolist() == [*SMILES, "", ""]
    assert rows["reason"].tolist() == ["", "", "no label", "no label"]


def test_an_ambiguous_box_is_refused_with_its_line(tmp_path):
    path = write(tmp_path / "t.csv", "file;label;box_x;box_width", "a;1;10,5;80", "b;0;7;1.200")
    with pytest.raises(InputError, match=r"Line 3.*'1\.200' is ambiguous"):
        read(path)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"label": range(101)}, (), "101 values; the limit is 100"),
        ({"label": 1, "age": range(201)}, (None, ["age"]), "201 values; the limit is 200"),
        ({"label": 1} | dict.fromkeys("abcdefg", 1), (None, list("abcdefg")), "the limit is 6"),
        ({"smiles": 1}, ("smile",), "no column 'smile'. Did you mean 'smiles'"),
        ({"label": 1, "split": "holdout"}, (), "'holdout' is none of train"),
    ],
)
def test_tables_that_cannot_be_used(tmp_path, columns, settings, message):
    size = max(len(value) if isinstance(value, range) else 1 for value in columns.values())
    pd.DataFrame({"file": ["a.png"] * size, **columns}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", *settings)


@pytest.mark.parametrize(
    ("name", "rows", "label", "count"),
    [
        ("fairface", 13_000, None, None),
        ("genki4k", 4000, "smiling", 2162),
        ("mtfl", 4151, "smiling", 2177),
    ],
)
def test_the_real_sets(benchmark_data, name, rows, label, count):
    table = read(benchmark_data(name))
    assert len(table) == rows
    assert (table["reason"] == "").all()
    assert all((benchmark_data(name) / file).is_file() for file in table["file"])
    assert label is None or (table["label"] == label).sum() == count
