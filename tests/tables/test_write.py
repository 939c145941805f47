import csv

import openpyxl
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.tables.read import read_table
from bayesbandit.tables.values import ids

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
