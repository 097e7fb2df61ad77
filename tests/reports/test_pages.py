import json
import re

import numpy as np
import pandas as pd
import pytest

from fairface_tf import __version__
from fairface_tf.fairness import Comparison, FairnessReport, Trial
from fairface_tf.reports import style, write_comparison, write_report
from fairface_tf.reports.console import print_table
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.model_card import model_card
from fairface_tf.reports.page import Section, write_page
from fairface_tf.reports.terminal import print_comparison, print_report

AWKWARD = ["<script>", "=1+1", r"$\frac$", "[/red]\x1b[2J", "_東アジア", "long " * 30]


def files(folder, kind):
    return {path.stem for path in (folder / kind).glob("*")}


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
    assert files(folder, "tables") >= {"groups", "gaps", "recall_by_class"}
    assert files(folder, "figures") >= {
        "accuracy_by_site",
        "accuracy_by_guess_estimated",
        "accuracy_by_site_guess_estimated",
        "roc_by_site",
        "confusion_matrix",
        "recall_against_class_size",
        "training_curves_smile",
    }


def test_the_page_is_self_contained_and_opens_with_the_summary(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="(.{5})', page)
    assert set(links) == {"data:", "#sect"}
    assert links.count("data:") == len(files(folder, "figures"))
    assert page.index("It is right on") < page.index("are synthetic") < page.index("<img")
    assert "guess are a model&#39;s estimates" in page


def test_each_kind_of_error_has_a_chart_and_the_page_its_date_and_version(folder):
    figures = {path.name for path in (folder / "figures").iterdir()}
    assert {f"false_{kind}_rate_by_site.png" for kind in ("positive", "negative")} <= figures
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert re.search(rf"\d{{4}}-\d\d-\d\d.*fairface_tf {__version__}", page, re.DOTALL)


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
    good, whom, advice, *table, finding, _, caution = capsys.readouterr().out.splitlines()
    assert [good, whom, advice] == report.to_dict()["summary"]
    assert finding.startswith("Accuracy is")
    assert "estimates" in caution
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


def test_names_in_any_script_can_be_told_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(style, "_has_glyph", str.isascii)  # As if no font had them.
    names = ["東京", "大阪", "ሰሜን", "ደቡብ"]
    report = FairnessReport([0, 1] * 40, [0, 1] * 40, groups={"都市": names * 20})
    write_report(report, tmp_path, title="Cities")
    key = pd.read_csv(tmp_path / "tables" / "names_in_figures.csv").set_index("Name")["In figures"]
    assert style.short_names(names) == list(key[names])
    assert key.is_unique
    assert all(map(str.isascii, key))


def test_long_names_that_differ_in_the_middle_can_be_told_apart():
    names = [f"General hospital of the {n} district, outpatients" for n in ("north", "south")]
    north, south = style.short_names(names)
    assert ("north" in north, "south" in south) == (True, True)


def test_every_output_names_the_clear_failure_first_and_lists_what_is_too_small(tmp_path, capsys):
    site = np.repeat(["east", "island", "tiny"], [200, 18, 3])
    labels = np.arange(221) % 2
    report = FairnessReport(labels, labels ^ (site == "island"), groups={"site": site})
    write_report(report, tmp_path, title="Sites")
    print_report(report)
    manifest = {"classes": ["0", "1"], "crop": {"size": 8, "grey": False}, "landmarks": None}
    results = {"Results": report.to_dict()}
    card = model_card(title="Sites", manifest=manifest, facts={}, notes=[], results=results)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in (page, capsys.readouterr().out, card):
        assert re.findall(r"site = (\w+)", text)[0] == "island"
        assert re.search(r"Too small to judge[^:]*: site = tiny \(about 17 more\)\.", text)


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
