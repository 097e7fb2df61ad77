"""Blind spots through each interface, on synthetic faces and with a stand-in for the describer."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fairface_tf as ff
from fairface_tf.faces.images import decode
from tests import making
from tests.steps.stand_in import describe_synthetic_faces

FACES = 240


@pytest.fixture(autouse=True)
def _stand_in(monkeypatch):
    describe_synthetic_faces(monkeypatch)


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    """Each is another person. Every file's name is unlike any other text."""
    folder, rng, rows = tmp_path_factory.mktemp("photos"), np.random.default_rng(0), []
    for n in range(FACES):
        looks = {"kind": rng.choice(["slate", "amber"]), "hair": rng.choice(["long", "short"])}
        making.save_face(folder / f"img/face{n}.png", n, smiling=n % 2, **looks)
        rows.append({"photo": f"img/face{n}.png", "smile": n % 2, **looks})
    return folder, pd.DataFrame(rows)


@pytest.fixture
def evaluate(faces, step, tmp_path):
    def run(wrong, *options, table=None):
        folder, known = faces
        table = known[["photo", "smile"]] if table is None else table
        path = folder / f"{tmp_path.name}.csv"
        table.assign(prediction=known["smile"] ^ wrong).to_csv(path, index=False)
        common = "--label", "smile", "--images", "photo", "--aligned", "--out", tmp_path / "out"
        status, printed = step("evaluate", path, *common, *options)
        metrics = tmp_path / "out/metrics.json"
        return json.loads(metrics.read_text()) if status < 2 else None, printed

    return run


def missed(known, column, value):
    return (known[column] == value) & (known.index % 4 == 1)


def test_a_table_with_photos_gets_its_blind_spot_in_words(evaluate, faces, tmp_path):
    wrong = missed(faces[1], "hair", "long")
    metrics, printed = evaluate(wrong, "--galleries")
    spot = metrics["blind_spots"][0]
    assert (spot["trait"], spot["errors"], spot["rest_error_rate"]) == ("long hair", wrong.sum(), 0)
    assert printed.splitlines()[:3] == metrics["summary"]
    assert "smiling" in metrics["search"]["left_out"]
    figures = [file.name for file in (tmp_path / "out/figures").iterdir()]
    assert "errors_in_each_blind_spot.png" in figures
    assert any(name.startswith("missed_smile_1_on") for name in figures)
    typed, _ = evaluate(wrong, "--trait", "a person with a mane", "--ignore", "hairstyle")
    assert typed["blind_spots"][0]["trait"] == "a person with a mane"


@pytest.mark.parametrize(
    "options", [[], ["--trait", "une femme", "--ignore", "gender,race,colour"]]
)
def test_no_file_gives_a_persons_gender(options, evaluate, faces, tmp_path):
    metrics, printed = evaluate(missed(faces[1], "kind", "slate"), "--galleries", *options)
    assert re.search("women|femme|skin|bluest", metrics["blind_spots"][0]["whom"])
    assert metrics["blind_spots"][0]["n"] >= 10
    written = making.contents(tmp_path / "out")
    assert not [name for name in written if name.startswith("figures/missed")]
    assert not any(re.search(rb"face\d+\.png", content) for content in written.values())
    assert not re.search(r"face\d+\.png", printed)


def test_python_gives_the_same_and_holds_no_estimate_of_a_face(evaluate, faces):
    folder, known = faces
    wrong = missed(known, "kind", "slate")
    files = [folder / name for name in known["photo"]]
    images = [Image.open(files[0]), files[1].read_bytes(), decode(files[2]), *files[3:]]
    said = known["smile"] ^ wrong
    report = ff.find_blind_spots(images, known["smile"], said, label="smile", aligned=True)
    images[0].close()
    assert report.to_dict()["blind_spots"] == evaluate(wrong)[0]["blind_spots"]
    assert str(report) == " ".join(report.to_dict()["summary"])
    assert report.blind_spot_errors == [None]
    assert len(report.blind_spots()) == 1


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("photos", "a photo for each of the 2 labels"),
        (np.zeros((2, 8, 8, 3)), "got float64"),
        (np.zeros((2, 3, 8, 8), np.uint8), r"got uint8, \(3, 8, 8\)"),
        (["no.jpg", None], "No photo can be read. The first is no.jpg: missing file"),
    ],
)
def test_python_names_what_is_wrong_with_the_images(images, message):
    with pytest.raises(ff.InputError, match=message):
        ff.find_blind_spots(images, [0, 1], [0, 1], model=None, aligned=True)


def test_a_missing_photo_is_named_and_its_row_still_counts(evaluate, faces, tmp_path):
    table = faces[1][["photo", "smile"]].copy()
    (faces[0] / "torn.png").write_bytes(b"not a picture")
    table.loc[:3, "photo"] = ["img\\face0.png", "gone.png", "", "torn.png"]
    metrics, printed = evaluate(faces[1].index < 4, table=table)
    assert (metrics["overall"]["counts"]["accuracy"], metrics["search"]["faces"]) == (
        [236, 240],
        237,
    )
    assert "3 of 240, the first being 'gone.png' (missing file)" in printed
    listed = pd.read_csv(tmp_path / "out/tables/photos_that_cannot_be_read.csv")
    assert listed["line"].tolist() == [3, 4, 5]


def test_bad_options_are_refused_and_write_nothing(evaluate, step, tmp_path):
    assert "The trait '' has no words" in evaluate(False, "--trait", "")[1]
    assert "no column 'picture'" in evaluate(False, "--images", "picture")[1]
    assert "with --images" in step("evaluate", tmp_path / "any.csv", "--trait", "a tie")[1]
    assert not (tmp_path / "out").exists()


def test_copies_of_a_photo_are_one_piece_of_evidence(evaluate, faces):
    folder, known = faces
    table = known[["photo", "smile"]].copy()
    for n in range(1, 80, 2):
        shutil.copy(folder / "img/face1.png", folder / f"copy{n}.png")
        table.loc[n, "photo"] = f"copy{n}.png"
    metrics, _ = evaluate(table["photo"].str.startswith("copy"), table=table)
    assert (metrics["people"], metrics["blind_spots"]) == (FACES - 39, [])


def test_wrong_labels_are_listed_apart(evaluate, faces):
    table = faces[1][["photo", "smile"]].copy()
    table.loc[[5, 10], "smile"] = [0, 1]
    listed = evaluate(False, table=table)[0]["search"]["likely_wrong_labels"]
    assert sorted(tuple(each.values()) for each in listed) == [
        ("img/face10.png", "1", "0"),
        ("img/face5.png", "0", "1"),
    ]


def test_a_label_that_is_gender_gets_no_list_of_faces(faces):
    folder, known = faces
    truth = (known["kind"] == "slate").astype(int)
    files = [folder / name for name in known["photo"]]
    report = ff.find_blind_spots(files, truth ^ (known.index < 2), truth, aligned=True)
    assert report.to_dict()["search"]["likely_wrong_labels"] is None


def test_a_run_keeps_its_blind_spots_in_its_card_and_names_its_estimates(
    evaluate, faces, backbone_file, step, tmp_path
):
    folder, known = shutil.copytree(faces[0], tmp_path / "photos"), faces[1]
    # In training, long hair always smiles and short hair never does.
    tested = known.index >= 80
    label = np.where(tested, known["smile"], known["hair"] == "long")
    table = known.assign(label=label, split=np.where(tested, "test", "train"))
    table.drop(columns="smile").to_csv(folder / "run.csv", index=False)
    settings = making.settings(folder / "run.csv", backbone_file, twofold=True)
    settings["data"] |= {"groups": [], "size": 48}
    recipe, run = making.recipe_file(tmp_path / "recipe.yaml", settings), tmp_path / "run"
    status, printed = step("run", recipe, "traits.model=siglip", "--out", run)
    metrics = json.loads((run / "metrics.json").read_text())
    spot = metrics["blind_spots"][0]
    assert (status, spot["trait"] in ("long hair", "estimated gender")) == (0, True)
    assert spot["description"] in (run / "export/MODEL_CARD.md").read_text()
    page = (run / "report.html").read_text()
    assert all(fact in page for fact in ("run.csv", "tiny.keras, frozen", ff.__version__))

    name = 'faces that look like "hair = long"'
    (first,) = [e for e in metrics["groups"] if e["group"] == {"estimated gender": "Gender 1"}]
    assert (metrics["estimated_names"]["Gender 1"], first["name"]) == (name, name)
    assert "Gender 1" not in page + printed
    other, _ = evaluate(missed(known, "hair", "long"), "--diversity", run, "--describer", "none")
    assert other["blind_spots"][0]["whom"] == f"{name} (estimated)"


def test_blind_spots_outlast_the_photos(backbone_file, step, tmp_path):
    source = making.face_table(tmp_path / "photos")
    recipe = making.recipe_file(tmp_path / "recipe.yaml", making.settings(source, backbone_file))
    assert step("train_smile", recipe, "data.groups=[]", "--out", tmp_path / "run")[0] == 0
    printed = step("evaluate", tmp_path / "run")[1]
    assert printed.startswith("No groups were measured, only traits such as light: it is right on")
    before = (tmp_path / "run/metrics.json").read_text()
    shutil.rmtree(source.parent)
    assert step("evaluate", tmp_path / "run")[0] == 0
    assert step("evaluate", tmp_path / "run", "--trait", "a tie")[0] == 2
    assert (tmp_path / "run/metrics.json").read_text() == before


def test_audit_says_what_the_label_is_tied_to_and_what_is_scarce(faces, step, tmp_path):
    folder, known = faces
    usual = (known["hair"] == "long") == (known["smile"] == 1)
    known[usual | (known.index < 20)][["photo", "smile"]].to_csv(folder / "skewed.csv", index=False)
    keys = "data.aligned=true", "data.size=48", "traits.model=siglip"
    assert step("audit", folder / "skewed.csv", *keys, "--out", tmp_path)[0] == 0
    result = json.loads((tmp_path / "audit.json").read_text())
    assert 'are "smiling"' in result["finding"].partition("people with long hair")[2]
    scarce = {(row["label"], row["whom"]): row["people"] for row in result["scarce"]}
    assert scarce["smiling", "faces that look like people wearing glasses"] == "under 10"
    assert ("smiling", "faces that look like women") not in scarce
