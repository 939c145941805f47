"""Columns in which the user says what became of each case."""

import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb
from tests.field.imports.helpers import DONE


def test_forgetting_the_outcome_column_one_week_pays_nobody(record):
    text = "SubmissionDate,caseid,reached,KEY\n2027-01-05,c1,1,a\n2027-01-05,c2,2,b\n"
    assert record(text, "--outcome reached --success 1") == {"c1": DONE, "c2": "unknown"}
    assert "was unknown in an earlier import" in record(text, refused=True)
    on_the_web_that_evening = "EndDate,Finished,ExternalReference\n2027-01-05,1,c2\n"
    assert record(on_the_web_that_evening)["c2"] == DONE


@pytest.mark.parametrize("success", ["Yes", "2"])
def test_under_value_labels_1_need_not_mean_yes(record, success):
    table = pd.DataFrame({"case_id": ["c1", "c2"], "done": [1, 2], "date": "2027-01-05"})
    pyreadstat.write_sav(table, "o.sav", variable_value_labels={"done": {1: "No", 2: "Yes"}})
    assert record(None, f"--outcome done --success {success}", name="o.sav") == {"c2": DONE}


def test_aapor_codes_that_a_workbook_holds_as_whole_numbers(record):
    table = pd.DataFrame({"case_id": ["c1", "c2", "c3", "c4"], "outcome": [1.1, 2.0, 3.0, 4.0]})
    table.assign(date="2027-01-05").to_excel("o.xlsx", index=False)
    found = {"c1": DONE, "c2": "other", "c3": "unknown", "c4": "ineligible"}
    assert record(None, name="o.xlsx") == found
    assert record("case_id,outcome\nc5,2.0\nc6,4.0\n") == found | {
        "c5": "other",
        "c6": "ineligible",
    }


def test_a_break_off_counts_as_a_refusal_but_may_be_followed_up(record):
    follow_up = {"amounts": [10]}
    text = "case_id,outcome,date\nc1,break-off,2027-01-05\nc2,refusal,2027-01-05\n"
    found = record(text, "--up-to-date", batches=2, release=[1], follow_up=follow_up)
    assert found == {"c1": "refusal", "c2": "refusal"}
    again = set(bb.Campaign.open("study.db").assign("2027-01-20").case_id)
    assert "c1" in again
    assert "c2" not in again
