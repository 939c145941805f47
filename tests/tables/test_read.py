import io
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb
from bayesbandit.tables.read import read_table

CLEAN = "region,amount,done\nEspaña,0,0\nEspaña,2.5,1\nNA,1000,1\nNone,2.5,0\nEspaña,2.5,0\n"
EXPECTED = [("España", 0, 1, 0), ("España", 2.5, 2, 1), ("NA", 1000, 1, 1), ("None", 2.5, 1, 0)]
TABLE = pd.DataFrame(
    {
        "region": ["España", "España", "NA", "None", "España"],
        "amount": [0, 2.5, 1000, 2.5, 2.5],
        "done": [0, 1, 1, 0, 0],
    }
)


def counts(path, **options):
    cells = bb.read_waves(
        path, amount="amount", response="done", groups=["region"], **options
    ).as_understood()
    return list(
        cells[["group", "amount", "trials", "completes"]].itertuples(index=False, name=None)
    )


def written(folder, text, encoding="utf-8"):
    (folder / "waves.csv").write_bytes(text.encode(encoding))
    return folder / "waves.csv"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("2.5", "2,50 €").replace("1000", "1.000,00 €"), "cp1252"),
        (CLEAN.replace("2.5", "$2.50").replace("1000", '"$1,000.00"'), "utf-8"),
        ("Amount\nExported on Monday,,\n\n" + CLEAN.replace("\nNA", "\n,,\n\nNA"), "utf-8"),
        (
            CLEAN.replace("region,amount", " Region , AMOUNT").replace("España,0", " ESPAÑA ,0"),
            "utf-8",
        ),
        (CLEAN.replace(",0\n", ",No\n").replace(",1\n", ",Yes\n"), "utf-8"),
        (CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",1.0\n"), "utf-8"),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, text, encoding):
    assert counts(written(tmp_path, text, encoding)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("w.xlsx", lambda path: TABLE.to_excel(path, index=False, startrow=2)),
        ("w.parquet", TABLE.to_parquet),
        ("w.dta", lambda path: TABLE.to_stata(path, write_index=False, version=118)),
        ("w.sav", lambda path: pyreadstat.write_sav(TABLE, str(path))),
    ],
)
def test_other_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert counts(tmp_path / name) == EXPECTED
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
    with pytest.raises(bb.InputError, match="damaged"):
        counts(tmp_path / name)


def test_spss_labels_and_user_missing_codes(tmp_path):
    table = pd.DataFrame({"region": [1, 2, 1], "amount": [0, 5, 5], "done": [2, 1, 9]})
    labels = {"region": {1: "north", 2: "south"}, "done": {1: "Yes", 2: "No", 9: "Lost"}}
    pyreadstat.write_sav(
        table, str(tmp_path / "w.sav"), variable_value_labels=labels, missing_ranges={"done": [9]}
    )
    with pytest.raises(bb.InputError, match="row 3: the blank cell"):
        counts(tmp_path / "w.sav")
    assert counts(tmp_path / "w.sav", drop_incomplete=True) == [
        ("north", 0, 1, 0),
        ("south", 5, 1, 1),
    ]


@pytest.mark.parametrize(
    ("rows", "message", "options", "result"),
    [
        ('a,"1,000",1', "decimal=", {"read": bb.ReadOptions(decimal=".")}, [("a", 1000, 1, 1)]),
        ("a,5,1\na,5,2", "with success", {"success": 2}, [("a", 5, 2, 1)]),
        ("a,5,1\nTotal,5,1", "totals=", {"read": bb.ReadOptions(totals="drop")}, [("a", 5, 1, 1)]),
        ("a,5,1\na,5,", "row 3.*drop_incomplete=True", {"drop_incomplete": True}, [("a", 5, 1, 1)]),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(tmp_path, rows, message, options, result):
    path = written(tmp_path, f"region,amount,done\n{rows}\n")
    with pytest.raises(bb.InputError, match=message):
        counts(path)
    assert counts(path, **options) == result


def test_another_encoding_on_request(tmp_path):
    path = written(tmp_path, "region,amount,done\nŁódź,5,1\n", "cp1250")
    assert counts(path, read=bb.ReadOptions(encoding="cp1250")) == [("Łódź", 5, 1, 1)]


def test_two_sheets_of_data_must_be_told_apart(tmp_path):
    with pd.ExcelWriter(tmp_path / "w.xlsx") as book:
        TABLE.head(1).to_excel(book, sheet_name="old", index=False)
        TABLE.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(bb.InputError, match="sheet="):
        counts(tmp_path / "w.xlsx")
    assert counts(tmp_path / "w.xlsx", read=bb.ReadOptions(sheet="new")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("region,amount,done\na,1,000,1\nb,5,0\nb,5,0\n", "row 2 has more cells"),
        ("\0\1\2" * 9, "not text"),
        ("region,amount,done\n" + "a,5,1\n" * 50 + "a,1,000,000,1\n", "row 52 has more cells"),
        ('region,amount,done\na,5,1\n"b,5,0\n', "quote that is never closed"),
    ],
)
def test_broken_files(tmp_path, text, message):
    with pytest.raises(bb.InputError, match=message):
        counts(written(tmp_path, text))


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(bb.InputError, match="limit of 1 GB"):
        counts(tmp_path / "big.csv")


def texts(path, name, **options):
    column = read_table(path, [name], bb.ReadOptions(**options)).column(name)
    return column.spread(column.texts()).tolist()


def test_r_files_keep_their_labels_dates_and_blanks():
    folder = Path(__file__).parent / "r"
    expected = {
        "case_id": ["007", "José", ""],
        "outcome": ["complete", "refusal", ""],
        "arm": ["No incentive", "Ten dollars", ""],
        "count": ["1", "2", "3"],
        "tries": ["1", "", "3"],
        "done": ["True", "False", ""],
        "date": ["2027-01-05", "2027-01-06", ""],
        "time": ["2027-01-05 21:00:00-05:00", "2027-01-06 09:00:00-05:00", ""],
    }
    for name, cells in expected.items():
        assert texts(folder / "outcomes.rds", name) == cells
    with pytest.raises(bb.InputError, match=r"row 2.*could not be read"):
        texts(folder / "outcomes.rds", "flawed")
    assert texts(folder / "outcomes.rds", "flawed", encoding="cp1252")[1] == "cé"
    with pytest.raises(bb.InputError, match="holds the tables outcomes, other"):
        texts(folder / "two.rda", "amount")
    assert texts(folder / "two.rda", "amount", sheet="other") == ["0", "5"]


def test_a_zip_with_one_table_in_it(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("readme.txt", "Made on Monday")
        archive.writestr("__MACOSX/._waves.csv", "\0")
        archive.writestr("data/waves.csv", CLEAN)
    assert counts(path) == EXPECTED
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("repeat.csv", "a,b\n")
    with pytest.raises(bb.InputError, match=r"data/waves\.csv, repeat\.csv\. Pick one"):
        counts(path)
    assert counts(path, read=bb.ReadOptions(sheet="data/waves.csv")) == EXPECTED


@pytest.mark.parametrize("name", ["waves.tsv", "waves.txt"])
def test_tabs_separate_even_where_commas_are_more(tmp_path, name):
    lines = CLEAN.replace(",", "\t").splitlines()
    (tmp_path / name).write_text("\n".join(line + "\ta, b, c, d" * 50 for line in lines), "utf-16")
    assert counts(tmp_path / name) == EXPECTED


def test_a_bad_byte_matters_only_in_a_column_that_is_used(tmp_path):
    path, rows = tmp_path / "waves.csv", CLEAN.replace("\n", ",note\n").encode()
    path.write_bytes(rows[:-1] + b"\x81\n")
    assert counts(path) == EXPECTED
    with pytest.raises(bb.InputError, match=r"'note', row 6.*could not be read"):
        texts(path, "note")
    # This byte makes the whole file pass for cp1252, which would garble España.
    path.write_bytes(rows[:-1] + b"\xe9\n")
    assert texts(path, "done") == ["0", "1", "1", "0", "0"]
    with pytest.raises(bb.InputError, match="encoding='utf-8'"):
        counts(path)
    assert counts(path, read=bb.ReadOptions(encoding="utf-8")) == EXPECTED


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_the_same_in_stata_and_spss(tmp_path, suffix):
    path, write = tmp_path / f"w.{suffix}", getattr(pyreadstat, f"write_{suffix}")
    table = TABLE.assign(note="cafX au lait", day=1e15, tea=1)
    shown_as = {"day": "%td" if suffix == "dta" else "DATE11"}
    write(table, str(path), variable_value_labels={"tea": {1: "cafX"}}, variable_format=shown_as)
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert counts(path) == EXPECTED
    with pytest.raises(bb.InputError, match="could not be read"):
        texts(path, "note")
    assert texts(path, "tea", encoding="cp1252")[0] == "café"


@pytest.mark.parametrize(
    ("shown_as", "stored", "read"),
    [
        ("%td", 24476, "2027-01-05"),
        ("%tdDD/NN/CCYY", 24476, "2027-01-05"),
        ("%-td", 24476, "2027-01-05"),
        ("%dM_d,_CY", 24476, "2027-01-05"),
        ("%tcCCYY-NN-DD_HH:MM", 24476.5 * 86_400_000, "2027-01-05 12:00:00"),
        ("%9.0g", 24476, "24476"),
    ],
)
def test_stata_dates_in_any_display_format(tmp_path, shown_as, stored, read):
    table = pd.DataFrame({"date": [stored, None]}, dtype=float)
    pyreadstat.write_dta(table, str(tmp_path / "o.dta"), variable_format={"date": shown_as})
    assert texts(tmp_path / "o.dta", "date") == [read, ""]


def test_spss_dates_and_short_floats(tmp_path):
    table = pd.DataFrame({"day": [date(2027, 1, 5)], "time": [pd.Timestamp("2027-01-05 12:00")]})
    pyreadstat.write_sav(table, str(tmp_path / "o.sav"))
    assert texts(tmp_path / "o.sav", "day") == ["2027-01-05"]
    assert texts(tmp_path / "o.sav", "time") == ["2027-01-05 12:00:00"]
    pd.DataFrame({"code": [2.1, 123456792]}, dtype="float32").to_stata(tmp_path / "o.dta")
    assert texts(tmp_path / "o.dta", "code") == ["2.1", "123456792"]


def test_several_values_can_mean_a_complete_in_past_waves(cli):
    Path("w.csv").write_text("amount,status\n0,web\n0,mail\n0,none\n5,web\n5,mail\n5,mail\n")
    line = "inspect w.csv --amount amount --response status --success web --success mail"
    counts = pd.read_json(io.StringIO(cli(f"{line} --format json").out))
    assert counts.completes.tolist() == [2, 3]
