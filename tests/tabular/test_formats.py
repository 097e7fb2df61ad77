from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fairface_tf.errors import InputError
from fairface_tf.tabular.tables import read_table


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("rows", [1, 5000])
@pytest.mark.parametrize(
    "sites", ["Zürich Besançon", "São_Paulo Málaga", "Malmö Århus", "Genève", "Côte_d\u2019Ivoire"]
)
def test_excels_encodings(tmp_path, encoding, rows, sites):
    cells = ["Leeds"] * rows + sites.split()
    text = "label;score;site\r\n" + "".join(f"1;0,25;{site}\r\n" for site in cells)
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_table(tmp_path / "t.csv", ["label"])["site"].tolist() == cells


def test_a_workbook_reads_as_it_looks(tmp_path):
    path, day = tmp_path / "t.xlsx", datetime(2024, 3, 9)
    rows = [["Results"], [], ["Label", "site", "score", "ok", "day"], [1, "NA", 0.25, True, day]]
    rows += [[0.0, None, 1e-7, False, None], ["Total", None, 0.25]]
    book = workbook(path, notes=[["Read me"]], data=rows, old=[["label"], [5]])
    with pytest.raises(InputError, match="several sheets that could be the table: data, old"):
        read_table(path, ["label"])
    book["old"].sheet_state = "hidden"
    book["data"].merge_cells("B4:B5")
    book.save(path)
    table = read_table(path, ["label"])
    assert list(table.index) == [4, 5]
    assert table.values.tolist() == [
        ["1", "NA", "0.25", "True", "2024-03-09"],
        ["0", "NA", "1e-07", "False", ""],
    ]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_typed_formats_become_text(tmp_path, suffix):
    columns = {"Label": pd.array([1, None], "Int64"), "site": pd.Categorical(["NA", " b"])}
    table = pd.DataFrame({**columns, "p": [0.25, np.nan], "box": [[1, 2], [3, 4]]}, index=[7, 3])
    path = tmp_path / f"t.{suffix}"
    if suffix == "parquet":
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=True)
    assert read_table(path, ["label"]).to_dict("list") == {
        "label": ["1", ""],
        "site": ["NA", "b"],
        "p": ["0.25", ""],
    }


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("text", ["label\n1\n", ""])
def test_a_damaged_file_is_named(tmp_path, suffix, text):
    (tmp_path / f"t.{suffix}").write_text(text)
    with pytest.raises(InputError, match=rf"t\.{suffix}"):
        read_table(tmp_path / f"t.{suffix}")


def test_a_repeated_column_matters_only_where_it_is_used_and_differs(tmp_path):
    (tmp_path / "t.csv").write_text("label,note,label,note\n1,a,1,b\n")
    assert list(read_table(tmp_path / "t.csv", ["label"])) == ["label", "note#1", "note#2"]
    with pytest.raises(InputError, match="2 columns named 'note'"):
        read_table(tmp_path / "t.csv", optional=["note"])


def test_a_class_that_is_called_average_is_no_total(tmp_path):
    (tmp_path / "t.csv").write_text("label,score\naverage,1\ngood,2\naverage,3\n")
    assert len(read_table(tmp_path / "t.csv")) == 3
