"""The forecast of arrivals, against flows whose truth is known."""

import numpy as np
import pytest

from bayesbandit.allocation.arrivals.flow import Flow, forecast_flow
from bayesbandit.allocation.tuning import Tuning

GUESS = np.array([1000.0, 1000.0])


def to_come(so_far, day):
    """The forecast on a day, and the truth, for the expected counts `so_far(days)` by group."""
    edges = np.linspace(0, day, 25)
    past = Flow(edges[None], np.diff(so_far(edges[:, None]), axis=0)[None])
    truth = np.diff(so_far(np.array([[day], [10]])), axis=0)[0]
    return forecast_flow(past, GUESS, 10, Tuning()).total[0], truth


def test_before_anyone_comes_it_is_the_guess():
    nobody = Flow(np.zeros((1, 1)), np.zeros((1, 0, 2)))
    forecast = forecast_flow(nobody, np.array([300.0, 100.0]), 10, Tuning())
    assert forecast.total[0] == pytest.approx([300, 100], rel=0.02)


@pytest.mark.parametrize("times_the_guess", [0.5, 2])
def test_a_steady_flow_corrects_the_guess_whatever_the_hour(times_the_guess):
    def so_far(days):
        with_nights = days + 0.7 * np.sin(2 * np.pi * days) / (2 * np.pi)
        return times_the_guess * with_nights * np.array([50, 150])

    for day in (3.25, 3.75):
        forecast, truth = to_come(so_far, day)
        # The guess is out by a factor of two in all, and by more for each group.
        assert abs(np.log(forecast / truth)).max() < np.log(1.5)


def test_a_burst_is_not_taken_for_a_steady_flood():
    forecast, truth = to_come(lambda days: GUESS * (0.03 * days - 1.5 * np.expm1(-12 * days)), 0.15)
    assert 0.5 < forecast.sum() / truth.sum() < 2


def test_a_group_that_comes_late_is_expected_later():
    forecast, truth = to_come(lambda days: -GUESS * np.expm1(-days * np.array([0.3, 1.2])), 1.5)
    assert forecast[0] / forecast.sum() == pytest.approx(truth[0] / truth.sum(), abs=0.15)
    assert forecast[0] > 1.5 * forecast[1]  # though it has been the rarer so far


def test_nobody_comes_after_the_last_day():
    assert not to_come(lambda days: days * GUESS / 10, 10)[0].any()
