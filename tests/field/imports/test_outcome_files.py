"""Made-up exports in the shapes that survey platforms give."""

import pandas as pd
import pyreadstat
import pytest

import bayesbandit as bb
from bayesbandit.field.imports.outcome_files import Reading, outcome_table, outcomes_in
from bayesbandit.field.ledger.dispositions import OUTCOMES

QUALTRICS = """\
StartDate,EndDate,Status,Finished,ResponseId,ExternalReference,Eligible
Start Date,End Date,Response Type,Finished,Response ID,External Data Reference,"Adult, here?"
"{""ImportId"":""startDate""}","{""ImportId"":""endDate""}",,,,,
2027-01-04 09:00:00,2027-01-04 09:05:00,1,1,R_a,,Yes
2027-01-04 23:55:00,2027-01-05 00:05:00,0,1,R_b,007,Yes
2027-01-05 10:00:00,2027-01-05 10:01:00,0,1,R_c,008,No
2027-01-06 10:00:00,2027-01-06 10:01:00,0,0,R_d,009,
"""
LEGACY = """\
V1,V2,V3,V4,V5,V6,V7,V8,V9,V10,Q1,
ResponseID,ResponseSet,Name,ExternalDataReference,EmailAddress,IPAddress,Status,StartDate,EndDate,Finished,Why?,
R_a,Default,,,,,1,2027-01-04 09:00:00,2027-01-04 09:05:00,1,x,
R_b,Default,,007,,,0,2027-01-05 09:00:00,2027-01-05 09:05:00,1,x,
"""
REDCAP = """\
person,intake_timestamp,intake_complete,main_timestamp,main_complete
007,2027-01-04 08:00:00,2,2027-01-05 09:00:00,2
008,2027-01-04 08:00:00,2,[not completed],0
009,2027-01-04 08:00:00,2,,0
"""
ODK = """\
SubmissionDate,caseid,KEY,ReviewState
"Jan 5, 2027 3:10:00 PM",007,uuid:a,approved
"Jan 6, 2027 3:10:00 PM",008,uuid:b,rejected
"""
DONE = ("007", "complete", "2027-01-05")


def read_outcomes(path, ids=("007", "008", "009"), zone=None, **options):
    how = Reading(**options)
    return outcomes_in(
        outcome_table(path, how, None), how, pd.Series(pd.Timestamp("2027-01-04"), ids), zone
    )


@pytest.fixture
def read(tmp_path):
    def rows(text, **options):
        (tmp_path / "export.csv").write_text(text)
        found = read_outcomes(tmp_path / "export.csv", **options)
        return [
            (row.case_id, row.code or OUTCOMES[row.outcome], str(row.day)[:10])
            for row in found.itertuples()
        ]

    return rows


def test_qualtrics(read):
    worded = QUALTRICS.replace(",1,1,R", ",Survey Preview,True,R").replace(
        ",0,1,R", ",IP Address,True,R"
    )
    assert (
        read(QUALTRICS)
        == read(worded)
        == [DONE, ("008", "complete", "2027-01-05"), ("009", "partial", "2027-01-06")]
    )
    assert read(LEGACY) == [DONE]


def test_qualtrics_screen_outs(read):
    flagged = QUALTRICS.replace("Eligible", "Q_TerminateFlag").replace(",No", ",Screened")
    for rows in (read(QUALTRICS, outcome="Eligible", success="Yes"), read(flagged)):
        assert [outcome for _, outcome, _ in rows] == ["complete", "ineligible", "partial"]


def test_a_break_off_after_the_screener_is_no_complete(read):
    passed = QUALTRICS.replace("R_d,009,", "R_d,009,Yes")
    assert read(passed, outcome="Eligible", success="Yes")[-1][:2] == ("009", "partial")


def test_redcap(read):
    with pytest.raises(bb.InputError, match="with outcome: intake_complete, main_complete"):
        read(REDCAP)
    assert read(REDCAP, outcome="main_complete") == [DONE, ("008", "partial", "NaT")]
    with pytest.raises(bb.InputError, match="REDCap"):
        read("case_id,main_complete,date\n007,1,2027-01-05\n", outcome="main_complete")


def test_a_redcap_form_without_a_timestamp_keeps_redcaps_codes(read):
    text = (
        "id,consent_timestamp,consent_complete,call_complete,day\n007,,2,2,2027-01-05\n008,,2,1,\n"
    )
    with pytest.raises(bb.InputError, match="several REDCap forms"):
        read(text)
    assert read(text, outcome="call_complete", date="day") == [DONE, ("008", "partial", "NaT")]


def test_the_code_under_an_unknown_label_is_not_guessed(tmp_path):
    table = pd.DataFrame({"case_id": ["a", "b"], "outcome": [1.0, 2.0], "date": "2027-01-05"})
    labels = {"outcome": {1: "No answer", 2: "Completed"}}
    pyreadstat.write_sav(table, str(tmp_path / "o.sav"), variable_value_labels=labels)
    with pytest.raises(bb.InputError, match=r"row 1.*not an outcome"):
        read_outcomes(tmp_path / "o.sav")


def test_odk(read):
    assert read(ODK) == [DONE, ("008", "rejected", "2027-01-06")]


def test_a_forms_own_outcome_overrules_the_platform(read):
    text = "SubmissionDate,caseid,KEY,outcome\n2027-01-05,007,uuid:a,refusal\n"
    assert read(text) == [("007", "refusal", "2027-01-05")]


def test_a_mistyped_success_value_is_refused(read):
    with pytest.raises(bb.InputError, match="No row has 'Yess'"):
        read(QUALTRICS, outcome="Eligible", success="Yess")


def test_words_and_codes(read):
    text = (
        "Case ID;Outcome;Date\n007;Completed;05.01.2027\na;2,110;\nb;Non contact;\nc;No;\nd;4.7;\n"
    )
    assert read(text) == [
        DONE,
        ("a", "2.110", "NaT"),
        ("b", "non-contact", "NaT"),
        ("d", "4.7", "NaT"),
    ]


def test_a_dated_row_needs_its_outcome(read):
    with pytest.raises(bb.InputError, match="row 3: the blank cell has a date"):
        read("case_id,outcome,date\n007,,\n008,,2027-01-05\n")


def test_outcomes_coded_1_and_2_are_not_guessed(read):
    text = "case_id,outcome,date\n007,2,2027-01-05\n008,1,2027-01-05\n"
    with pytest.raises(bb.InputError, match="with success"):
        read(text)
    assert [row for row in read(text, success=2) if row[1] == "complete"] == [DONE]
