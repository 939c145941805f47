from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import bayesbandit as bb
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.forecast.delay_prior import DelayPrior
from bayesbandit.allocation.forecast.evidence import log_evidence
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.state import DecisionState
from tests.helpers import study
from tests.histories import PRIOR, history


def test_closed_offers_update_the_prior_exactly():
    problem = Problem.from_study(study(pay_late=False), PRIOR)
    posterior = Forecast.from_history(problem, history(problem, 40, 25 / 40)).posterior
    evidence = stats.betabinom.pmf(25, 40, PRIOR.alpha, PRIOR.beta).prod(axis=(1, 2))
    weights = PRIOR.weights * evidence / (PRIOR.weights @ evidence)
    expected = np.tensordot(weights, (PRIOR.alpha + 25) / 100, 1)
    np.testing.assert_allclose(posterior.mean[0], expected, atol=1e-6)


def test_offers_that_have_had_no_time_teach_nothing():
    problem = Problem.from_study(study(), PRIOR)
    forecast = Forecast.from_history(problem, history(problem, 40, ages=[0]))
    np.testing.assert_allclose(forecast.posterior.mean[0], PRIOR.mean)
    assert forecast.liability.expected[0] / MONEY_UNIT == pytest.approx(
        (40 * PRIOR.mean @ [0, 2.5, 10]).sum()
    )


def test_open_offers_count_as_exact_bayes_would_count_them():
    # One known curve, on which nothing comes in the first span, so that nothing is learned of it.
    edges = np.array([0, 10, 20])
    known = DelayPrior(
        edges, np.array([[0, 0.8, 1]]).T, np.ones(1), np.zeros((1, 3, 1)), np.ones((1, 1)), False
    )
    problem = replace(Problem.from_study(study(), PRIOR), delays=known)
    shares = np.array([0.64, 0.24])
    seen = history(
        problem, 100, 0.3, [8, 3], lambda days: np.interp(days, edges, known.curves[:, 0])
    )
    forecast = Forecast.from_history(problem, seen)

    rate = np.linspace(0.0005, 0.9995, 2000)[:, None, None, None]
    completes, silent = 30 * shares, 100 - 30 * shares
    likelihood = rate ** completes.sum() * np.prod(
        [(1 - rate * s) ** n for s, n in zip(shares, silent, strict=True)], axis=0
    )
    density = stats.beta.pdf(rate, PRIOR.alpha, PRIOR.beta) * likelihood
    weights = PRIOR.weights * density.sum(axis=0).prod(axis=(1, 2))

    def mean(values):
        return np.tensordot(weights / weights.sum(), (density * values).sum(0) / density.sum(0), 1)

    np.testing.assert_allclose(forecast.posterior.mean[0], mean(rate), atol=0.002)
    to_come = sum(n * rate * (1 - s) / (1 - rate * s) for s, n in zip(shares, silent, strict=True))
    exact = (mean(to_come) + completes.sum()).sum(axis=1)
    np.testing.assert_allclose(forecast.liability.completes[0], exact, rtol=0.01)


def test_ineligible_cases_are_no_failures_and_bring_no_completes():
    problem = Problem.from_study(
        study(pay_late=False), bb.Prior.flat([0, 2.5, 10], ["young", "old"])
    )
    seen = history(problem, 1000, 0.2)
    state = DecisionState.from_history(problem, replace(seen, ineligible=seen.offers / 2))
    np.testing.assert_allclose(state.forecast.posterior.mean[0], 201 / 502)
    np.testing.assert_allclose(state.supply.yields, 0.2, atol=0.001)


@pytest.mark.parametrize(("a", "b"), [(1e-6, 1e-6), (0.4, 3.0), (250.0, 900.0)])
def test_the_evidence_of_few_many_and_part_trials(a, b):
    for wins, losses in [(0, 1), (1, 0), (5, 11), (5, 12), (3, 2.5), (0.5, 2), (400, 700)]:
        expected = special.betaln(a + wins, b + losses) - special.betaln(a, b)
        assert log_evidence(a, b, float(wins), float(losses)) == pytest.approx(expected, abs=1e-10)
