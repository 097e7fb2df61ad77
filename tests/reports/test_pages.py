import json
import re

import numpy as np
import pandas as pd
import pytest

from fairface_tf.fairness import Comparison, FairnessReport, Trial
from fairface_tf.reports import write_comparison, write_report
from fairface_tf.reports.console import print_table
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.page import Section, write_page
from fairface_tf.reports.terminal import print_comparison, print_report

AWKWARD = ["<script>", "=1+1", r"$\frac$", "[/red]\x1b[2J", "_東アジア", "long " * 30]


def files(folder, kind):
    return {path.stem for path in (folder / kind).iterdir()}


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600)
    groups = {"site": rng.choice(AWKWARD, 600), "guess": rng.choice(["Gender 1", "Gender 2"], 600)}
    scores = 0.3 * labels + 0.7 * rng.random(600)
    return FairnessReport(labels, scores=scores, groups=groups, estimated=["guess"])


@pytest.fixture(scope="module")
def folder(report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    history = {"loss": [2, 1], "val_loss": [2, float("nan")], "accuracy": [0.5, 0.7], "lr": [1, 1]}
    write_report(
        report,
        folder,
        title="<b>Title",
        notes=["The faces are synthetic."],
        histories={"smile": history},
        class_sizes={"0": 10, "1": 5000},
        details={"seed": 7},
    )
    return folder


def test_the_report_has_every_part(report, folder):
    assert json.loads((folder / "metrics.json").read_bytes()) == report.to_dict() | {"seed": 7}
    assert files(folder, "tables") == {"groups", "gaps", "recall_by_class"}
    assert files(folder, "figures") >= {
        "accuracy_by_site",
        "accuracy_by_guess_estimated",
        "accuracy_by_site_guess_estimated",
        "roc_by_site",
        "confusion_matrix",
        "recall_against_class_size",
        "training_curves_smile",
    }


def test_the_page_is_self_contained_and_opens_with_the_finding(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="(.{5})', page)
    assert set(links) == {"data:", "#sect"}
    assert links.count("data:") == len(files(folder, "figures"))
    assert page.index("Accuracy is") < page.index("are synthetic") < page.index("<img")
    assert "guess are a model&#39;s estimates" in page


def test_names_stay_text(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<b>" not in page
    assert ",'=1+1," in (folder / "tables" / "groups.csv").read_text(encoding="utf-8")
    assert not any(b",=" in path.read_bytes() for path in (folder / "tables").iterdir())


def test_the_terminal_table_fits_and_holds_no_control_codes(report, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_report(report)
    *table, finding = capsys.readouterr().out.splitlines()
    assert max(map(len, table)) <= 80
    assert any(re.search(r"All faces +600 +\d+\.\d \(\d+\.\d.\d+\.\d\)", line) for line in table)
    assert "[/red]" in "".join(table)
    assert "\x1b" not in "".join([*table, finding])


def test_a_table_shows_its_named_index_and_undefined_values(capsys):
    print_table(pd.DataFrame({"rate": [np.nan]}, pd.Index(["north"], name="site")), "[b]Title")
    words = re.findall(r"[!-~]+", capsys.readouterr().out)
    assert words == ["[b]Title", "site", "rate", "north", "n/a"]


@pytest.mark.parametrize(
    "report",
    [
        FairnessReport(["a"], ["a"], groups={"g": ["x"], "h": ["y"]}),
        FairnessReport(
            np.arange(900) % 30, np.arange(900) % 29, groups={"g": np.arange(900) // 20}
        ),
    ],
    ids=["one face", "many classes and groups"],
)
def test_extreme_reports_can_be_written(report, tmp_path):
    write_report(report, tmp_path, title="Extreme")
    assert "confusion_matrix" in files(tmp_path, "figures")


def test_a_new_page_replaces_its_own_files_only(tmp_path):
    gallery = face_gallery(np.zeros((7, 8, 8, 1), np.uint8), ["$a$"] * 7)
    tables = {"../Same": pd.DataFrame({"a": [1]}), "same": pd.DataFrame({"a": [2]})}
    first = Section("Old", tables=tables, figures={"Faces": gallery})
    write_page(tmp_path, title="Audit", finding="One.", sections=[first])
    assert (files(tmp_path, "tables"), files(tmp_path, "figures")) == (
        {"same", "same_2"},
        {"faces"},
    )
    (tmp_path / "figures" / "mine.png").touch()
    write_page(tmp_path, title="Audit", finding="Two.")
    assert (files(tmp_path, "tables"), files(tmp_path, "figures")) == (set(), {"mine"})


@pytest.mark.parametrize(("seeds", "variants"), [(1, 2), (3, 2), (2, 1)])
def test_a_comparison_is_written_and_printed(tmp_path, capsys, seeds, variants):
    rng = np.random.default_rng(0)
    rows = np.arange(300)
    trials = [
        Trial(name, seed, rows, rows % 2, rng.integers(2, size=300), 900, {"guess": rows % 3})
        for name in ["base", "<script>"][:variants]
        for seed in range(seeds)
    ]
    comparison = Comparison(trials, baseline="base", estimated=["guess"])
    write_comparison(comparison, tmp_path, title="Comparison")
    print_comparison(comparison)
    assert json.loads((tmp_path / "comparison.json").read_bytes()) == comparison.to_dict()
    assert {"summary", "accuracy_by_guess_estimated"} <= files(tmp_path, "tables")
    assert "<script" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert comparison.finding() in capsys.readouterr().out
