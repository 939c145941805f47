from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.problem import Problem
from bayesbandit.priors.matching import flat_prior
from bayesbandit.study.frame_summary import Frame
from tests.helpers import study
from tests.histories import history


def test_what_thin_groups_learn_reaches_one_that_has_had_no_offer():
    groups = {f"g{n}": {"target_share": 1 / 300} for n in range(300)}
    design, rates = study(groups=groups, pay_late=False), np.array([0.05, 0.1, 0.3])
    problem, offers = Problem.from_study(design, flat_prior(design)), np.full((300, 3), 4.0)
    offers[0] = 0
    completes = np.random.default_rng(1).binomial(offers.astype(int), rates)
    believed = Forecast.from_history(
        problem, history(problem, offers, completes / 4)
    ).posterior.mean[0]
    np.testing.assert_allclose(believed[0], rates, atol=0.03)
    assert abs(believed - rates).mean() < 0.02


def test_the_regression_is_at_the_mode_and_pays_by_laplace():
    groups = {f"g{n}": {"target_share": 1 / 12} for n in range(12)}
    design, rng = study(groups=groups), np.random.default_rng(1)
    levels = [(f"a{n % 3}", f"b{n // 3}") for n in range(12)]
    frame = replace(Frame.from_counts(design), columns=["a", "b"], levels=levels)
    pooling = Problem.from_study(design, flat_prior(design), frame).pooling
    pooling = replace(pooling, cell_sigmas=np.array([1e-4]), chance=0.5)  # an ordinary regression
    trials = np.full((12, 3), 30.0)
    wins = rng.binomial(30, rng.uniform(0.1, 0.5, trials.shape)).astype(float)
    terms = (pooling.by_group[:, None] * pooling.by_offer).reshape(36, -1)

    def loss(coefficients):
        rates = special.expit(terms @ coefficients)
        return coefficients @ coefficients / 2 - stats.binom.logpmf(wins.ravel(), 30, rates).sum()

    mode = optimize.minimize(loss, np.zeros(terms.shape[1])).x
    rates, tables = special.expit(terms @ mode), pooling.tables(wins, trials)
    np.testing.assert_allclose((tables.alpha / (tables.alpha + tables.beta)).ravel(), rates, 1e-3)
    curvature = np.eye(len(mode)) + terms.T * (30 * rates * (1 - rates)) @ terms
    cost = mode @ mode / 2 + np.linalg.slogdet(curvature)[1] / 2
    assert tables.log_weights[0] == pytest.approx(-cost, abs=0.05)
