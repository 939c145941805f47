"""Invented exports that are easy to misread, and who is owed by each."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

INPUTS = Path(__file__).parent / "inputs"
PROLIFIC = '--case-id "Participant id" --date "Completed at" --submissions'
HISTORY = """\
Response ID,External Data Reference,Status,End Date
R_1,c1,Survey Finished,2027-01-05 10:00
,c2,Email Bounced,
,c3,Opted Out,
,c4,Email Sent,
R_5,c5,Session Expired,2027-01-06 10:00
R_6,c6,Partially Completed Survey,2027-01-06 10:00
"""


class Study:
    """In New York. Its window ends on 10 January, and late completes are unpaid."""

    def __init__(self, cli):
        self.cli, self.running = cli, None

    def start(self, more_keys="", frame=INPUTS / "frame.csv"):
        text = (INPUTS / "study.toml").read_text()
        if more_keys:
            text = text.replace("batches = 1", "batches = 2") + more_keys
        Path("study.toml").write_text(text)
        self.running = bb.Campaign.create("study.db", "study.toml", frame)
        self.running.assign("2027-01-04")

    def record(self, file, options="", expect=0, as_of=20):
        """`file` is the name of an input, or the text of an export."""
        if self.running is None:
            self.start()
        if "\n" in file:
            Path("export.csv").write_text(file, "utf-8")
        path = "export.csv" if "\n" in file else INPUTS / file
        line = f"field record study.db '{path}' --as-of 2027-01-{as_of} --up-to-date {options}"
        return self.cli(line, expect).err

    @property
    def owed(self):
        return self.running.pay(dry_run=True).case_id.tolist()

    def column(self, name):
        cases = self.running.export_cases().query("outcome != 'silent'")
        return dict(zip(cases.case_id, cases[name], strict=True))


@pytest.fixture
def study(cli):
    return Study(cli)


@pytest.mark.parametrize(
    ("file", "options", "owed"),
    [
        ("submissions_status.csv", PROLIFIC, "c1 c2"),
        ("submissions_status.csv", f"{PROLIFIC} --outcome Status", "c1 c2"),
        ("submissions_status.csv", f"{PROLIFIC} --outcome Status --success approved", "c1"),
        ("submissions_status.csv", f"{PROLIFIC} --outcome Age --success 31 --success 28", "c1"),
        (
            "submissions_status.csv",
            '--case-id "Participant id" --date "Completed at" --outcome "Completion code" '
            "--success AB12CD --success NOCODE --success SCREEN1",
            "c1 c2",
        ),
        ("rejected_paid.csv", "", "c1 c3"),
        (
            "case_id,date,Survey Completed\nc1,2027-01-05,Yes\nc2,2027-01-05,No\n",
            "--submissions",
            "c1",
        ),
        (
            "Timestamp,case_id,Age,Children\n2027/01/05 10:00 AM EST,c1,Rather not say,None\n"
            "2027/01/05 10:20 AM EST,c2,32,2\n",
            "--submissions",
            "c1 c2",
        ),
        ("utc_header.csv", '--submissions --date "Submit Date (UTC)"', "c1 c2"),
        (
            "date_placeholder.tab",
            "--date int_end --outcome interview__status --success 100 --success 120",
            "c1 c4",
        ),
        ("second_header.csv", "--case-id SERIAL --date LASTDATA --outcome FINISHED", "c1 c3"),
        ("second_header.csv", "--case-id SERIAL --date LASTDATA --submissions", "c1 c3"),
        ("date_format.csv", "--case-id WorkerId --date SubmitTime --submissions", "c1 c2"),
        (HISTORY, '--case-id "External Data Reference" --submissions', "c1"),
        (
            "case_id,outcome,date,review_status\nc1,1,2027-01-05,approved\nc2,1,2027-01-05,rejected\n",
            "",
            "c1",
        ),
        ("case_id,outcome,date\nc1,1,2027-01-05\nc2,refusal,soon\nc3,other,9999-12-31\n", "", "c1"),
    ],
)
def test_who_is_owed(study, file, options, owed):
    study.record(file, options)
    assert study.owed == owed.split()


def test_a_machines_dates(study):
    options = "--outcome AssignmentStatus --success Approved --success Submitted"
    study.record("date_format.csv", f"--case-id WorkerId --date SubmitTime {options}")
    assert study.owed == ["c1", "c2"]
    assert [study.column("date")[case] for case in study.owed] == ["2027-01-05", "2027-01-06"]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Status", "abgeschlossen", "abgelehnt"),
        ("interview__status", "100", "65"),
        ("qc", "Approved", "Rejected"),
        ("loan_status", "approved", "rejected"),
        ("Screened out", "no", "yes"),
        ("HIT Status", "Accepted", "Rejected"),
        ("Status", "Complete", "Completed - rejected"),
        ("Status", "APPROVED", "FLAGGED"),
        ("Status", "returned", "not returned"),
    ],
)
def test_a_column_that_may_be_a_status_is_asked_about(study, header, first, second):
    text = f"case_id,date,{header}\nc1,2027-01-05,{first}\nc2,2027-01-05,{second}\n"
    assert f"--outcome {header}" in study.record(text, "--submissions", 2).replace('"', "")
    study.record(text, f"--submissions --outcome '{header}' --success {first}")
    assert study.owed == ["c1"]


def test_questions_are_not_taken_for_statuses(study):
    text = (
        "SubmissionDate,caseid,KEY,status,job_status,school,finished,bmi_result,terminated\n"
        "2027-01-05,c1,a,active,1,Completed primary,Yes,1.1,0\n"
        "2027-01-05,c2,b,expired,2,Refused,No,2.5,1\n"
        "2027-01-05,c3,c,expired,2,Other,No,3.2,1\n"
    )
    study.record(text)
    assert study.owed == ["c1", "c2", "c3"]


def test_returned_is_not_guessed_in_a_mail_survey(study):
    text = "case_id,outcome,date\nc1,returned,2027-01-05\nc2,refusal,2027-01-05\n"
    assert "'returned' is not an outcome" in study.record(text, expect=2)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("case_id,date,qc\nc1,2027-01-05,\nc2,2027-01-05,Rejected\n", "--submissions"),
        ("case_id,date,dispcode\nc1,2027-01-05,22\nc2,2027-01-05,22\n", "--submissions"),
        ("case_id,date,outcome,rejected\nc1,2027-01-05,1,\nc2,2027-01-05,1,x\n", ""),
        ("SubmissionDate,caseid,KEY,status\n2027-01-05,c1,a,ok\n2027-01-05,c2,b,rejected\n", ""),
        ("SubmissionDate,caseid,KEY,review_status\n2027-01-05,c1,a,1\n2027-01-05,c2,b,2\n", ""),
    ],
)
def test_a_doubt_can_be_set_aside_by_its_columns_name(study, text, options):
    advice = f"--ignore {text.splitlines()[0].split(',')[-1]}"
    assert advice in study.record(text, options, expect=2)
    study.record(text, f"{options} {advice}")
    assert study.owed == ["c1", "c2"]


@pytest.mark.parametrize("options", ["--ignore loan", "--ignore loan --outcome date"])
def test_setting_a_question_aside_keeps_the_real_status(study, options):
    text = "case_id,date,Status,loan\nc1,2027-01-05,APPROVED,rejected\nc2,2027-01-05,REJECTED,\n"
    study.record(text, f"--submissions {options}")
    assert study.owed == ["c1"]


def test_an_approved_row_without_a_date_is_not_lost(study):
    refusal = study.record("case_id,date,status\nc1,,APPROVED\n", "--submissions", expect=2)
    assert "'c1' is a complete without a date" in refusal


FOLLOW_UP = "[follow_up]\namounts = [10]\n"


@pytest.mark.parametrize(
    ("file", "options", "barred"),
    [
        ("limesurvey_quota.csv", "", "c1 c2"),
        ("aapor_codes.csv", "", "c3 c4 c5"),
        (HISTORY, '--case-id "External Data Reference" --submissions', "c1 c2 c3"),
    ],
)
def test_who_gets_no_follow_up(study, file, options, barred):
    study.start(FOLLOW_UP)
    study.record(file, options)
    again = study.running.assign("2027-01-20").case_id
    assert sorted({f"c{n}" for n in range(1, 9)} - set(again)) == barred.split()


def test_limesurveys_quotas_and_its_times_that_may_be_utc(study):
    assert "what these cases are owed: c1." in study.record("limesurvey_quota.csv")
    assert (study.column("outcome"), study.owed) == ({"c1": "complete", "c2": "ineligible"}, [])
    assert "Warning" not in study.record("limesurvey_quota.csv", "--export-timezone utc")
    assert study.owed == ["c1"]


@pytest.mark.parametrize(
    "text",
    [
        "All times are in UTC\n\ncase_id,outcome,date\nc1,1,2027-01-11 02:00\n",
        "case_id,outcome,date\nc1,1,2027-01-11 02:00\n\nNote: times are CET.\n",
        "case_id,outcome,date\nID,Result,End (GMT)\nc1,1,2027-01-11 02:00\n",
        "case_id,outcome,date\nc1,1,2027-01-11 02:00 (UTC)\n",
    ],
)
def test_wherever_the_zone_is_stated(study, text):
    study.record(text)
    assert study.owed == ["c1"]


def test_a_later_export_takes_back_an_unpaid_complete_once_confirmed(study):
    def export(*statuses):
        rows = [f"c{n},2027-01-05,{status}\n" for n, status in enumerate(statuses, 1)]
        return "case_id,date,Status\n" + "".join(rows)

    early = export(*["AWAITING REVIEW"] * 4)
    study.record(export("APPROVED"), "--submissions", as_of=11)
    study.running.pay()
    study.record(early, "--submissions", as_of=12)
    reviewed = export("REJECTED", "REJECTED", "RETURNED", "APPROVED")
    assert "no longer owed: c2, c3." in study.record(reviewed, "--submissions", 2, as_of=13)
    assert "Kept as complete" in study.record(reviewed, "--submissions --yes", as_of=13)
    assert (study.owed, study.column("outcome")["c1"]) == (["c4"], "complete")

    study.record(early, "--submissions", as_of=12)
    study.record("EndDate,Finished,ExternalReference\n2027-01-05,1,c2\n", as_of=14)
    assert study.owed == ["c4"]
    study.record(export("REJECTED", "APPROVED", "RETURNED"), "--submissions", as_of=15)
    assert study.owed == ["c2", "c4"]


@pytest.mark.parametrize("rejected_on", ["2027-01-05", ""])
def test_a_rejection_stands_though_the_complete_is_recorded_after_it(study, rejected_on):
    study.record("case_id,outcome,date\nc1,partial,2027-01-05\n")
    study.record(f"case_id,date,Status\nc1,{rejected_on},REJECTED\n", "--submissions")
    assert "rejected them: c1" in study.record(
        "Timestamp,case_id\n2027-01-05,c1\n", "--submissions"
    )
    assert study.owed == []
    study.running.correct("c1", "complete", date="2027-01-05")
    study.record(f"case_id,date,Status\nc1,{rejected_on},REJECTED\n", "--submissions")
    assert study.owed == ["c1"]


def test_an_approval_in_the_named_column_lifts_a_rejection(study):
    for status in ("rejected", "approved"):
        study.record(f"case_id,date,qc\nc1,2027-01-05,{status}\n", "--outcome qc")
    assert study.owed == ["c1"]


def test_a_rejected_second_submission_takes_nothing_back(study):
    study.record("SubmissionDate,caseid,KEY,ReviewState\n2027-01-05,c1,a,\n2027-01-05,c2,b,\n")
    later = "2027-01-05,c1,a,\n2027-01-05,c1,c,rejected\n2027-01-09,c2,d,rejected\n"
    study.record(f"SubmissionDate,caseid,KEY,ReviewState\n{later}")
    assert study.owed == ["c1", "c2"]


def test_ids_that_statas_float_has_rounded(study):
    study.start(frame=pd.DataFrame({"case_id": range(20270001, 20270009), "group": "a"}))
    assert "may have been rounded" in study.record("float_ids.dta", expect=2)


@pytest.mark.parametrize("kind", ["float32", "Float32", "float32[pyarrow]", "parquet"])
def test_ids_in_any_short_float(study, kind):
    def frame(first):
        table = pd.DataFrame({"case_id": np.arange(first, first + 16, 2.0), "group": "a"})
        if kind != "parquet":
            return table.astype({"case_id": kind})
        table.astype({"case_id": "float32"}).to_parquet("frame.parquet")
        return "frame.parquet"

    with pytest.raises(bb.InputError, match="only whole numbers below 16,777,216"):
        study.start(frame=frame(2**24))
    study.start(frame=frame(2**24 - 16))
