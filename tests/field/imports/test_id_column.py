"""The column of case ids is never guessed."""

from tests.field.imports.helpers import DONE, NUMBERED

PUBLIC = """\
record_id,redcap_survey_identifier,survey_timestamp,survey_complete
1,5,2027-01-05 10:00:00,2
2,6,2027-01-05 11:00:00,2
"""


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
