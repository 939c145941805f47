import numpy as np
import pytest

from bayesbandit.allocation.forecast.delay_prior import DelayPrior
from bayesbandit.allocation.forecast.delays import silence_chance
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.tuning import Tuning
from tests.helpers import study
from tests.histories import MEANS, PRIOR, exponential, history


def arrived_of(forecast):
    """The share of completes that are believed to be in, (batch, offer)."""
    return forecast.posterior.average(forecast.posterior.by_component(forecast.delays.arrived))[0]


@pytest.mark.parametrize("mean_days", [0.3, 3, 12])
def test_delays_are_learned_from_the_studys_own_completes(mean_days):
    problem, truth = Problem.from_study(study(batches=6), PRIOR), exponential(mean_days)
    ages = np.array([28, 21, 14, 7, 2])
    forecast = Forecast.from_history(problem, history(problem, 300, MEANS[0], ages, truth))
    np.testing.assert_allclose(arrived_of(forecast)[:, 0], truth(ages), atol=0.04)
    np.testing.assert_allclose(forecast.posterior.mean[0], MEANS[0], rtol=0.07)


def test_a_reminder_seen_in_old_batches_is_expected_in_young_ones():
    def truth(days):
        return 0.6 * exponential(0.5)(days) + 0.4 * exponential(0.5)(days - 14)

    problem = Problem.from_study(study(batches=6), PRIOR)
    forecast = Forecast.from_history(problem, history(problem, 300, MEANS[0], [42, 7], truth))
    assert arrived_of(forecast)[1, 0] == pytest.approx(0.6, abs=0.03)


def test_money_that_brings_completes_sooner_is_not_taken_for_a_higher_rate():
    truth = exponential(np.array([[12], [8], [3]]))
    problem = Problem.from_study(study(batches=6), PRIOR)
    forecast = Forecast.from_history(problem, history(problem, 2000, 0.3, [42, 7, 7, 7], truth))
    assert forecast.posterior.mean[0, 0, 2] / forecast.posterior.mean[0, 0, 0] == pytest.approx(
        1, abs=0.1
    )


def test_the_prior_on_delays_spans_web_and_mail_and_follows_a_guess():
    prior = DelayPrior.by_day(study(), Tuning())
    assert prior.chances @ (prior.curves[1] > 0.7) > 0.05
    assert prior.chances @ (prior.curves[7] < 0.6) > 0.25
    prior = DelayPrior.by_day(study(median_days_to_complete=11), Tuning())
    assert prior.chances @ prior.curves[11] == pytest.approx(0.5, abs=0.07)


def test_silence_is_judged_against_the_completes_so_far():
    problem = Problem.from_study(study(), PRIOR)

    def chance(offers, mean_days):
        seen = history(problem, offers, MEANS[0], [14], exponential(mean_days))
        return silence_chance(problem, seen, np.array([21]))[0]

    assert chance(100, 10) < 1e-3
    assert chance(100, 0.5) > 0.3
    assert chance(1, 10) > 0.3
