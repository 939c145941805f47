"""Declared reminders, and the hold for undeclared ones, in forecasts and in whole studies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

import bayesbandit as bb
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.forecast.delay_prior import DelayPrior
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.mailings import own_share
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.risk import overspend_chance
from bayesbandit.allocation.state import DecisionState
from tests.helpers import MAILINGS, study
from tests.histories import PRIOR, bills, exponential, fielded, history, simulator


def bumps(shares, mean=1.5):
    return lambda days: sum(part * exponential(mean)(days - day) for day, part in shares.items())


MAILED = bumps({0: 0.55, 3: 0.2, 10: 0.25})


def with_known_delays(design, prior, arrived):
    problem = Problem.from_study(design, prior)
    edges = problem.delays.edges
    curve = (arrived(edges) / arrived(edges[-1]))[:, None]
    known = DelayPrior(edges, curve, np.ones(1), 0 * curve[None], np.ones((3, 1)), False)
    tuning = replace(problem.tuning, saving_error=0)
    return replace(problem, delays=known, tuning=tuning)


def test_the_bill_with_reminders_matches_a_simulation_case_by_case():
    design, rate, cases = study(**MAILINGS), 0.4, 100
    alpha = np.full((1, 2, 3), 1e6 * rate)
    prior = bb.Prior(["young", "old"], design.amounts, [1], alpha, 1e6 - alpha)
    problem = with_known_delays(design, prior, MAILED)

    rng, days = np.random.default_rng(1), np.arange(22)
    shape = (20_000, 2 * cases, 3)
    lag = rng.choice(21, shape, p=np.diff(MAILED(days)) / MAILED(21))
    lag[rng.random(shape) > rate] = 99
    bill = (0.1 + 0.5 * (lag >= 3) + 2 * (lag >= 10) + (lag < 99) * [0, 2.5, 10]).sum(axis=(1, 2))

    problem = replace(problem, budget=np.quantile(bill, 0.95) * MONEY_UNIT)
    start = DecisionState.from_history(problem, history(problem, ages=()))
    assert cases * start.supply.costs.sum() / MONEY_UNIT == pytest.approx(bill.mean(), rel=0.002)
    assert 0.045 < overspend_chance(start, np.full((1, 2, 3), float(cases)))[0] < 0.08
    # Two days on, with the completes that were to be expected, the forecast is the same.
    later = history(problem, cases, rate, [2], lambda days: MAILED(days) / MAILED(21))
    liability = Forecast.from_history(problem, later).liability
    assert (liability.spent + liability.expected)[0] / MONEY_UNIT == pytest.approx(
        bill.mean(), rel=0.005
    )


def test_low_response_raises_the_cost_of_the_reminders_to_come():
    problem = Problem.from_study(study(**MAILINGS, payment="prepaid"), PRIOR)
    low, high = (
        Forecast.from_history(problem, history(problem, 100, rate, [2], MAILED)).liability.expected
        for rate in (0.1, 0.5)
    )
    assert 600 * 2.5 * MONEY_UNIT > low > 1.15 * high


def test_a_bump_is_expected_after_a_declared_reminder():
    def expected_rate(reminders):
        problem = Problem.from_study(study(response_window_days=21, reminders=reminders), PRIOR)
        seen = history(problem, 500, 0.25, [9], exponential(1))
        return Forecast.from_history(problem, seen).liability.completes.sum() / 3000

    assert expected_rate([]) == pytest.approx(0.25, abs=0.01)
    assert 0.28 < expected_rate([{"day": 10, "cost": 0}]) < 0.38


def test_a_shorter_sequence_has_the_curve_without_its_last_bump():
    days, shorter = np.arange(60.0), bumps({0: 0.55, 3: 0.2})
    unprompted = (0.75 - shorter(10)) / (1 - MAILED(10))
    assert own_share(MAILED(days), MAILED(10), unprompted) == pytest.approx(
        shorter(days) / 0.75, abs=0.005
    )


@pytest.mark.parametrize("changes", [{}, {"payment": "prepaid"}, {"release": [0.3, 0.3, 0.4]}])
def test_studies_with_reminders_keep_the_risk_and_use_the_money(changes):
    design = study(**MAILINGS, **changes, budget=1300, overspend_risk=0.05)
    spent = bills(design, fielded(design, PRIOR, PRIOR.draw(2000, 1), MAILED))
    assert (spent > 1).sum() <= binom.ppf(0.999, 2000, 0.05)
    assert spent.mean() > 0.85


def test_a_late_reminder_that_nobody_mentioned_does_not_break_the_budget():
    late, waves = bumps({0: 0.7, 14: 0.3}, 1), PRIOR.draw(300, 1)
    unsaid, denied = (study(batches=3, budget=700, reminders=said) for said in (None, []))
    assert np.mean(bills(unsaid, fielded(unsaid, PRIOR, waves, late)) > 1) <= 0.01
    assert np.mean(bills(denied, fielded(denied, PRIOR, waves, late)) > 1) > 0.5


def test_the_start_of_a_curve_does_not_decide_its_tail():
    # Nothing comes on the first day, as if the curve were steep, and yet it trails off slowly.
    design = study(batches=3, reminders=[], budget=9000)
    trailing = lambda days: exponential(14)(days - 1)  # noqa: E731
    studies = fielded(design, PRIOR, PRIOR.draw(300, 1), trailing, cases=2500)
    assert np.mean(bills(design, studies) > 1) <= 0.02


@pytest.mark.parametrize(("cost", "gets_it"), [(0.05, True), (6, False)])
def test_the_last_mailing_goes_to_those_for_whom_it_pays(cost, gets_it):
    offers = {"all": {"promised": 2}, "fewer": {"promised": 2, "reminders": 1}}
    reminders = [{"day": 3, "cost": 0.1}, {"day": 10, "cost": cost}]
    keys = MAILINGS | {"amounts": None, "payment": None, "offers": offers, "reminders": reminders}
    design, rates = study(**keys, contact_cost=1, budget=1500), np.array([[0.4, 0.3]] * 2)
    alpha = 200 * rates[None]
    prior = bb.Prior(["young", "old"], [], [1], alpha, 200 - alpha, offers=list(design.menu))
    runs = simulator(design, [rates] * 20, MAILED, 1000).run(Problem.from_study(design, prior), "")
    assert (runs.offers[:, 0].sum() / runs.offers.sum() > 0.5) == gets_it
