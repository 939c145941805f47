"""The table of chances, against a general optimiser."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from bayesbandit.allocation.arrivals.decide import ArrivalProblem, Outlook, export_gap
from bayesbandit.allocation.arrivals.flow import Flow
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.priors.matching import prior_for
from tests import helpers
from tests.arrivals import study

RATES, AMOUNTS = np.array([[0.1, 0.25, 0.45], [0.3, 0.4, 0.5]]), np.array([1, 2, 5])
CASES = np.array([600.0, 2400.0])


def outlook(folder, hold=0.0, **changes):
    """With known rates, and arrivals that come evenly over ten days."""
    prior = helpers.tight_prior(folder, RATES, AMOUNTS.tolist(), ["young", "old"])
    design, frame = expected_frame(study(prior=prior, probability_floor=0, **changes))
    problem = replace(ArrivalProblem.from_study(design, prior_for(design), frame), hold=hold)
    flow = Flow(np.linspace(0, 10, 11)[None], np.tile(CASES / 10, (1, 10, 1)))
    return Outlook.from_state(problem.at_the_start().state, np.zeros((1, 2)), flow, problem)


def variance(offers):
    return (0.25 / (offers * RATES).sum(axis=1)).sum()


@pytest.mark.parametrize(("click", "budget"), [(0, 300), (0, 1500), (0.2, 600), (1.5, 1500)])
def test_it_weighs_pay_turning_away_and_clicks_as_an_optimiser_does(tmp_path, click, budget):
    def bill(offers, part):
        return (offers * RATES * AMOUNTS).sum() + click * part * CASES.sum()

    def offers_at(x):
        return x[:6].reshape(2, 3) * CASES[:, None]

    limits = [
        {"type": "ineq", "fun": lambda x: 1 - bill(offers_at(x), x[6]) / budget},
        {"type": "ineq", "fun": lambda x: x[6] - x[:6].reshape(2, 3).sum(axis=1)},
    ]
    best = minimize(
        lambda x: np.log(variance(offers_at(x))),
        [0.02] * 6 + [0.1],
        bounds=[(1e-6, 1)] * 7,
        constraints=limits,
    )
    found = outlook(tmp_path, contact_cost=click, budget=budget)
    offers = found.offers_to_come[0]
    assert variance(offers) == pytest.approx(np.exp(best.fun), rel=0.01)
    assert bill(offers, found.wanted.sum() / CASES.sum()) == pytest.approx(budget, rel=0.01)


def test_groups_that_are_turned_away_are_taken_in_early_and_never_shut_out(tmp_path):
    found = outlook(tmp_path, budget=50)
    assert found.chances() == pytest.approx(1.5 * found.offers_to_come / CASES[:, None])
    groups = {"young": {"target_share": 0.999}, "old": {"target_share": 0.001}}
    found = outlook(tmp_path, budget=100, groups=groups)
    average = found.offers_to_come.sum() / CASES.sum()
    assert found.chances()[0, 1].sum() == pytest.approx(0.05 * average)


def test_money_that_silent_offers_will_hold_is_not_planned_on(tmp_path):
    # If all come within one hold, every offer's whole amount is held at once.
    found = outlook(tmp_path, hold=10, budget=1000)
    rate = np.average(RATES.mean(axis=1), weights=CASES)
    assert found.state.free_money[0] == pytest.approx(1000e6 * rate, rel=0.01)


def test_exports_are_due_when_a_quarter_of_the_money_is_held(tmp_path):
    everyone_gets_2 = np.tile([0.0, 1, 0], (1, 2, 1))
    assert export_gap(outlook(tmp_path, budget=3000), everyone_gets_2) == pytest.approx(750 / 600)
    assert export_gap(outlook(tmp_path, budget=30_000), everyone_gets_2) == np.inf
