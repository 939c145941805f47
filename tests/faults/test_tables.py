"""Invented past waves, answers and margins that are easy to misread."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from openpyxl import load_workbook

import bayesbandit as bb
from tests.helpers import day, outcomes, study

INPUTS = Path(__file__).parent / "inputs"
COUNTS = "--amount dollars --response completed --trials invited"
PEOPLE = "--amount dollars --response done"


@pytest.fixture
def inspect(cli):
    """Gives the counts or, if the file is to be `refused`, the message."""

    def run(file, options, refused=False):
        if "\n" in file:
            Path("waves.csv").write_text(file, "utf-8")
        path = "waves.csv" if "\n" in file else file if Path(file).exists() else INPUTS / file
        said = cli(f"inspect '{path}' {options} --format json", 2 * refused)
        return said.err if refused else pd.read_json(io.StringIO(said.out))

    return run


def in_all(counts):
    return counts.trials.sum(), counts.completes.sum()


def labelled(values, labels):
    table = pd.DataFrame({"x": values, "dollars": np.resize([0, 5], len(values)), "done": 1})
    pyreadstat.write_sav(table, "w.sav", variable_value_labels={"x": labels})
    return "w.sav"


def test_labelled_arms_are_no_amounts(inspect):
    refusal = inspect("arm_codes.dta", "--amount arm --response done", refused=True)
    assert "Control, Low, High" in refusal
    assert '--recode "arm:Control=AMOUNT"' in refusal
    recode = "--recode arm:Control=0 --recode arm:Low=5 --recode arm:High=20"
    assert set(inspect("arm_codes.dta", f"--amount arm --response done {recode}").amount) == {
        0,
        5,
        20,
    }
    assert "'No incentive'" in inspect("arm_message.dta", "--amount arm --response done", True)


@pytest.mark.parametrize(
    ("labels", "amounts"),
    [
        ({0: "No incentive", 1: "Five dollars", 2: "Twenty dollars"}, None),
        ({1: "Arm 1", 2: "Arm 2", 3: "ARM 3"}, None),
        ({1: "1. Control", 2: "2. Low", 3: "3. High"}, None),
        ({0: "Control", 1: "Treated"}, None),
        ({1: "TRT1", 2: "TRT2", 3: "TRT3"}, None),
        ({0: "Letter only", 5: "$5", 10: "USD 10"}, [0, 5, 10]),
        ({1: "$0", 2: "$5 gift card", 3: "$1,000.50"}, [0, 5, 1000.5]),
        ({0: "No incentive", 5: "Five dollars", 20: "$20 gift card"}, [0, 5, 20]),
        ({1: "$0", 2: "$2.50", 3: "$10"}, [0, 2.5, 10]),
        ({0: "None", 1: "$5", 2: "$10"}, [0, 5, 10]),
    ],
)
def test_a_code_is_an_amount_only_if_its_label_says_so(inspect, labels, amounts):
    found = inspect(labelled(list(labels), labels), "--amount x --response done", amounts is None)
    assert (
        "is a code, not a quantity" in found if amounts is None else list(found.amount) == amounts
    )


def test_recoding_some_labels_leaves_the_others_as_they_were(inspect):
    file = labelled([0, 5, 10], {0: "Control", 5: "Low", 10: "High"})
    counts = inspect(file, "--amount x --response done --recode x:Low=10 --recode x:High=20")
    assert counts.amount.tolist() == [0, 10, 20]


def test_a_labelled_code_among_numbers_is_a_missing_value(inspect):
    refusal = inspect("labelled_number.dta", f"{PEOPLE} --covariate age", refused=True)
    assert "'missing' (code -9) has no value" in refusal
    options = {"amount": "dollars", "response": "done", "drop_incomplete": True}
    cells = bb.read_waves(INPUTS / "labelled_number.dta", covariates=["age"], **options)
    assert cells.ranges == {"age": (18, 79)}


@pytest.mark.parametrize(
    ("values", "labels", "reach"),
    [
        ([1, 2, 3, 4, 5, 6], {6: "Don't know"}, (1, 5)),
        ([0, 1, 2, 3, -1], {-1: "Proxy"}, (0, 3)),
        ([18, 30, 45, 90], {90: "90 or older"}, (18, 90)),
        ([0, 1, 2, 40, 89], {0: "Under a year", 89: "89 plus"}, (0, 89)),
        ([1, 2, 3, 4, 5], {1: "Not at all", 5: "Very"}, (1, 5)),
        ([1, 2, 3], {1: "1", 2: "2", 3: "3"}, None),
        ([1, 2, 9], {1: "Male", 2: "Female", 9: "Refused"}, None),
    ],
)
def test_which_labelled_covariates_are_numbers(cli, values, labels, reach):
    options = {"amount": "dollars", "response": "done", "drop_incomplete": True}
    cells = bb.read_waves(labelled(values, labels), covariates=["x"], **options)
    assert cells.ranges.get("x") == reach


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([18, 40, 79], [999]),
        ([18, 40, 79], [-9, -8]),
        ([0, 5, 10], [-99, 9999]),
        ([1, 2, 3, 4, 5], [8, 9]),
        ([0, 3, 10], [77, 88, 99]),
        ([18, 40, 79, 99], []),
        ([-3, -2, -1, 0, 1, 2, 3], []),
        ([-1, 1], []),
        ([-5, 0, 5], []),
        ([0, 2, 4, 8], []),
        ([0, 25, 50, 99], []),
        ([0, 99], []),
        ([0, 5, 10, 500], []),
    ],
)
def test_sentinels_are_asked_about(values, codes):
    def reach(sentinels):
        rows = pd.DataFrame({"x": values + codes, "pay": 0, "done": 1})
        options = {"drop_incomplete": True, "read": bb.ReadOptions(sentinels=sentinels)}
        return bb.read_waves(
            rows, amount="pay", response="done", covariates=["x"], **options
        ).ranges["x"]

    assert reach("keep") == (min(values + codes), max(values + codes))
    assert reach("missing" if codes else None) == (min(values), max(values))
    if codes:
        with pytest.raises(bb.InputError, match=f"'{codes[0]}' lies far.*sentinels='missing'"):
            reach(None)


def test_a_sentinel_among_amounts(inspect):
    assert "'999' lies far" in inspect("dollars,done\n0,1\n5,0\n999,1\n", PEOPLE, refused=True)


def test_a_sentinel_is_not_averaged_into_an_item(cli):
    answers = pd.read_csv(INPUTS / "missing_code.csv")
    design = study(amounts=[5], groups={}, batches=1, release=[1], pay_late=False)
    running = bb.Campaign.create("study.db", design, answers[["case_id"]])
    running.record(outcomes(running.assign(day(0)).case_id), day(7), up_to_date=True)
    line = f"report study.db --answers '{INPUTS / 'missing_code.csv'}' --item trust"
    assert "'-99' lies far" in cli(line, 2).err
    read = bb.ReadOptions(sentinels="missing")
    found = running.results(frame=answers, columns=["trust"], read=read).bias
    assert found.frame_before.tolist() == pytest.approx([3.0])


BY_REGION = (
    "region,dollars,invited,completed\n"
    "North,0,50,5\nSouth,0,70,9\nEngland,0,120,14\nWales,0,30,4\nBritain,0,150,18\n"
    "North,5,50,8\nSouth,5,70,15\nEngland,5,120,23\nWales,5,30,7\nBritain,5,150,30\n"
)


@pytest.mark.parametrize(
    ("file", "options", "people"),
    [
        ("totals_all.csv", "", (400, 70)),
        ("totals_all.csv", "--group sex", (400, 70)),
        (BY_REGION, "", (300, 48)),
        (
            "by,level,dollars,invited,completed\nsex,f,0,60,7\nsex,m,0,40,3\nsex,f,5,60,15\n"
            "sex,m,5,40,5\nage,young,0,30,2\nage,old,0,70,8\nage,young,5,30,9\nage,old,5,70,11\n",
            "",
            (200, 30),
        ),
        ("arm,dollars,invited,completed\na,0,100,10\nb,5,100,20\n,5,200,30\n", "", (200, 30)),
        ("sex,dollars,invited,completed\nf,0,99,10\nm,0,99,20\nAll,0,200,30\n", "", (198, 30)),
        (
            "site,dollars,invited,completed\na,0,100,10\nb,0,100,12\nc,0,200,22\nTotal,0,400,44\n",
            "",
            (400, 44),
        ),
        ("sex,dollars,invited,completed\n,0,50,9\nf,0,20,4\nm,0,30,5\n", "", (50, 9)),
        ("dollars,invited,completed\n0,100,10\n5,100,20\nOverall,200,30\n", "", (200, 30)),
    ],
)
def test_rows_that_sum_others_under_any_name(inspect, file, options, people):
    assert "--totals drop" in inspect(file, f"{COUNTS} {options}", refused=True)
    assert in_all(inspect(file, f"{COUNTS} {options} --totals drop")) == people


@pytest.mark.parametrize(
    "rows",
    [
        "a,0,200,30\nb,5,100,12\nc,10,100,18\n",  # a control arm as large as the others together
        "a,0,200,20\nb,0,100,8\nc,0,100,9\na,5,200,30\nb,5,100,15\nc,5,100,18\n",
    ],
)
def test_sums_that_agree_only_overall_are_chance(inspect, rows):
    counts = inspect(f"site,dollars,invited,completed\n{rows}", COUNTS)
    assert counts.trials.sum() == 400 * rows.count("a,")


def test_merged_cells(inspect):
    assert in_all(inspect("merged_cells.xlsx", f"{COUNTS} --group age")) == (400, 80)
    as_text = pd.read_excel(INPUTS / "merged_cells.xlsx", engine="openpyxl").to_csv(index=False)
    assert "merged cell" in inspect(as_text, f"{COUNTS} --group age --drop-incomplete", True)
    book = load_workbook(INPUTS / "merged_cells.xlsx")
    book.active.merge_cells("C2:C3")
    book.save("shared_count.xlsx")
    assert "merged with the count above" in inspect("shared_count.xlsx", COUNTS, refused=True)
    renamed = f"{COUNTS.replace('invited', 'n')} --rename invited=n"
    assert "merged with the count above" in inspect("shared_count.xlsx", renamed, refused=True)


def test_ranges_that_a_spreadsheet_made_dates_of(inspect):
    assert "made dates of 5-9, 10-14" in inspect("age_as_date.xlsx", f"{COUNTS} --group age", True)
    resaved = "age,dollars,done\n0-4,0,1\n9-May,0,1\nOct-14,5,0\n"
    assert "'9-May' stands among ranges" in inspect(resaved, f"{PEOPLE} --group age", True)


@pytest.mark.parametrize(
    "rows",
    [
        "Region,Incentive in dollars,Invited,Completed\nnorth,0,10,1\nsouth,5,10,2\n",
        "north,0,10,1\nregion,dollars,invited,completed\nsouth,5,10,2\n",
        "north,0,10,1\nsouth,5,10,2\n\nExported 2027-01-05\n",
        "north,0,10,1\nsouth,5,10,2\nNote: wave 1, wave 2, wave 3, 4, 5\n* of those reached\n",
    ],
)
def test_furniture_is_not_data(inspect, rows):
    assert in_all(inspect(f"region,dollars,invited,completed\n{rows}", COUNTS)) == (20, 3)


@pytest.mark.parametrize(
    "rows",
    [
        "test,a@example.org\nc1,c1@example.org\nc2,c2@example.org\n",
        "c1,c1@example.org\nc2,c2@example.org\n\nc3,\n",
        "c1,c1@example.org\nc2,c2@example.org\nWard 3 East,\n",
        "c1,c1@example.org\nc2,c2@example.org\n*West Coast,c3@example.org\n",
    ],
)
def test_unusual_cases_are_not_furniture(cli, rows):
    Path("frame.csv").write_text(f"case_id,email\n{rows}")
    assert len(bb.Contacts("frame.csv").ids) == 3


def test_a_first_case_without_numbers_is_no_second_header(cli):
    rows = "KXQP,Rose Cottage,unknown\nA7B2,12 High St,555\nC9D1,3 Low Rd,556\n"
    Path("frame.csv").write_text(f"case_id,address,phone\n{rows}")
    assert len(bb.Contacts("frame.csv").ids) == 3


def test_margins_as_statistical_offices_publish_them(cli):
    line = f"init --frame '{INPUTS / 'frame_margins.csv'}' --group age --group sex --margins"
    assert "margin,level,share" in cli(f"{line} '{INPUTS / 'margins_download.csv'}'", 2).err
    cli(f"{line} '{INPUTS / 'margins_footnote.csv'}'")
    assert bb.Study.load("study.toml").margins == {
        "sex": {"Male": 0.49, "Female": 0.51},
        "age": {"18 to 34 years": 0.28, "35 to 64 years": 0.48, "65 years and over": 0.24},
    }
