"""A study in the field, for the tests of commands."""

import pytest

from tests.helpers import campaign, frame, outcomes, run_weeks, study


@pytest.fixture
def running(cli):
    """A study after its first week, in a folder with its frame and an empty export."""
    frame(study()).assign(email="someone@example.org").to_csv("frame.csv", index=False)
    outcomes([]).to_csv("none.csv", index=False)
    return run_weeks(campaign("study.db", pay_late=False), 1)
