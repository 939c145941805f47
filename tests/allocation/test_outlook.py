"""Delays, beliefs and liability, against exact sums and known truths."""

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.delay_prior import DelayPrior, daily_curves
from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.problem import problem_of
from bayesbandit.allocation.silence import silence_chance
from tests.helpers import study
from tests.histories import MEANS, PRIOR, exponential, history


def arrived_of(outlook):
    """The share of completes that are believed to be in, (batch, offer)."""
    return np.tensordot(
        outlook.beliefs.weights, outlook.delays.arrived[outlook.beliefs.scenario], 1
    )


def test_closed_offers_update_the_prior_exactly():
    problem = problem_of(study(pay_late=False), PRIOR)
    beliefs = outlook_of(problem, history(problem, 40, 25 / 40)).beliefs
    evidence = stats.betabinom.pmf(25, 40, PRIOR.alpha, PRIOR.beta).prod(axis=(1, 2))
    weights = PRIOR.weights * evidence / (PRIOR.weights @ evidence)
    expected = np.tensordot(weights, (PRIOR.alpha + 25) / 100, 1)
    np.testing.assert_allclose(beliefs.mean, expected, atol=1e-6)


def test_offers_that_have_had_no_time_teach_nothing():
    problem = problem_of(study(), PRIOR)
    outlook = outlook_of(problem, history(problem, 40, ages=[0]))
    np.testing.assert_allclose(outlook.beliefs.mean, PRIOR.mean)
    assert outlook.liability.expected / MONEY_UNIT == pytest.approx(
        (40 * PRIOR.mean @ [0, 2.5, 10]).sum()
    )


def test_open_offers_count_as_exact_bayes_would_count_them():
    # One known curve, on which nothing comes in the first span, so that nothing is learned of it.
    edges = np.array([0, 10, 20])
    known = DelayPrior(edges, np.array([[0, 0.8, 1]]), np.ones(1), np.zeros((1, 3)))
    problem = problem_of(study(), PRIOR)._replace(delays=known)
    shares = np.array([0.64, 0.24])
    seen = history(problem, 100, 0.3, [8, 3], lambda days: np.interp(days, edges, known.curves[0]))
    outlook = outlook_of(problem, seen)

    rate = np.linspace(0.0005, 0.9995, 2000)[:, None, None, None]
    completes, silent = 30 * shares, 100 - 30 * shares
    likelihood = rate ** completes.sum() * np.prod(
        [(1 - rate * s) ** n for s, n in zip(shares, silent, strict=True)], axis=0
    )
    density = stats.beta.pdf(rate, PRIOR.alpha, PRIOR.beta) * likelihood
    weights = PRIOR.weights * density.sum(axis=0).prod(axis=(1, 2))

    def mean(values):
        return np.tensordot(weights / weights.sum(), (density * values).sum(0) / density.sum(0), 1)

    np.testing.assert_allclose(outlook.beliefs.mean, mean(rate), atol=0.002)
    to_come = sum(n * rate * (1 - s) / (1 - rate * s) for s, n in zip(shares, silent, strict=True))
    exact = (mean(to_come) + completes.sum()).sum(axis=1)
    np.testing.assert_allclose(outlook.liability.completes, exact, rtol=0.01)


@pytest.mark.parametrize("mean_days", [0.3, 3, 12])
def test_delays_are_learned_from_the_studys_own_completes(mean_days):
    problem, truth = problem_of(study(batches=6), PRIOR), exponential(mean_days)
    ages = np.array([28, 21, 14, 7, 2])
    outlook = outlook_of(problem, history(problem, 300, MEANS[0], ages, truth))
    np.testing.assert_allclose(arrived_of(outlook)[:, 0], truth(ages), atol=0.04)
    np.testing.assert_allclose(outlook.beliefs.mean, MEANS[0], rtol=0.07)


def test_a_reminder_seen_in_old_batches_is_expected_in_young_ones():
    def truth(days):
        return 0.6 * exponential(0.5)(days) + 0.4 * exponential(0.5)(days - 14)

    problem = problem_of(study(batches=6), PRIOR)
    outlook = outlook_of(problem, history(problem, 300, MEANS[0], [42, 7], truth))
    assert arrived_of(outlook)[1, 0] == pytest.approx(0.6, abs=0.03)


def test_money_that_brings_completes_sooner_is_not_taken_for_a_higher_rate():
    truth = exponential(np.array([[12], [8], [3]]))
    problem = problem_of(study(batches=6), PRIOR)
    outlook = outlook_of(problem, history(problem, 2000, 0.3, [42, 7, 7, 7], truth))
    assert outlook.beliefs.mean[0, 2] / outlook.beliefs.mean[0, 0] == pytest.approx(1, abs=0.1)


def test_the_prior_on_delays_spans_web_and_mail_and_follows_a_guess():
    curves, chances = daily_curves(study())
    assert chances @ (curves[:, 1] > 0.7) > 0.05
    assert chances @ (curves[:, 7] < 0.6) > 0.25
    curves, chances = daily_curves(study(median_days_to_complete=11))
    assert chances @ curves[:, 11] == pytest.approx(0.5, abs=0.07)


def test_ineligible_cases_are_no_failures_and_bring_no_completes():
    problem = problem_of(study(pay_late=False), bb.Prior.flat([0, 2.5, 10], ["young", "old"]))
    seen = history(problem, 1000, 0.2)
    outlook = outlook_of(problem, seen._replace(ineligible=seen.offers / 2))
    np.testing.assert_allclose(outlook.beliefs.mean, 201 / 502)
    np.testing.assert_allclose(outlook.yields, 0.2, atol=0.001)


def test_silence_is_judged_against_the_completes_so_far():
    problem = problem_of(study(), PRIOR)

    def chance(offers, mean_days):
        seen = history(problem, offers, MEANS[0], [14], exponential(mean_days))
        return silence_chance(problem, seen, np.array([21]))

    assert chance(100, 10) < 1e-3
    assert chance(100, 0.5) > 0.3
    assert chance(1, 10) > 0.3
