"""A service's cut of each promise, wherever money is counted."""

from decimal import Decimal

import pandas as pd
import pytest

import bayesbandit as bb
from tests import arrivals
from tests.helpers import campaign, day, outcomes, study, tight_prior

TENS = {"amounts": [10], "batches": 1, "pay_late": False, "overspend_risk": 0, "contact_cost": 0}


def test_a_hard_cap_and_the_accounts_include_the_fee(ledger):
    running = campaign(ledger, **TENS, fee_percent=25, completion_fee=0.5)
    made = running.assign(day(0)).case_id
    assert len(made) == 1000 // 13
    assert running.status().worst_case == 13 * len(made)
    running.record(outcomes(made[:20]), day(7), up_to_date=True)
    assert (running.status().paid, running.status().owed) == (60, 200)
    assert running.pay().amount.sum() == 200  # the service bills its cut apart
    running.correct(made[0], "ineligible", yes=True)
    costs = running.results().costs.set_index("cost").total
    assert (costs["fees"], costs["in all"]) == (Decimal("59.5"), Decimal("259.5"))


def test_arrivals_hold_the_fee_too(tens, ledger):
    running = tens(ledger, fee_percent=33)
    answers = [running.offer(f"r{n}", at=arrivals.at(n)).status for n in range(3)]
    assert answers == ["offered", "offered", "full"]
    assert running.status().held == Decimal("26.60")


def test_a_plan_with_a_fee_is_one_with_dearer_offers(tmp_path):
    prior = tight_prior(tmp_path, [[0.3, 0.3]] * 2, [10, 15], ["young", "old"])
    with_fee, dearer = (
        bb.plan(study(prior=prior, **keys), waves=20).table.set_index("design").loc["thompson-warm"]
        for keys in ({"amounts": [10], "fee_percent": 50}, {"amounts": [15]})
    )
    assert (with_fee.spend, with_fee.completes) == pytest.approx((dearer.spend, dearer.completes))


def test_a_payout_for_a_service_asks_until_the_fee_is_named(cli):
    people = pd.DataFrame({"case_id": [f"{n:024d}" for n in range(100)]})
    running = bb.Campaign.create("study.db", study(**TENS, groups={}), people)
    running.record(outcomes(running.assign(day(0)).case_id), day(7))
    pay = "field pay study.db --service prolific --out payout.csv"
    assert "Prolific charges a fee" in cli(pay, 2).err
    assert "330.00 past the hard cap" in cli("field amend study.db --fee-percent 33%", 2).err
    cli("field amend study.db --fee-percent 33 --budget 1330")
    cli(pay)
    assert running.status().paid == 1330
