import json
import shutil

import pandas as pd

from fairface_tf.tabular.tables import read_table
from tests import making


def test_compare_pairs_variants_resumes_and_makes_the_papers_tables(
    table, backbone_file, tmp_path, step
):
    variants = {
        "S": {"head.features": "S"},
        "S+R+G": {},
        "untrained": {"train.learning_rate": 1e-12, "head.widths": [1]},
    }
    settings = making.settings(table, backbone_file, twofold=True) | {"report": {"galleries": True}}
    settings["compare"] = {"seeds": 2, "variants": variants, "paper": "smile"}
    recipe, out = making.recipe_file(tmp_path / "r.yaml", settings), tmp_path / "out"
    assert step("compare", recipe, "--out", out)[0] == 0
    result = json.loads((out / "comparison.json").read_text())
    verdicts = {each["variant"]: each for each in result["verdicts"]}
    assert result["same_test_faces"]
    assert verdicts["S+R+G"]["verdict"] == "not distinguishable"
    assert verdicts["untrained"]["difference"] < -0.15
    page = (out / "report.html").read_text()
    assert all(
        part in page for part in ("Table 4", "Figure 11", "eyes and nose", "untrained broke")
    )

    lost, *kept = sorted((out / "trials").iterdir())
    written = [path.stat().st_mtime_ns for path in kept]
    lost.unlink()
    assert step("compare", recipe, "--out", out)[0] == 0
    assert [path.stat().st_mtime_ns for path in kept] == written
    assert json.loads((out / "comparison.json").read_text()) == result


def test_compare_on_repeated_splits_notes_unequal_training(table, backbone_file, tmp_path, step):
    settings = making.settings(table, backbone_file)
    variants = {"long": {}, "short": {"train.epochs": 1}}
    settings["compare"] = {"seeds": 2, "resplit": True, "variants": variants, "paper": "expression"}
    status, printed = step(
        "compare", making.recipe_file(tmp_path / "r.yaml", settings), "--out", tmp_path / "o"
    )
    assert (status, "Unequal training: short has 1 epochs, not 8" in printed) == (0, True)
    assert not json.loads((tmp_path / "o/comparison.json").read_text())["same_test_faces"]
    assert (tmp_path / "o/figures/figure_2_short.png").is_file()


def test_audit_finds_skew_and_leaks(tmp_path, backbone_file, step):
    path = making.face_table(tmp_path, 80)
    table = pd.read_csv(path)
    table["split"] = ["train"] * 62 + ["test"] * 18  # parts the four faces of person 15
    table["label"] = (table["kind"] == "slate").astype(int)
    table.to_csv(path, index=False)
    shutil.copy(tmp_path / "img/0.png", tmp_path / "img/79.png")
    options = [
        f"diversity.source={path}",
        "diversity.race=kind",
        "diversity.gender=hair",
        "diversity.aligned=true",
    ]
    options += [
        f"backbone.name={backbone_file}",
        "data.aligned=true",
        "data.size=24",
        "data.groups=kind",
    ]
    assert step("audit", path, *options, "--out", tmp_path / "out")[0] == 0
    leaks = read_table(tmp_path / "out/leaks.csv")
    assert leaks[["kind", "file", "repeats_file"]].values.tolist() == [
        ["copy", "img/79.png", "img/0.png"],
        ["identity", "img/62.png", "img/60.png"],
        ["identity", "img/63.png", "img/60.png"],
    ]
    result = json.loads((tmp_path / "out/audit.json").read_text())
    assert result["correlation"][0]["Cramer's V"] == 1
    estimated = [
        row for row in result["counts"] + result["labels_by_group"] if "estimated" in row["column"]
    ]
    assert min(row["faces"] for row in estimated) >= 10


def test_audit_finds_fer2013s_test_images_that_repeat_training_images(
    benchmark_data, tmp_path, step
):
    assert step("audit", benchmark_data("fer2013"), "--out", tmp_path)[0] == 0
    result = json.loads((tmp_path / "audit.json").read_text())
    (repeats,) = [
        e["size"] for e in result["leaks"] if (e["split"], e["repeats split"]) == ("test", "train")
    ]
    assert result["faces"] == 31_412
    # 255 are exact copies. The others were saved again, mirrored, shifted or lit differently.
    assert 700 <= repeats <= 800
