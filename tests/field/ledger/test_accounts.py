"""What is paid, owed and held."""

from decimal import Decimal

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, outcomes, run_weeks


def test_accounts_by_hand(ledger):
    running = campaign(ledger, amounts=[2.5], completion_fee=0.35, pay_late=False)
    ids = running.assign(on=day(0)).case_id
    running.record(outcomes(ids[:3]), as_of=day(1))
    assert running.status().expected > 0
    first = running.pay()
    running.record(outcomes(ids[:5]), as_of=day(7), up_to_date=True)
    status = running.status()
    assert status.paid == len(ids) * Decimal("0.10") + 5 * Decimal("0.35") + 3 * Decimal("2.50")
    assert (status.owed, status.expected, status.free) == (5, 0, 1000 - status.paid - 5)
    second = running.pay()
    assert (second.payout.tolist(), second.case_id.tolist()) == ([2, 2], ids[3:5].tolist())
    assert running.pay().empty
    pd.testing.assert_frame_equal(running.payout(1), first)


def test_prepaid_amounts_are_paid_with_the_invitation(ledger):
    running = run_weeks(campaign(ledger, payment="prepaid", overspend_risk=None), 4)
    cases = running.export_cases()
    # One more case may be too dear, and as much again is held against rounding.
    assert (
        1000 - 2 * 10.1
        < running.status().paid
        == Decimal(str(cases.amount.sum())) + len(cases) * Decimal("0.1")
        <= 1000
    )
    assert running.pay().empty


@pytest.mark.parametrize(("pay_late", "owed"), [(False, 10), (True, 20)])
def test_the_window_and_late_completes(ledger, pay_late, owed):
    running = campaign(ledger, amounts=[10], pay_late=pay_late)
    ids = running.assign(on=day(0)).case_id
    running.record(pd.concat([outcomes(ids[:1], on=6), outcomes(ids[1:2], on=7)]), as_of=day(8))
    assert (running.status().owed, running.status().expected > 0) == (owed, pay_late)
    running.close(on=day(9), yes=True)
    running.record(outcomes(ids[2:3], on=10), as_of=day(11))
    assert (running.status().owed, running.status().expected) == (owed, 0)
    with pytest.raises(bb.InputError, match="closed"):
        running.assign(on=day(14))


def test_a_skipped_complete_keeps_its_money_under_a_hard_cap(ledger):
    running = campaign(ledger, amounts=[10], overspend_risk=0, pay_late=False, batches=2)
    first = outcomes(running.assign(on=day(0)).case_id[:50])
    running.record(first.assign(date=None), as_of=day(7), skip_invalid=True, yes=True)
    running.record(outcomes([]), as_of=day(7), up_to_date=True)
    assert running.status().expected == 500
    second = outcomes(running.assign(on=day(7)).case_id, on=8)
    running.record(pd.concat([first, second]), as_of=day(14), up_to_date=True)
    assert 0 <= running.status().free < 11
