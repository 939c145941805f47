import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.tables.dates import dates
from bayesbandit.tables.read import read_table


def read(*texts, **options):
    table = read_table(pd.DataFrame({"date": texts}), [], bb.ReadOptions(**options))
    return dates(table.column("date")).astype(str).tolist()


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
