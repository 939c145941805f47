import csv

import openpyxl
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.cli.output import Format, show
from bayesbandit.tables.parse.values import ids
from bayesbandit.tables.read import read_table

FORMULAS = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "{=1+1}"]
TEXTS = [*FORMULAS, "+15551234567", "007", "-5", "Māori"]
TABLE = pd.DataFrame({"case_id": TEXTS, "amount": 2.5})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "dta", "parquet"])
def test_every_id_survives_the_round_trip(tmp_path, suffix):
    bb.write_table(TABLE, tmp_path / f"t.{suffix}")
    assert (
        ids(read_table(tmp_path / f"t.{suffix}", ["case_id"]).column("case_id")).tolist() == TEXTS
    )


def test_no_cell_is_a_formula(tmp_path):
    bb.write_table(TABLE, tmp_path / "t.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())]
    assert cells[1:5] == [f"'{text}" for text in FORMULAS[:4]]
    assert "+15551234567" in cells
    bb.write_table(TABLE, tmp_path / "t.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {
        "s"
    }


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    (tmp_path / "t.parquet").write_text("old")

    def fail(self, path, **options):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pd.DataFrame, "to_parquet", fail)
    with pytest.raises(bb.InputError, match="No space"):
        bb.write_table(TABLE, tmp_path / "t.parquet")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_csv_opens_as_it_was_meant(tmp_path):
    texts = ["a\r=1+1", "José", "+1 (555) 123-4567", "+44 20-7946 0958"]
    bb.write_table(pd.DataFrame({"text": texts, "n": 1}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["text", *texts]
    bb.write_table(pd.DataFrame({"text": ["plain"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == b"text\nplain\n"


def test_a_workbooks_blanks_are_blank_and_its_failures_are_messages(tmp_path):
    bb.write_table(pd.DataFrame({"text": ["", None], "n": [None, 1.0]}), tmp_path / "t.xlsx")
    rows = openpyxl.load_workbook(tmp_path / "t.xlsx").active.values
    assert list(rows)[1:] == [(None, None), (None, 1)]
    with pytest.raises(bb.InputError, match="Cannot write"):
        bb.write_table(pd.DataFrame([range(20_000)]), tmp_path / "t.xlsx")


@pytest.mark.parametrize("form", list(Format))
def test_no_control_character_reaches_the_terminal(form, capsys):
    show(pd.DataFrame({"na\x1bme": ["\x1b[2Ja\x9b\x07\rb\x7f"]}), form)
    assert all(letter.isprintable() for letter in capsys.readouterr().out.replace("\n", ""))


def test_numbers_are_written_in_full_with_blanks_and_without_a_signed_zero(tmp_path):
    numbers = [-0.0, 0.0, 2.5, None, 1 / 3, 2.5, 1e6]
    bb.write_table(pd.DataFrame({"row": range(7), "x": numbers}), tmp_path / "t.csv")
    written = [line.partition(",")[2] for line in (tmp_path / "t.csv").read_text().splitlines()]
    assert written == ["x", "0", "0", "2.5", "", "0.333333333333333", "2.5", "1000000"]
