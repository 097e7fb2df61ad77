import csv
import random

import numpy as np
import pandas as pd
import pytest

from fairface_tf.errors import InputError
from fairface_tf.tabular.columns import to_numbers, unify_spelling
from fairface_tf.tabular.labels import read_flags
from fairface_tf.tabular.tables import read_table, write_table

CLEAN = "file,skin_tone,label\na.jpg,NA,1\nb.jpg,None,\n"


def read(tmp_path, content, required=()):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, required)


def column(*cells):
    return pd.Series(cells, index=range(2, 2 + len(cells)), name="score", dtype=str)


@pytest.mark.parametrize("required", [(), ("Label",)])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("None,", "None"),
        CLEAN.replace("file,skin_tone", '"FILE", " Skin  Tone"'),
        "\ufeff" + CLEAN,
        "sep=|\n" + CLEAN.replace(",", "|"),
        "Label\n\n" + CLEAN,
        "Faces of March,,\n,,\n" + CLEAN,
        "Faces, March\n" + CLEAN.replace(",", ";"),
        CLEAN + "Total,,1\nAverage:,,0.5\n",
        CLEAN.encode("utf-16"),
        CLEAN.replace("b.jpg", "file,skin_tone,label\nb.jpg"),
    ],
)
def test_saved_forms_read_as_the_clean_one(tmp_path, text, required):
    assert read(tmp_path, text, required).to_dict("list") == {
        "file": ["a.jpg", "b.jpg"],
        "skin_tone": ["NA", "None"],
        "label": ["1", ""],
    }


def test_the_index_is_the_line_in_the_file(tmp_path):
    assert list(read(tmp_path, 'Title\na,b\n1,"two\nlines"\n\n3,4\n').index) == [3, 6]


def test_many_rows_long_cells_and_no_rows(tmp_path):
    table = read(tmp_path, ",b\n" + "1,2\n" * 12_000 + "3," + "7 " * 20_000)
    assert (list(table), table.index[-1]) == (["unnamed_1", "b"], 12_002)
    assert len(table["b"].iloc[-1]) == 39_999
    assert read(tmp_path, "a,b\n").shape == (0, 2)
    assert read(tmp_path, "a\n1\n2\n")["a"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("file,lable\na,1\n", "no column 'label'. Did you mean 'lable'"),
        ("label,Label \n1,0\n", "2 columns named 'label'"),
        ("file,label\na,1\nb,1,2\n", "line 3: 3 cells"),
        ('file,label\na,1\n"b,1\nc,0\n', "line 3: check the quotes"),
        ("file,label\nМосква,1\nКазань,0\n".encode("cp1251"), "not UTF-8"),  # noqa: RUF001
        ("file,label\n東京,1\n大阪,0\n".encode("cp932"), "not UTF-8"),
        ("file,label\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, ["label"])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "@x", "-1", "-2+3"], "b": [-1.5, np.nan, 2, 3]})
    write_table(tmp_path / "out.csv", table)
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["'=a", "b"], ["'=1+1", "-1.5"], ["'@x", ""], ["-1", "2.0"], ["'-2+3", "3.0"]]


@pytest.mark.parametrize("seed", range(30))
def test_any_text_survives_a_round_trip(tmp_path, seed):
    rng = random.Random(seed)

    def cells():
        return ["".join(rng.choices("'\"=+-@1a,;\t\n\r é", k=rng.randrange(6))) for _ in range(40)]

    table = pd.DataFrame({"id": [str(i) for i in range(40)], "x": cells(), "y": cells()})
    write_table(tmp_path / "out.csv", table)
    assert read_table(tmp_path / "out.csv").to_dict("list") == table.map(str.strip).to_dict("list")


def test_numbers():
    assert to_numbers(column("0,25", "1,234", "-1e-2", "", "50 %")) == pytest.approx(
        [0.25, 1.234, -0.01, np.nan, 0.5], nan_ok=True
    )
    assert to_numbers(column("1.234", ".5")).tolist() == [1.234, 0.5]


@pytest.mark.parametrize(
    "cells", [("1", "1,234"), ("0,5", "1.234"), ("1", "high"), ("1", "1.234,5")]
)
def test_doubtful_numbers_are_refused_with_their_line(cells):
    with pytest.raises(InputError, match=f"Line 3, column 'score': '{cells[1]}'"):
        to_numbers(column(*cells))


def test_the_commonest_spelling_wins_whatever_the_order():
    cells = ["east  asian", "East Asian", "East Asian", "1.0", "1", "", "1.5"]
    expected = ["East Asian"] * 3 + ["1", "1", "", "1.5"]
    assert unify_spelling(column(*cells)).tolist() == expected
    assert unify_spelling(column(*cells[::-1])).tolist() == expected[::-1]


@pytest.mark.parametrize("pair", [("1", "0"), ("1.0", "-1"), ("TRUE", "false"), ("Yes", "no")])
def test_flags(pair):
    assert read_flags(pair) == dict(zip(pair, [True, False], strict=True))


@pytest.mark.parametrize("cells", [("-1", "0", "1"), ("yes", "maybe"), ("0", "2"), ("",)])
def test_other_columns_are_not_flags(cells):
    assert read_flags(cells) is None
