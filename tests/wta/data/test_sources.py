"""Several files and ledgers, read as one."""

import io

import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb
from tests.helpers import PACKAGES, campaign, run_weeks
from tests.wta.data.helpers import COLUMNS, COUNTS, understood


def test_files_with_their_own_names_codes_and_layout_read_as_one(tmp_path, cli):
    people = pd.DataFrame(
        {
            "arm": [1, 1, 2, 2, 2],
            "AGE": ["Young", "OLD", "Old", "old", "young"],
            "res": [2, 1, 1, 2, 1],
        }
    )
    labels = {"arm": {1: "No incentive", 2: "Ten dollars"}, "res": {1: "yes", 2: "no"}}
    pyreadstat.write_dta(people, "2024.dta", variable_value_labels=labels)
    COUNTS.assign(no=COUNTS.n - COUNTS.done).drop(columns="n").to_csv("later.csv", index=False)
    amounts = {"dollars": {"no incentive": 0, "Ten dollars": 10}}
    older = bb.WaveFile("2024.dta", rename={"arm": "dollars", "res": "done"}, recode=amounts)
    found = understood([older, "later.csv"], trials=None, failures="no")

    by_hand = pd.DataFrame(
        {
            "year": 2024,
            "age": ["young", "old", "old", "young"],
            "dollars": [0, 0, 10, 10],
            "n": [1, 1, 2, 1],
            "done": [0, 1, 1, 1],
        }
    )
    pd.testing.assert_frame_equal(found, understood(pd.concat([by_hand, COUNTS])))
    shown = cli(
        "inspect 2024.dta later.csv --amount dollars --response done --failures no --group age "
        "--wave year --rename 2024.dta:arm=dollars --rename 2024.dta:res=done --format csv "
        "--recode '2024.dta:dollars:No incentive=0' --recode '2024.dta:dollars:Ten dollars=10'"
    )
    printed = pd.read_csv(io.StringIO(shown.out), dtype={"wave": str})
    pd.testing.assert_frame_equal(printed, found, check_dtype=False)


def test_a_ledger_is_a_wave_under_the_users_own_names(ledger):
    running = run_weeks(campaign(ledger, pay_late=False), 4)
    file = bb.WaveFile(ledger, rename={"group": "age"}, values={"year": 2027})
    cells = bb.read_waves([COUNTS, file], **COLUMNS, timing="prepaid")
    found, cases = cells.as_understood().query("wave == '2027'"), running.export_cases()
    by_hand = cases.groupby(["group", "amount"]).completed.agg(["size", "sum"])
    assert (
        found.groupby(["group", "amount"])[["trials", "completes"]].sum().to_numpy() == by_hand
    ).all(axis=None)
    assert set(found.timing) == {"", "promised"}
    assert (cells.currency, cells.levels("batch")) == ("USD", ["1", "2", "3", "4"])
    with pytest.raises(bb.InputError, match="different currencies: EUR, USD"):
        bb.read_waves([COUNTS, file], **COLUMNS, currency="EUR")


def test_a_ledger_with_two_part_offers_is_not_read_as_one_amount(ledger):
    running = run_weeks(campaign(ledger, **PACKAGES, pay_late=False), 2)
    with pytest.raises(bb.InputError, match="had two parts"):
        bb.read_waves(running, amount="after", response="done")
    assert bb.read_waves(running, amount="after", prepaid="now", response="done").has_two_parts


def test_one_file_is_not_counted_twice(tmp_path):
    COUNTS.to_csv(tmp_path / "a.csv")
    with pytest.raises(bb.InputError, match="given twice"):
        understood([tmp_path / "a.csv", tmp_path / "." / "a.csv"])


def test_ledgers_keep_their_own_timing_and_are_counted_once(tmp_path):
    gift, promise = (
        run_weeks(campaign(tmp_path / f"{payment}.db", payment=payment, pay_late=False), 2)
        for payment in ("prepaid", "promised")
    )
    columns = {"amount": "amount", "response": "completed", "trials": "invited"}
    assert bb.read_waves([gift, promise], **columns).levels("timing") == ["prepaid", "promised"]
    with pytest.raises(bb.InputError, match="how the other files' amounts were paid"):
        bb.read_waves([gift, promise.export_wave()], **columns)
    with pytest.raises(bb.InputError, match="Give only one of them"):
        bb.read_waves([promise, promise.export_wave()], **columns)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (COUNTS.assign(age=[1, 2, 1, 2]), "code 'age' differently"),
        (COUNTS.drop(columns="age"), "no column 'age'. If it goes by another name"),
        (COUNTS.rename(columns={"n": "sent"}), "is not a yes or a no"),
        (COUNTS.assign(dollars=["none", "none", "high", "high"]), "give each label an amount"),
        (bb.WaveFile(COUNTS, values={"year": 2020}), "needs no value"),
    ],
)
def test_a_file_that_does_not_fit_the_others_is_refused(other, message):
    with pytest.raises(bb.InputError, match=message):
        understood([COUNTS, other])


def test_a_mistyped_wave_is_not_taken_for_a_column_that_files_lack():
    with pytest.raises(bb.InputError, match="None of the files has a column 'yaer'"):
        understood([COUNTS, COUNTS.assign(year=2026)], wave="yaer")
