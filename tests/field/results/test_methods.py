"""The sentences that describe how offers were assigned."""

from tests.helpers import campaign, run_weeks


def test_a_sharp_change_is_explained_by_the_amendment_before_it(ledger):
    running = run_weeks(campaign(ledger, policy="uniform"), 1)
    running.amend(withdraw=[10])
    running.assign("2027-01-11")
    (said,) = running.results().sharp_changes
    assert "In batch 2, 33% of the chances" in said
    assert "from 4.17 to 1.25. The design had been amended: Withdrew the offer 10" in said
