"""The R-indicator, by hand and by simulation."""

import numpy as np
import pytest

from bayesbandit.estimators.representativeness import representativeness, variance_within_groups


def test_indicators_by_hand():
    # Propensities 0.2 and 0.7 with shares 0.8 and 0.2: the mean is 0.3 and the sd 0.2.
    found = representativeness(
        ["a", "b"], np.array([20.0, 35]), np.array([100.0, 50]), np.array([0.8, 0.2])
    )
    by_chance = 0.8 * 0.2 * (0.2 * 0.8 / 99 + 0.7 * 0.3 / 49)
    spread = np.sqrt(0.2**2 - by_chance)
    assert (found.r_indicator, found.variation) == pytest.approx((1 - 2 * spread, spread / 0.3))
    np.testing.assert_allclose(found.groups.partial, [-0.1 * 0.8**0.5, 0.4 * 0.2**0.5])


@pytest.mark.parametrize(("spread", "least_mean"), [(0, 0.96), (0.05, 0.89), (0.12, 0.75)])
def test_the_r_indicator_of_small_groups_is_nearly_unbiased_and_its_interval_holds(
    spread, least_mean
):
    rng, rates = np.random.default_rng(1), 0.3 + spread * np.tile([-1, 1], 6)
    found = [
        representativeness(
            list("abcdefghijkl"), rng.binomial(50, rates), np.full(12, 50), np.full(12, 1 / 12)
        )
        for _ in range(1500)
    ]
    truth = 1 - 2 * spread
    assert least_mean < np.mean([own.r_indicator for own in found]) < truth + 0.02
    assert 0.93 <= np.mean([own.low <= truth <= own.high for own in found]) <= 0.99


def test_the_r_indicators_interval_holds_when_one_group_stands_out():
    rng, rates = np.random.default_rng(1), np.array([0.3] + [0.03] * 11)
    cases, shares, truth = np.full(12, 50), np.full(12, 1 / 12), 1 - 2 * rates.std()
    found = [
        representativeness(list("abcdefghijkl"), rng.binomial(cases, rates), cases, shares)
        for _ in range(1500)
    ]
    assert 0.92 <= np.mean([own.low <= truth <= own.high for own in found]) <= 0.99


def test_without_a_complete_there_is_no_r_indicator():
    found = representativeness(["a", "b"], np.zeros(2), np.full(2, 50.0), np.full(2, 0.5))
    assert np.isnan(found.r_indicator)


def test_columns_add_the_variance_that_they_explain_within_groups_and_noise_adds_none():
    rng, found = np.random.default_rng(1), []
    for _ in range(200):
        group, owns = rng.integers(3, size=1500), rng.integers(2, size=1500)
        completed = 1.0 * (rng.random(1500) < 0.2 + 0.1 * group + 0.18 * owns)
        columns = np.column_stack([owns, 1 - owns, group, rng.normal(size=(1500, 10))])
        found.append(variance_within_groups(columns, completed, group, np.array([0.5, 0.3, 0.2])))
    assert np.mean(found) == pytest.approx(0.09**2, rel=0.06)
