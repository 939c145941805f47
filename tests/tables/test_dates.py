import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.tables.parse.dates import days_in, zone_in
from bayesbandit.tables.read import read_table


def read(*texts, **options):
    table = read_table(pd.DataFrame({"date": texts}), [], bb.ReadOptions(**options))
    return days_in(table.column("date")).day.astype(str).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2027-04-03",
        "2027/4/3",
        "20270403",
        "03.04.2027",
        "3 April 2027",
        "Apr 3, 2027 11:59:00 PM",
        "03apr2027",
        "2027-04-03T23:30:00-08:00",
        "46480",
    ],
)
def test_spellings(text):
    assert read(text) == ["2027-04-03"]


def test_day_and_month_are_never_guessed():
    with pytest.raises(bb.InputError, match="date_order="):
        read("03/04/2027")
    assert read("03/04/2027", date_order="mdy") == ["2027-03-04"]
    assert read("03/04/2027", "13/04/2027") == ["2027-04-03", "2027-04-13"]


@pytest.mark.parametrize("texts", [["April 2027"], ["2027-02-30"], ["13/04/2027", "04/13/2027"]])
def test_what_is_no_date_is_refused(texts):
    with pytest.raises(bb.InputError, match="column 'date', row"):
        read(*texts)


def days(text, *zones):
    column = read_table(pd.DataFrame({"date": [text]}), []).column("date")
    return [str(own[0]) for own in days_in(column, *zones)[:3]]


@pytest.mark.parametrize(
    ("text", "in_new_york"),
    [
        ("2027-01-11T02:00:00.000Z", "2027-01-10"),
        ("2027-01-11 04:59:59 UTC", "2027-01-10"),
        ("2027-07-11 04:30:00+00:00", "2027-07-11"),  # in summer time
        ("2027/01/11 6:15:02 AM GMT+2", "2027-01-10"),
        ("2027/01/11 10:29:00 AM GMT+5:30", "2027-01-10"),
        ("2027/01/11 10:31:00 AM GMT+5:30", "2027-01-11"),
        ("2027/01/11 12:15:00 AM GMT-4", "2027-01-10"),
        ("2027/01/11 9:15:00 PM GMT-8", "2027-01-12"),
        ("Mon Jan 11 2027 22:15:02 GMT-0800 (Pacific Standard Time)", "2027-01-12"),
        ("2027/01/11 11:15:00 PM PST", "2027-01-12"),
        ("2027/01/11 11:15:00 PM IST", "2027-01-11"),  # three zones have this name
        ("2027-01-11 02:00:00", "2027-01-11"),
        ("2027-01-11T00:00:00Z", "2027-01-11"),  # a date that a program has made a time
    ],
)
def test_times_are_converted_to_a_zone(text, in_new_york):
    assert days(text, "America/New_York") == [in_new_york] * 3
    assert days(text)[0][-2:] == "11"


def test_without_a_zone_only_utc_leaves_the_day_in_doubt():
    assert days("2027-01-11T11:00:00Z") == ["2027-01-11", "2027-01-10", "2027-01-12"]
    assert days("2027-01-11 15:00", None, "UTC") == ["2027-01-11", "2027-01-11", "2027-01-12"]
    assert days("2027-01-11T02:00:00+03:00") == ["2027-01-11"] * 3
    assert days("2027-01-11 23:00", "America/New_York", "America/Denver") == ["2027-01-12"] * 3


@pytest.mark.parametrize(
    "text",
    [
        "1799636400",
        "1799636400.25",
        "1799636400000",
        "20270111T030000Z",
        "Sun Jan 10 19:00:00 PST 2027",
        "Mon Jan 11 03:00:00 +0000 2027",
        "Mon, 11 Jan 2027 04:00:00 CET",
        "10JAN2027:22:00:00",
        "2027-01-11T04:00:00+01:00[Europe/Paris]",
        "2027-01-11 12:00 Asia/Tokyo",
    ],
)
def test_machine_forms_of_one_evening_in_new_york(text):
    assert days(text, "America/New_York")[0] == "2027-01-10"


def test_an_abbreviation_that_zones_share_is_the_studys_own_first():
    assert days("2027-01-11 23:30 CST", "Asia/Shanghai")[0] == "2027-01-11"
    assert days("2027-01-11 23:30 CST", "America/New_York")[0] == "2027-01-12"
    assert days("2027-07-11 23:30 EST", "America/New_York")[0] == "2027-07-11"


@pytest.mark.parametrize(
    ("heading", "zone"),
    [
        ("Submit Date (UTC)", "UTC"),
        ("submitted_utc", "UTC"),
        ("CompletedUtc", "UTC"),
        ("End (GMT-5)", "UTC-05:00"),
        ("End (UTC+05:30)", "UTC+05:30"),
        ("End [America/Denver]", "America/Denver"),
        ("US/Eastern", "US/Eastern"),
        ("End (PST)", "America/Los_Angeles"),
        ("End Date (-08:00 GMT)", "UTC-08:00"),
        ("End (+01:00)", "UTC+01:00"),
        ("End Time PST", "America/Los_Angeles"),
        ("Submitted (Pacific Time)", "America/Los_Angeles"),
        ("End (UTC+25)", None),
        ("due (+3 days)", None),
        ("outcome date (d/m/y)", None),
        ("OUTCOME_DATE", None),
    ],
)
def test_zones_in_headings(heading, zone):
    assert zone_in(heading, "Europe/Paris") == zone
