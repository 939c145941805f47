"""What each survey platform's export means, and who is owed by it."""

import zipfile
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb
from tests.field.imports.helpers import DONE, IN_QUALTRICS, QUALTRICS

CALLS = """\
SubmissionDate,caseid,call_status,KEY
"Jan 5, 2027 3:04:05 PM",c1,complete,uuid:1
"Jan 5, 2027 3:04:05 PM",c2,refusal,uuid:2
"Jan 5, 2027 3:04:05 PM",c3,2.11,uuid:3
"Jan 5, 2027 3:04:05 PM",c4,non-contact,uuid:4
"Jan 5, 2027 3:04:05 PM",c5,busy,uuid:5
"""
IN_CALLS = {"c1": "complete", "c2": "refusal", "c3": "refusal", "c4": "non-contact"}
EVENTS = """\
record_id,redcap_event_name,survey_timestamp,survey_complete
c1,wave1_arm_1,2026-06-05 10:00:00,2
c1,wave2_arm_1,,0
c2,wave1_arm_1,2026-06-05 10:00:00,2
c2,wave2_arm_1,2027-01-05 10:00:00,2
"""


@pytest.mark.parametrize(
    ("text", "options", "outcomes"),
    [
        (QUALTRICS, "", IN_QUALTRICS),
        (QUALTRICS, "--outcome Consent --success Yes", IN_QUALTRICS | {"c6": "refusal"}),
        (CALLS, "--outcome call_status --success complete", IN_CALLS | {"c5": "unknown"}),
        (CALLS, "--outcome call_status --recode busy=other", IN_CALLS | {"c5": "other"}),
        (CALLS, "--outcome call_status --success complete --success busy", IN_CALLS | {"c5": DONE}),
        (CALLS, "--outcome SubmissionDate", dict.fromkeys([*IN_CALLS, "c5"], DONE)),
        (QUALTRICS, "--outcome Consent", {"c1": DONE, "c4": "partial", "c6": "refusal"}),
        (EVENTS, "--event wave2_arm_1", {"c2": DONE}),
        (
            "Record ID,Survey Identifier,Survey Timestamp,Age,Complete?\n"
            "c1,,2027-01-05 09:15:02,30,Complete\nc2,,[not completed],,Incomplete\n",
            "",
            {"c1": DONE, "c2": "partial"},
        ),
        (
            "id,submitdate,lastpage,token\n1,2027-01-05 09:15:02,3,c1\n2,,1,c2\n3,,,c3\n",
            "",
            {"c1": DONE, "c2": "partial", "c3": "refusal"},
        ),
        (
            "Response ID,Date submitted,Last page,Access code\n1,2027-01-05 09:15:02,3,c1\n",
            "",
            {"c1": DONE},
        ),
        (
            "case_id;_uuid;_submission_time;_validation_status;_status\n"
            "c1;u1;2027-01-05T09:15:02;Approved;submitted_via_web\n"
            "c2;u2;2027-01-05T10:00:00;Not Approved;submitted_via_web\n",
            "",
            {"c1": DONE, "c2": "other"},
        ),
        (
            'Timestamp,case_id,Date\n"2027/01/05 9:15:02 AM GMT+2",c1,\n,c2,\n',
            "--submissions",
            {"c1": DONE, "c2": "partial"},
        ),
        (
            "Respondent ID,Collector ID,Start Date,End Date,case_id,Drinks?,\n,,,,,Tea,Coffee\n"
            "11,5,01/05/2027 09:00:00 AM,01/05/2027 09:10:00 AM,c1,,Coffee\n",
            "--submissions --date-order mdy",
            {"c1": DONE},
        ),
        (
            "SubmissionDate,caseid,marital_status,KEY\n2027-01-05,c1,single,a\n"
            "2027-01-05,c2,refused,b\n",
            "",
            {"c1": DONE, "c2": DONE},
        ),
    ],
)
def test_each_platforms_outcomes(record, text, options, outcomes):
    assert record(text, options) == outcomes
    owed = bb.Campaign.open("study.db").pay("2027-01-20")
    assert set(owed.case_id) == {case for case, own in outcomes.items() if own == DONE}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CALLS, "", "--outcome call_status"),
        (
            "Timestamp,case_id,result\n2027-01-05,c1,Completed\n2027-01-05,c2,Wrong number\n",
            "--submissions",
            "--ignore result",
        ),
        ("SubmissionDate,caseid,respondent_id,KEY\n2027-01-05,c1,c5,a\n", "", "'respondent_id'"),
        (EVENTS, "--skip-invalid", "events wave1_arm_1, wave2_arm_1"),
        (EVENTS, "--event wave3", "Unknown event"),
        (QUALTRICS, "--event wave1", "has no events"),
        (QUALTRICS.replace(",8,100", ",Pourriel,100"), "", "not what Qualtrics writes"),
        (QUALTRICS, "--outcome Consent --outcome Finished", "--outcome is given 2 times"),
        ("Timestamp,case_id\n2027-01-05,c1\n", "", "--submissions"),
        ("id,submitdate,lastpage,token\n1,1980-01-01 00:00:00,3,c1\n", "", "date stamps are off"),
        ("Record ID,Survey Timestamp,Complete?,Complete?\nc1,,,\n", "", "several REDCap forms"),
        ("case_id,outcome,date\nc1,1,2027-01-05\nc2,3,2027-01-05\n", "", "is not an outcome"),
    ],
)
def test_what_is_ambiguous_is_asked(record, text, options, message):
    assert message in record(text, options, refused=True)


@pytest.mark.parametrize("form", ["labels", "sav", "zip"])
def test_qualtrics_spam_in_every_form(record, form):
    labels = {0: "IP Address", 4: "Imported", 8: "Spam", 16: "Offline", 40: "EX Spam"}
    Path("raw.csv").write_text(QUALTRICS)
    table = pd.read_csv("raw.csv", skiprows=[1, 2])
    if form == "labels":
        table.assign(Status=table.Status.map(labels)).to_csv(name := "e.csv", index=False)
    elif form == "sav":
        in_french = {"Status": labels | {8: "Pourriel"}}
        pyreadstat.write_sav(table, name := "e.sav", variable_value_labels=in_french)
    else:
        with zipfile.ZipFile(name := "e.zip", "w") as archive:
            archive.write("raw.csv")
    assert record(None, name=name) == IN_QUALTRICS
    assert "Left out 2 row(s)" in record.said


def test_a_data_frame_from_kobos_api(record):
    record("case_id,outcome,date\n")
    table = pd.DataFrame({"_uuid": ["a", "b"], "_submission_time": "2027-01-05T12:00:00"})
    table["_validation_status"] = [{}, {"uid": "validation_status_not_approved"}]
    table.index = pd.Index(["c1", "c2"], name="case_id")
    changes = bb.Campaign.open("study.db").record(table, "2027-01-20").changes
    assert changes.to_numpy().tolist() == [[DONE, 1], ["other", 1]]
