"""From an invented export to who is paid, through the command line."""

import io
import zipfile
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb
from tests.helpers import study

QUALTRICS = """\
StartDate,EndDate,Status,Progress,Finished,ResponseId,ExternalReference,Consent
Start Date,End Date,Response Type,Progress,Finished,Response ID,External Data Reference,Agree?
"{""ImportId"":""startDate""}","{""ImportId"":""endDate"",""timeZone"":""America/Denver""}",,,,,,
2027-01-05 10:00:00,2027-01-05 23:00:00,0,100,1,R_1,c1,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,8,100,1,R_2,c2,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,0,0,0,R_3,c3,
2027-01-05 10:00:00,2027-01-05 10:00:00,16,70,0,R_4,c4,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,40,100,1,R_5,c5,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,4,100,1,R_6,c6,No
"""
IN_QUALTRICS = {"c1": "complete", "c3": "refusal", "c4": "partial", "c6": "complete"}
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
PUBLIC = """\
record_id,redcap_survey_identifier,survey_timestamp,survey_complete
1,5,2027-01-05 10:00:00,2
2,6,2027-01-05 11:00:00,2
"""
NUMBERED = list("123456")
DONE = "complete"


@pytest.fixture
def record(cli):
    """Gives each case's outcome or, if the import is to be `refused`, the message."""

    def run(text, options="", ids=None, refused=False, name="export.csv", **changes):
        if not Path("study.db").exists():
            design = study(
                **{"amounts": [5], "groups": {}, "batches": 1, "pay_late": False} | changes
            )
            people = pd.DataFrame({"case_id": ids or [f"c{n}" for n in NUMBERED]})
            bb.Campaign.create("study.db", design, people).assign("2027-01-04")
        if text:
            Path(name).write_text(text, "utf-8")
        said = cli(f"field record study.db {name} --as-of 2027-01-20 {options}", 2 * refused)
        run.said, cases = said.err, bb.Campaign.open("study.db").export_cases()
        run.days = cases.set_index("case_id").date
        known = cases[cases.outcome != "silent"]
        return said.err if refused else dict(zip(known.case_id, known.outcome, strict=True))

    return run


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


def test_a_redcap_record_id_that_may_only_be_a_row_number(record):
    without = PUBLIC.replace("1,5,", "1,,").replace("2,6,", "2,,")
    assert "may only number the responses" in record(without, ids=NUMBERED, refused=True)
    screened = (
        "record_id,intro_timestamp,intro_complete,survey_timestamp,survey_complete\n"
        "1,2027-01-05 10:00,2,2027-01-05 10:00,2\n6,2027-01-05 10:00,2,,0\n"
    )
    assert "may only number" in record(screened, "--outcome survey_complete", refused=True)
    assert record(PUBLIC) == {"5": DONE, "6": DONE}
    # Records that were never opened were put there from the frame.
    assert record(without + "3,,,0\n") == {"1": DONE, "2": DONE, "5": DONE, "6": DONE}


def test_two_columns_of_the_studys_ids_that_differ(record):
    text = "EndDate,Finished,ExternalReference,{}\n2027-01-05,1,c1,c2\n"
    for other in ("case_id", "PROLIFIC_PID"):
        assert f"{other!r}" in record(text.format(other), refused=True)
    assert record(text.format("case_id"), "--case-id case_id") == {"c2": DONE}
    either = "EndDate,Finished,ExternalReference,case_id\n2027-01-05,1,c3,\n2027-01-05,1,,c4\n"
    assert set(record(either)) == {"c2", "c3", "c4"}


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


def test_a_data_frame_from_kobos_api(record):
    record("case_id,outcome,date\n")
    table = pd.DataFrame({"_uuid": ["a", "b"], "_submission_time": "2027-01-05T12:00:00"})
    table["_validation_status"] = [{}, {"uid": "validation_status_not_approved"}]
    table.index = pd.Index(["c1", "c2"], name="case_id")
    changes = bb.Campaign.open("study.db").record(table, "2027-01-20").changes
    assert changes.to_numpy().tolist() == [[DONE, 1], ["other", 1]]


def test_aapor_codes_that_a_workbook_holds_as_whole_numbers(record):
    table = pd.DataFrame({"case_id": ["c1", "c2", "c3", "c4"], "outcome": [1.1, 2.0, 3.0, 4.0]})
    table.assign(date="2027-01-05").to_excel("o.xlsx", index=False)
    found = {"c1": DONE, "c2": "other", "c3": "unknown", "c4": "ineligible"}
    assert record(None, name="o.xlsx") == found
    assert record("case_id,outcome\nc5,2.0\nc6,4.0\n") == found | {
        "c5": "other",
        "c6": "ineligible",
    }


def test_utc_asks_for_a_zone_only_where_that_decides_a_case(record, cli):
    text = "SubmissionDate,caseid,KEY\n2027-01-04T02:00:00.000Z,c2,a\n2027-01-03T22:00:00Z,c3,b\n"
    assert set(record(text)) == {"c2", "c3"}
    on_the_last_evening = "SubmissionDate,caseid,KEY\n2027-01-11T02:00:00.000Z,c1,c\n"
    assert "--timezone" in record(on_the_last_evening, refused=True)
    assert "Did you mean" in cli("field amend study.db --timezone America/NewYork", 2).err
    cli("field amend study.db --timezone America/New_York")
    record(on_the_last_evening)
    assert "c1" in set(bb.Campaign.open("study.db").pay("2027-01-20").case_id)


def test_the_day_is_the_interviews_in_the_studys_zone(record):
    record(QUALTRICS, timezone="America/New_York")
    assert record.days["c1"] == "2027-01-06"
    record(
        "case_id,end,_uuid,_submission_time\n"
        "c2,2027-01-06T20:00:00.000-05:00,a,2027-01-15T12:00:00\n"
        "c3,,b,2027-01-08T01:00:00\n"
        "c4,2031-01-01T10:00:00.000-05:00,c,2027-01-08T12:00:00\n"
        "c5,2001-01-01T10:00:00.000-05:00,d,2027-01-08T12:00:00\n"
    )
    assert record.days["c5"] == "2027-01-08"
    assert record.days[["c2", "c3", "c4"]].tolist() == ["2027-01-06", "2027-01-07", "2027-01-08"]


def test_a_break_off_counts_as_a_refusal_but_may_be_followed_up(record):
    follow_up = {"amounts": [10]}
    text = "case_id,outcome,date\nc1,break-off,2027-01-05\nc2,refusal,2027-01-05\n"
    found = record(text, "--up-to-date", batches=2, release=[1], follow_up=follow_up)
    assert found == {"c1": "refusal", "c2": "refusal"}
    again = set(bb.Campaign.open("study.db").assign("2027-01-20").case_id)
    assert "c1" in again
    assert "c2" not in again


def test_several_values_can_mean_a_complete_in_past_waves(cli):
    Path("w.csv").write_text("amount,status\n0,web\n0,mail\n0,none\n5,web\n5,mail\n5,mail\n")
    line = "inspect w.csv --amount amount --response status --success web --success mail"
    counts = pd.read_json(io.StringIO(cli(f"{line} --format json").out))
    assert counts.completes.tolist() == [2, 3]
