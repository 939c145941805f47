"""The day of a complete, in the study's time zone."""

import bayesbandit as bb
from tests.field.imports.helpers import QUALTRICS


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
