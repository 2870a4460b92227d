"""Files as people save them give the clean file's values, or a message that names the cause."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from methodsim import InputError
from methodsim.reading import FileOptions, read_sheet
from methodsim.reporting.csv import write_csv

CLEAN = "id,Größe,score\nMüller,1.5,2\nCafé,-2.25,\nØrn,1234.5,4\n"
EXPECTED = pd.DataFrame(
    {"id": ["Müller", "Café", "Ørn"], "Größe": [1.5, -2.25, 1234.5], "score": [2, np.nan, 4]}
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN).encode(),
    "old Mac lines": CLEAN.replace("\n", "\r").encode(),
    "German Excel": GERMAN.encode("cp1252"),
    "thousands": GERMAN.replace("1234", "1.234").encode(),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": ("Survey of 2026,,\n,,\n" + CLEAN + ",,\n\nSource: our own\n").encode(),
    "title of two cells": ("Exported,today\n" + CLEAN).encode(),
    "separator line": ("sep=;\n" + GERMAN).encode(),
    "NA and padding": CLEAN.replace(",\n", ",NA\n").replace(",", " , ").encode(),
    "SPSS blanks": CLEAN.replace(",\n", ", \n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
}


def table(path, **options):
    sheet = read_sheet(path, FileOptions(**options))
    columns = [sheet.values(position) for position in range(len(sheet.names))]
    return pd.concat(columns, axis=1).reset_index(drop=True)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "f.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path / "f.csv"

    return save


@pytest.mark.parametrize("name", SAVED)
def test_text_files(saved, name):
    pd.testing.assert_frame_equal(table(saved(SAVED[name])), EXPECTED)


def test_excel(tmp_path):
    with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
        EXPECTED.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "A title"
        EXPECTED.to_excel(book, sheet_name="Other")
    pd.testing.assert_frame_equal(table(tmp_path / "f.xlsx", sheet="Data"), EXPECTED)
    with pytest.raises(InputError, match=r"several sheets \(Data, Other\)"):
        table(tmp_path / "f.xlsx")


def test_a_merged_label_belongs_to_each_of_its_rows(tmp_path):
    data = pd.DataFrame({"block": ["a", "a", "b"], "plot": [1.0, 2, 3], "y": [4.0, 5, 6]})
    data.set_index(["block", "plot"]).to_excel(tmp_path / "f.xlsx", merge_cells=True)
    pd.testing.assert_frame_equal(table(tmp_path / "f.xlsx"), data)


def test_spss_gives_codes_and_honours_declared_missing_values(tmp_path):
    labels, missing = {"score": {2: "agree"}}, {"score": [99]}
    data = EXPECTED.fillna(99).astype({"id": object})
    pyreadstat.write_sav(
        data, tmp_path / "f.sav", variable_value_labels=labels, missing_ranges=missing
    )
    pd.testing.assert_frame_equal(table(tmp_path / "f.sav"), EXPECTED)


def test_parquet(tmp_path):
    EXPECTED.astype({"id": "category", "score": "Int64"}).to_parquet(tmp_path / "f.parquet")
    pd.testing.assert_frame_equal(table(tmp_path / "f.parquet"), EXPECTED)


@pytest.mark.parametrize("ending", ["xlsx", "sav", "parquet"])
def test_a_damaged_file(tmp_path, ending):
    (tmp_path / f"f.{ending}").write_text(CLEAN)
    with pytest.raises(InputError, match="cannot be read"):
        table(tmp_path / f"f.{ending}")


BAD = {
    "a,b\n1,2\n2,x\n3,4\n": "line 3, column 'b': 'x' is not a number",
    "a;b\n1;1.234\n2;2.500\n": "'1.234' may be a decimal or a number of thousands",
    "a;b\n1;1.5\n2;2,5\n": "line 3, column 'b': '2,5' is not a number",
    "a,b\n1,2\n3,4\n5,6,7\n": "line 4 has 3 cells",
    "1,2\n3,4\n": "no header",
    "a,b\nx,1\ny,2\nTotal,3\n": "line 4 starts with 'Total'",
    "sex,b\nMale,1\nmale,2\n": "'male' and 'Male' differ only in case",
    "day,b\n01/02/2024,1\n03/04/2024,2\n": "Set `day_first`",
    "a,b\n": "no rows",
    "": "is empty",
}


@pytest.mark.parametrize("text", BAD, ids=list(BAD.values()))
def test_what_is_ambiguous_or_wrong_is_named(saved, text):
    with pytest.raises(InputError, match=re.escape(BAD[text])):
        table(saved(text))


def test_options_settle_it(saved):
    assert table(saved("a;b\n1;1.234\n"), decimal=",").b[0] == 1234
    assert table(saved("a;b\n1,5;1.234\n")).b[0] == 1234
    assert table(saved("d,b\n01/02/2024,1\n"), day_first=True).d[0] == pd.Timestamp("2024-02-01")
    found = table(saved("a,b\n99,refused\n1,-9.0\n2,3\n"), missing=[99, -9, "refused"])
    assert found.isna().sum().tolist() == [1, 2]


def test_columns_by_name_in_any_case_and_labels_as_typed(saved):
    sheet = read_sheet(saved("Node ID,x,x\n007,1,2\n7,3,4\n"))
    assert sheet.labels("node id").tolist() == ["007", "7"]
    with pytest.raises(InputError, match="Did you mean 'Node ID'"):
        sheet.labels("nodeid")
    with pytest.raises(InputError, match="2 columns named 'x'"):
        sheet.numbers("x")


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    labels = ["=1+1", "+cmd", "-2+3", "@x", " =a", "-0.5 1", "plain"]
    write_csv(tmp_path / "f.csv", pd.DataFrame({"=name": labels, "x": -1.5}))
    back = pd.read_csv(tmp_path / "f.csv")
    assert back["'=name"].tolist() == ["'" + label for label in labels[:5]] + labels[5:]
    assert (back.x == -1.5).all()
