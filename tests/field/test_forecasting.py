"""All that the ledger knows reaches the allocator, and the budget promise holds in the field."""

import logging
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import bayesbandit as bb
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.field.forecasting import decision_inputs
from tests.helpers import campaign, day, outcomes, run_weeks, study, tight_prior

ONE_GROUP = {"all": {"target_share": 1, "cases": 1000}}


def test_the_history_is_the_ledgers(ledger):
    running = campaign(ledger, amounts=[10], groups=ONE_GROUP)
    ids = running.assign(on=day(0)).case_id
    rows = [outcomes(ids[:4]), outcomes(ids[4:6], on=8), outcomes(ids[6:7], on=10)]
    running.record(pd.concat([*rows, outcomes(ids[7:10], "ineligible")]), as_of=day(10))
    problem, history = decision_inputs(running._state())
    counts = [history.offers, history.ineligible, history.completes, history.observed]
    assert [table.item() for table in counts] == [len(ids), 3, 7, 6]
    assert (history.age.item(), history.uninvited.item()) == (10, 1000 - len(ids))
    by_first_day = dict(zip(problem.delays.edges, history.lags[0, 0, 0], strict=False))
    assert {lag: n for lag, n in by_first_day.items() if n} == {0: 4, 7: 2}


def test_risk_that_was_taken_is_remembered_until_a_new_promise(tmp_path, ledger):
    prior = tight_prior(tmp_path, [[0.3]], [10], ["all"])
    running = campaign(ledger, amounts=[10], groups=ONE_GROUP, batches=1, prior=prior)
    running.assign(on=day(0))
    assert 0 < decision_inputs(running._state())[1].risk_taken <= 0.01
    running.amend(frame=pd.DataFrame({"case_id": ["new"]}))
    assert decision_inputs(running._state())[1].risk_taken > 0
    running.amend(budget=2000)
    assert decision_inputs(running._state())[1].risk_taken == 0


def test_money_paid_for_a_complete_that_was_undone_is_not_offered_again(ledger):
    running = campaign(ledger, amounts=[10], overspend_risk=0, pay_late=False, batches=2)
    first = running.assign(on=day(0)).case_id[:20]
    running.record(outcomes(first, on=6), as_of=day(7))
    running.pay()
    for case in first:
        running.correct(case, "ineligible", yes=True)
    assert decision_inputs(running._state())[0].budget == 800 * MONEY_UNIT
    running.record(outcomes(running.assign(on=day(7)).case_id, on=13), as_of=day(14))
    assert 0 <= running.status().free < 11


def test_a_decision_uses_nothing_from_after_its_own_date(tmp_path):
    def second_batch(name, as_of):
        running = campaign(tmp_path / name, pay_late=False)
        ids = running.assign(on=day(0)).case_id
        running.record(outcomes(ids[:6], on=1), as_of=day(as_of), up_to_date=True)
        return running.assign(on=day(2), yes=True)

    pd.testing.assert_frame_equal(second_batch("a.db", 2), second_batch("b.db", 7))


def test_the_report_uses_the_logged_chances(ledger):
    results = run_weeks(
        campaign(ledger, budget=4000, pay_late=False, groups=ONE_GROUP), 4
    ).results()
    cells = results.offers.set_index(["amount", "batch"])
    size, own = results.offers.groupby("batch").invited.sum(), cells.loc[10.0]
    assert own.probability.std() > 0.01
    weights = size * np.sqrt(own.probability)
    # Counts are dealt in proportion to the chances, so each batch's score is nearly its raw rate.
    expected = np.average(own.completes / own.invited, weights=weights)
    assert results.rates.estimate.iloc[2] == pytest.approx(expected, abs=0.002)


def test_a_rate_means_the_same_to_status_plan_and_a_wave(tmp_path, ledger):
    keys = {"amounts": [5], "groups": ONE_GROUP, "budget": 10_000, "batches": 1}
    keys["prior"] = tight_prior(tmp_path, [[0.4]], [5], ["all"])
    running = campaign(ledger, **keys)
    planned = bb.plan(study(**keys), waves=50).table.set_index("design").completes["thompson-warm"]
    assert running.status().groups.projected.item() == 400
    assert planned == pytest.approx(400, abs=7)

    ids = running.assign(on=day(0)).case_id[:400]
    lags = np.random.default_rng(1).exponential(12, 400).astype(int)
    running.record(outcomes(ids[lags < 8], on=lags[lags < 8]), as_of=day(8))
    assert running.status().groups.projected.item() == pytest.approx(400, abs=20)
    with pytest.raises(bb.InputError, match="still getting late completes"):
        running.export_wave()
    running.record(outcomes(ids, on=lags), as_of=day(130))
    assert running.export_wave()[["invited", "completed"]].values.tolist() == [[1000, 400]]


def field_with_old_exports(ledger, prior, seed, days_behind):
    running = campaign(ledger, budget=2500, prior=prior, seed=seed, groups=ONE_GROUP, reminders=[])
    rng, done = np.random.default_rng(seed), pd.DataFrame()
    for week in range(4):
        if week:
            running.record(done[done.date < day(7 * week - days_behind[week])], day(7 * week))
        offers = running.assign(on=day(7 * week))
        ids = offers.case_id[rng.random(len(offers)) < 0.2 + offers.amount / 40]
        done = pd.concat([done, outcomes(ids, on=7 * week + rng.poisson(3, len(ids)))])
    running.record(done, as_of=day(60))
    return running.status()


@pytest.mark.parametrize("days_behind", [[0, 0, 0, 7], [0, 7, 0, 0], [0, 3, 3, 3]])
def test_old_exports_do_not_lead_to_overspending(tmp_path, caplog, days_behind):
    prior = tight_prior(tmp_path, [[0.2, 0.26, 0.45]], [0, 2.5, 10], ["all"], worth=60)
    for seed in range(6):
        status = field_with_old_exports(tmp_path / f"{seed}.db", prior, seed, days_behind)
        assert 1500 < status.paid + status.owed <= 2500
    assert caplog.text.count("seems out of date") >= 6


def test_implausible_silence_is_unknown_until_it_is_vouched_for(ledger, caplog):
    running = campaign(ledger, pay_late=False, groups=ONE_GROUP)
    ids = running.assign(on=day(0)).case_id[:80]
    # A fresh refusal, as from a call log, says nothing of the completes.
    rows = pd.concat([outcomes(ids[1:], on=np.arange(79) % 4), outcomes(ids[:1], "refusal", 6)])
    running.record(rows, as_of=day(7))
    assert f"newest complete is of {day(3)}" in caplog.text
    status = running.status()
    assert status.groups.open.item() > 0
    assert f"from {day(3)} on count as unknown" in status.warnings[-1]
    running.record(rows, as_of=day(7), up_to_date=True)
    assert (running.status().groups.open.item(), running.status().expected) == (0, 0)


def test_a_survey_that_is_over_in_a_day_is_not_called_stale(ledger, caplog):
    running = campaign(ledger, pay_late=False, groups=ONE_GROUP)
    with caplog.at_level(logging.WARNING):
        running.record(outcomes(running.assign(on=day(0)).case_id[:80]), as_of=day(7))
    assert not caplog.text
    assert running.status().groups.open.item() == 0


def test_a_hard_cap_cannot_be_lowered_below_what_is_promised(ledger):
    running = campaign(ledger, amounts=[10], overspend_risk=0, pay_late=False)
    promised = len(running.assign(on=day(0))) * Decimal("10.10")
    assert running.status().worst_case == promised
    with pytest.raises(bb.InputError, match=f"already promised.*below {promised:,}"):
        running.amend(budget=promised - Decimal("0.01"))
    running.amend(budget=promised)
    assert running.status().overspend_chance == 0


def test_a_budget_can_be_lowered_only_as_far_as_its_risk_allows(tmp_path, ledger):
    prior = tight_prior(tmp_path, [[0.3]], [10], ["all"], worth=1e6)
    running = campaign(
        ledger, amounts=[10], groups=ONE_GROUP, prior=prior, budget=2000, reminders=[]
    )
    invited = len(running.assign(on=day(0)))
    least = 0.1 * invited + 10 * binom.ppf(0.99, invited, 0.3)
    with pytest.raises(bb.InputError, match="already promised"):
        running.amend(budget=round(least) - 15)
    running.amend(budget=round(least) + 15)
    assert 0.002 < running.status().overspend_chance <= 0.01
    assert f"would cost {10.1 * invited:,.2f} USD" in running.status().risk


def test_status_says_what_one_more_batch_would_bring(ledger):
    running = campaign(
        ledger, batches=2, pay_late=False, groups=ONE_GROUP, contact_cost=1, budget=600
    )
    run_weeks(running, 1, lambda _: 0.5)
    assert running.status().one_more_batch is None
    running.assign(on=day(7))
    running.record(outcomes([]), as_of=day(14), up_to_date=True)
    running.amend(budget=800)
    advice = running.status().one_more_batch
    running.amend(batches=3)
    assert f"invite about {len(running.assign(on=day(14))):,} cases" in advice


def test_empty_groups_are_reported_and_do_not_zero_the_effective_sample(ledger):
    shares = {"a": 0.5, "b": 0.3, "c": 0.2}
    running = campaign(
        ledger, groups={g: {"target_share": s, "cases": 200} for g, s in shares.items()}
    )
    status = run_weeks(running, 2, lambda offers: 0.4 * (offers.group != "c")).status()
    weights = running.export_cases().weight.dropna()
    assert status.effective_n == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert status.uncovered_share == pytest.approx(0.2)
    assert "20.0% of the population has no complete" in status.headline


def test_closing_vouches_for_the_last_export(ledger):
    running = campaign(ledger, batches=1, groups=ONE_GROUP)
    running.record(outcomes(running.assign(on=day(0)).case_id[:70], on=np.arange(70) % 7), day(21))
    assert running.status().expected > 0
    running.close(on=day(21))
    assert (running.status().expected, running.export_wave().completed.sum()) == (0, 70)


def test_thin_groups_raise_no_false_alarm_about_the_prior(tmp_path, ledger):
    groups = {f"g{n}": {"target_share": 1 / 300, "cases": 1} for n in range(300)}
    prior = tight_prior(tmp_path, [[0.4]] * 300, [5], list(groups))
    running = campaign(
        ledger,
        groups=groups,
        amounts=[5],
        prior=prior,
        batches=1,
        budget=9000,
        median_days_to_complete=5,
    )
    ids = running.assign(on=day(0)).case_id[:30]
    running.record(outcomes(ids, on=np.arange(30) % 2), as_of=day(2))
    assert not any("conflicts" in warning for warning in running.status().warnings)
