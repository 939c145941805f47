"""Second offers: who gets one, what is owed, and the weights that follow."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, frame, outcomes, run_weeks, study

# Everyone is offered 5 on day 0. On day 10, all who are still silent can be promised 20.
TWO_STEPS = {
    "amounts": [5],
    "follow_up": {"amounts": [20], "contact_cost": 0.5},
    "release": [1],
    "batches": 2,
    "days_between_batches": 10,
    "budget": 20_000,
    "pay_late": False,
}
IDS = [f"{n:06d}" for n in range(400)]


def record(running, ids, outcome="complete", on=0, as_of=None):
    return running.record(
        outcomes(ids, outcome, on), day(on + 1 if as_of is None else as_of), up_to_date=True
    )


def followed_up(ledger, **changes):
    running = campaign(ledger, **TWO_STEPS | changes)
    running.assign(day(0))
    record(running, IDS[:1], on=2, as_of=10)
    assert set(running.assign(day(10)).case_id) == set(IDS[1:])
    return running


def owed(running):
    return dict(running.pay(day(30), dry_run=True)[["case_id", "amount"]].to_numpy())


def test_only_those_who_may_yet_answer_are_followed_up(ledger):
    running = campaign(ledger, **TWO_STEPS)
    running.assign(day(0))
    closed = ["complete", "refusal", "ineligible", "opted out", "undeliverable", "other"]
    for case_id, outcome in zip(IDS, [*closed, "partial", "non-contact"], strict=False):
        record(running, [case_id], outcome, on=3, as_of=10)
    running.withdraw(IDS[8])
    record(running, IDS[9:10], on=8, as_of=10)  # too late to count, but they have answered
    undated = pd.DataFrame(
        {"case_id": [IDS[10], IDS[0]], "outcome": "complete", "date": [None, day(3)]}
    )
    running.record(undated, day(10), skip_invalid=True)

    offers = running.assign(day(10))
    assert set(offers.case_id) == {*IDS[6:8], *IDS[11:]}
    terms = offers[["attempt", "earlier", "promised", "prepaid", "amount"]].drop_duplicates()
    assert terms.to_numpy().tolist() == [[2, 5, 20, 0, 20]]
    pd.testing.assert_frame_equal(running.assign(day(10)), offers)


def test_nobody_is_followed_up_until_an_export_has_passed_their_window(ledger, caplog):
    running = campaign(ledger, **TWO_STEPS)
    running.assign(day(0))
    record(running, IDS[:1], on=2, as_of=6)
    assert running.assign(day(10)).empty
    assert "No batch was used up" in caplog.text
    record(running, IDS[:1], on=2, as_of=10)
    assert len(running.assign(day(10))) == 399


@pytest.mark.parametrize("pay_late", [False, True])
def test_a_complete_is_owed_the_latest_promise_made_by_its_date(ledger, pay_late):
    running = followed_up(ledger, pay_late=pay_late)
    record(running, IDS[1:6], on=[6, 9, 10, 16, 17], as_of=20)
    late = {IDS[2]: 5, IDS[5]: 20} if pay_late else {}
    assert owed(running) == {IDS[0]: 5, IDS[1]: 5, IDS[3]: 20, IDS[4]: 20} | late
    status = running.status()
    assert status.paid == Decimal("40") + Decimal("199.5")
    assert status.owed == sum(owed(running).values())
    assert status.worst_case == status.paid + status.owed + 394 * 20 * pay_late


@pytest.mark.parametrize("days", [(8, 12), (12, 8)])
def test_a_complete_between_the_windows_does_not_hide_one_that_counts(ledger, days):
    running = followed_up(ledger)
    for on in days:
        record(running, IDS[1:2], on=on, as_of=13)
    assert owed(running)[IDS[1]] == 20


def test_a_date_that_changes_after_the_payout_is_topped_up_or_listed_as_overpaid(ledger):
    running = followed_up(ledger)
    record(running, IDS[1:3], on=[12, 5], as_of=13)
    payout, paid = running.pay(day(13)), running.status().paid
    first, second = payout.set_index("case_id").amount[[IDS[2], IDS[1]]]
    with pytest.raises(
        bb.NeedsConfirmation, match=f"paid 20.00 USD are due {first:.2f} USD: {IDS[1]}"
    ):
        running.record(outcomes(IDS[1:2], on=4), day(14), up_to_date=True)
    running.record(outcomes(IDS[1:2], on=4), day(14), up_to_date=True, yes=True)
    running.correct(IDS[2], "complete", date=day(11), yes=True)
    status, difference = running.status(), second - first
    assert (status.paid, status.owed) == (paid, difference)
    assert status.unsettled.values.tolist() == [
        ["underpaid", IDS[2], difference],
        ["overpaid", IDS[1], difference],
    ]
    top_ups = running.pay(day(14))
    assert top_ups[["case_id", "amount", "top_up"]].values.tolist() == [[IDS[2], difference, 1]]
    assert running.pay(day(14)).empty
    assert running.status().payouts.amount.tolist() == [payout.amount.sum(), difference]
    assert running.status().unsettled.matter.tolist() == ["overpaid"]
    pd.testing.assert_frame_equal(running.payout(1), payout)


def test_undoing_follow_ups_restores_the_first_promise_and_draws_nothing_anew(ledger):
    running = campaign(ledger, **TWO_STEPS | {"budget": 2500, "overspend_risk": 0})
    running.assign(day(0))
    record(running, IDS[:40], on=2, as_of=10)
    offers = running.assign(day(10))
    assert 0 < len(offers) < 360
    running.undo(yes=True)
    assert running.export_cases().follow_up_promised.isna().all()
    assert running.assign(day(11)).case_id.tolist() == offers.case_id.tolist()


@pytest.mark.parametrize("payment", ["promised", "prepaid"])
def test_a_hard_cap_holds_though_every_follow_up_is_answered(ledger, payment):
    keys = {"amounts": [0, 1], "follow_up": {"amounts": [1, 10]}, "payment": payment}
    running = campaign(ledger, **keys, overspend_risk=0, pay_late=False, release=[0.5, 0.5])
    status = run_weeks(running, 4, lambda offers: np.where(offers.attempt == 2, 1, 0.1)).status()
    assert 950 < status.paid + status.owed <= 1000


def test_a_withdrawn_amount_is_no_follow_up_either(ledger):
    running = campaign(ledger, **TWO_STEPS | {"follow_up": {"amounts": [5, 20]}})
    running.assign(day(0))
    assert "Withdrew the offer 20" in running.amend(withdraw=[20])
    record(running, IDS[:1], on=2, as_of=10)
    assert set(running.assign(day(10)).promised) == {5}


@pytest.mark.slow
def test_two_phase_weights_recover_the_rate_had_everyone_been_followed_up(tmp_path):
    """A fifth answer at once, a tenth late, and half of the others if they are asked again."""
    keys = TWO_STEPS | {"batches": 4, "days_between_batches": 7, "budget": 23_000, "pay_late": True}
    keys["reminders"] = []
    keys["groups"] = {name: {"target_share": 0.5, "cases": 2000} for name in ("young", "old")}
    weighted, plain, sums = [], [], []
    for seed in range(25):
        running, rng = (
            campaign(tmp_path / f"{seed}.db", **keys, seed=seed),
            np.random.default_rng(seed),
        )
        kind = pd.Series(
            rng.choice(4, 4000, p=[0.2, 0.1, 0.35, 0.35]), frame(running.study).case_id
        )
        done_on = kind.map({0: 1, 1: 16})
        for week in range(4):
            offers = running.assign(day(7 * week))
            again = kind[offers.case_id[offers.attempt == 2]]
            done_on[again.index[again == 2]] = 7 * week + 1
            done = done_on[done_on < 7 * week + 7]
            record(running, done.index, on=done.to_numpy(), as_of=7 * week + 7)
        results, cases = running.results(), running.export_cases()
        weighted.append(results.weighted_response_rates.rates["RR1"] - (kind < 3).mean())
        plain.append(results.response_rates.rates["RR1"] - (kind < 3).mean())
        sums.append(cases.phase_weight[(kind == 1).to_numpy()].mean())
    assert abs(np.mean(weighted)) < 0.012
    assert np.mean(plain) < -0.1
    assert np.mean(sums) == pytest.approx(1, abs=0.04)


def test_a_contact_list_says_which_offers_are_follow_ups(ledger):
    people = frame(study()).assign(email=[f"{case_id}@example.org" for case_id in IDS])
    listed = followed_up(ledger).assign(day(10), contacts=bb.Contacts(people, qualtrics=True))
    assert listed[["amount", "attempt", "earlier"]].iloc[0].tolist() == [20, 2, 5]


@pytest.mark.parametrize(
    "said", [("partial", "refusal"), ("opted out", "partial"), ("non-contact", "bounced")]
)
def test_a_no_is_respected_though_another_outcome_outranks_it(ledger, said):
    running = campaign(ledger, **TWO_STEPS)
    running.assign(day(0))
    for on, outcome in enumerate(said):
        record(running, IDS[:1], outcome, on=on, as_of=10)
    assert set(running.assign(day(10)).case_id) == set(IDS[1:])


@pytest.mark.parametrize("own", [{"amounts": [0]}, {"chances": {"0": 1}}])
@pytest.mark.parametrize("payment", ["prepaid", "promised"])
def test_a_group_that_may_not_be_paid_is_only_reminded(own, payment):
    groups = {"young": {"target_share": 0.5, **own}, "old": {"target_share": 0.5}}
    design = study(amounts=[0, 5], payment=payment, follow_up={"amounts": [0, 20]}, groups=groups)
    amounts = np.array([offer.amount for offer in design.all_offers])
    assert not amounts[design.offered[0] & (design.follows < 1)].any()
    assert design.offered[1].all()


def test_households_that_cannot_be_followed_up_stay_in_the_weighted_rate(ledger):
    groups = {"young": {"target_share": 0.5, "follow_up": []}, "old": {"target_share": 0.5}}
    design = study(**TWO_STEPS, groups=groups, household="home")
    people = frame(study()).assign(home=[*range(200), *range(100), *range(200, 300)])
    running = bb.Campaign.create(ledger, design, people)
    running.assign(day(0))
    record(running, [], as_of=10)
    again = running.assign(day(10))
    assert again.case_id.tolist() == IDS[300:]
    record(running, IDS[300:], on=11, as_of=20)
    assert running.results().weighted_response_rates.rates["RR1"] == pytest.approx(0.25)


def test_opting_out_after_the_draws_changes_no_weight(ledger):
    running = campaign(ledger, **TWO_STEPS | {"budget": 2500, "overspend_risk": 0})
    running.assign(day(0))
    record(running, IDS[:40], on=2, as_of=10)
    running.assign(day(10))
    before = running.export_cases().phase_weight
    running.withdraw(IDS[100:300])
    assert before.min() == 0
    pd.testing.assert_series_equal(running.export_cases().phase_weight, before)


def test_a_follow_up_at_a_tiny_chance_stands_only_for_itself(ledger):
    running = campaign(ledger, **TWO_STEPS | {"amounts": [0], "budget": 300, "overspend_risk": 0})
    running.assign(day(0))
    record(running, [], as_of=10)
    assert 0 < len(running.assign(day(10))) < 40
    assert (running.export_cases().phase_weight == 1).all()
    assert running.results().outside_phase_two == 1
