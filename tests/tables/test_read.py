import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb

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
