import json
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairface_tf.fairness import Thresholds
from pipelines.cli import main
from pipelines.evaluate import THRESHOLDS


@pytest.fixture
def table():
    """Group a is 90% accurate and group NA 70%."""
    labels = np.arange(200) % 2
    right = np.arange(200) % 100 < np.repeat([90, 70], 100)
    predictions = np.where(right, labels, 1 - labels)
    return pd.DataFrame(
        {
            "label": labels,
            "prediction": predictions,
            "score": 0.25 + predictions / 2,
            "site": np.repeat(["a", "NA"], 100),
        }
    )


@pytest.fixture
def evaluate(tmp_path):
    def run(table, *options, status=0, **saving):
        table.to_csv(tmp_path / "faces.csv", index=False, **saving)
        assert main(["evaluate", str(tmp_path / "faces.csv"), *options]) == status
        written = tmp_path / "faces_report" / "metrics.json"
        return json.loads(written.read_text(encoding="utf-8")) if written.exists() else None

    return run


def test_a_whole_process_never_imports_tensorflow(table, tmp_path):
    table.to_csv(tmp_path / "faces.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "pipelines.evaluate"]
    command += [tmp_path / "faces.csv", "--groups", "site", "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "pandas" in imported
    assert not imported & {"tensorflow", "keras", "sklearn"}
    assert "Accuracy is 80.0%" in done.stdout
    assert (tmp_path / "out" / "report.html").exists()


def test_a_spreadsheets_table_gives_the_same_rates(table, evaluate):
    options = "--prediction", "prediction", "--score", "score", "--groups", "Site"
    clean = evaluate(table, *options)
    assert [(g["group"], g["accuracy"]) for g in clean["groups"]] == [
        ({"site": "a"}, 0.9),
        ({"site": "NA"}, 0.7),
    ]
    table["label"] = table["label"].map({1: "Yes", 0: "no "})
    table["prediction"] = table["prediction"] * 2.0 - 1
    table.loc[:9, "site"] = " A"
    saving = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    saved = evaluate(table.rename(columns=str.upper), *options, "--positive", "TRUE", **saving)
    for name in ("accuracy", "fpr", "fnr", "auc", "intervals"):
        assert [g[name] for g in saved["groups"]] == [g[name] for g in clean["groups"]]


@pytest.mark.parametrize("names", [("not_smiling", "smiling"), ("Sad", "very happy", "happy")])
def test_score_columns_are_matched_to_classes_by_name(evaluate, names):
    table = pd.DataFrame({"label": names * 10})
    for name in names:
        table[f"p_{name}"] = np.where(table["label"] == name, 0.8, 0.1)
    result = evaluate(table, "--score", ",".join(table.columns[:0:-1]))
    assert (result["overall"]["accuracy"], result["overall"]["auc"]) == (1, 1)
    assert result["positive"] == ("smiling" if len(names) == 2 else None)


@pytest.mark.parametrize("blank", ["", "NA", "#N/A"])
def test_rows_without_a_label_are_listed_and_counted(table, evaluate, tmp_path, capsys, blank):
    table["label"] = table["label"].astype(str).mask(table.index < 3, blank)
    result = evaluate(table, "--groups", "site")
    assert (result["overall"]["n"], result["rows_left_out"]) == (197, 3)
    assert result["classes"] == ["0", "1"]
    assert "3 of 200 rows" in capsys.readouterr().out
    written = tmp_path / "faces_report" / "tables"
    assert pd.read_csv(written / "rejected.csv").to_numpy().tolist() == [
        [line, "empty label"] for line in (2, 3, 4)
    ]
    assert "site,a,100,3" in (written / "rows_left_out_by_group.csv").read_text()


@pytest.mark.parametrize(
    ("column", "blank"),
    [("prediction", ""), ("prediction", "no face"), ("prediction", "-1"), ("score", "NA")],
)
def test_faces_without_an_answer_count_against_their_group(table, evaluate, capsys, column, blank):
    table[column] = table[column].astype(str).mask(table["site"] == "a", blank)
    options = ["--groups", "site", "--min-worst-group", "0.6", f"--{column}", column]
    result = evaluate(table[["label", column, "site"]], *options, status=1)
    worst = result["worst_group"]
    assert (worst["group"], worst["accuracy"], worst["unanswered"]) == ({"site": "a"}, 0, 100)
    assert "Gate missed: Accuracy for site = a" in capsys.readouterr().out


def test_numbered_labels_meet_named_predictions_and_scores(table, evaluate):
    table["prediction"] = table["prediction"].map({0: "not_smiling", 1: "smiling"})
    table["p_smiling"], table["p_not_smiling"] = table["score"], 1 - table["score"]
    for options in ([], ["--score", "p_smiling,p_not_smiling"]):
        result = evaluate(table, *options)
        assert (result["overall"]["accuracy"], result["positive"]) == (0.8, "smiling")


@pytest.mark.parametrize("column", ["file", "image_id", "subject_id"])
def test_repeated_photos_and_people_count_once(table, evaluate, capsys, column):
    table[column] = [f"{n}.jpg" for n in table.index]
    once = evaluate(table)["overall"]["intervals"]["accuracy"]
    assert evaluate(pd.concat([table] * 4))["overall"]["intervals"]["accuracy"] == pytest.approx(
        once
    )
    assert column in capsys.readouterr().out


def test_faces_with_their_own_boxes_are_not_copies(table, evaluate):
    table["file"], table["box_x"] = table.index // 4, table.index % 4
    assert evaluate(table)["people"] is None


def test_a_person_and_the_repeats_of_their_photos_are_one_unit(table, evaluate):
    table["file"], table["person"] = (
        table.index // 2,
        (table.index + 1) % 20 // 2 + table.index // 20 * 10,
    )
    assert evaluate(table)["people"] == 10


def test_a_doubtful_person_column_is_questioned(table, evaluate, capsys):
    table["client"], table["speaker"] = table.index % 2 + 5, table.index // 4
    assert evaluate(table, status=2) is None
    assert "--identity" in capsys.readouterr().err
    assert evaluate(table, "--identity", "speaker")["people"] == 50
    assert evaluate(table, "--identity", "none")["people"] is None


@pytest.mark.parametrize("form", ["xlsx", "parquet", "cp1252", "utf-16", "repeated column"])
def test_other_forms_of_the_table_give_the_same_report(table, evaluate, tmp_path, form):
    table["site"] = table["site"].replace("a", "Zürich")
    clean, path = evaluate(table, "--groups", "site"), tmp_path / "other.csv"
    if form == "xlsx":
        table.to_excel(path := path.with_suffix(".xlsx"), index=False)
    elif form == "parquet":
        table.to_parquet(path := path.with_suffix(".parquet"))
    elif form == "repeated column":
        notes = pd.DataFrame([["a", "b"]] * 200, columns=["note", "note"])
        pd.concat([table, notes], axis=1).to_csv(path, index=False)
    else:
        table.to_csv(path, index=False, encoding=form)
    assert main(["evaluate", str(path), "--groups", "site"]) == 0
    assert json.loads((tmp_path / "other_report" / "metrics.json").read_bytes()) == clean


def test_scores_decide_only_when_there_are_no_predictions(table, evaluate):
    table["score"] = table["label"]
    assert evaluate(table, "--score", "score")["overall"]["accuracy"] == 0.8
    assert evaluate(table[["label", "score"]], "--score", "score")["overall"]["accuracy"] == 1


def test_identities_and_weights_reach_the_report(table, evaluate):
    table["who"] = np.arange(200) // 10
    result = evaluate(table, "--identity", "who", "--afr-weights", "2", "1")
    assert (result["people"], result["afr_weights"]) == (20, {"fnr": 2, "fpr": 1})


def test_the_gate_sets_the_exit_status(table, evaluate, capsys):
    assert [*THRESHOLDS, "strict"] == [field.name for field in fields(Thresholds)]
    evaluate(table, "--groups", "site", "--min-worst-group", "0.7")
    assert "Gate passed." in capsys.readouterr().out
    evaluate(table, "--groups", "site", "--min-worst-group", "0.7", "--strict", status=1)
    assert "site = NA could be 0.6002" in capsys.readouterr().out
    evaluate(table, "--groups", "site", "--max-accuracy-gap", "0.1", status=1)
    assert "Gate missed: The accuracy gap is 0.2000" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--groups", "sight"], "no column 'sight'"),
        (["--prediction", "site"], "share no value"),
        (["--prediction", "score"], "--score"),
        (["--score", "site"], "Line 2, column 'site': 'a' is not a number"),
        (["--score", "score,prediction"], "which class each score column"),
        (["--positive", "happy"], "'happy' is unknown"),
        (["--min-accuracy", "90"], "fraction"),
        (["--strict"], "needs a threshold"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(table, evaluate, capsys, options, message):
    assert evaluate(table, *options, status=2) is None
    assert message in capsys.readouterr().err


def test_csv_options_are_refused_for_a_run(tmp_path, capsys):
    assert main(["evaluate", str(tmp_path), "--groups", "site"]) == 2
    assert "--groups" in capsys.readouterr().err
