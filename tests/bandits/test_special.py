import math

import numpy as np
import pytest
from scipy import special, stats

from bayesbandit.bandits import streams
from bayesbandit.bandits.special import log_gamma, neg_log_survival, newton_step


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.3, 0.6), (2, 500), (4000, 9000)])
def test_beta_draws(a, b):
    stream, constants = (
        streams.new_streams(1),
        (streams.gamma_constant(a), streams.gamma_constant(b)),
    )
    draws = [streams.beta_with(stream, float(a), float(b), *constants) for _ in range(50_000)]
    assert stats.kstest(draws, stats.beta(a, b).cdf).pvalue > 0.001


def test_normal_draws_and_their_tail():
    stream = streams.new_streams(1)
    draws = np.array([streams.normal(stream) for _ in range(400_000)])
    assert stats.kstest(draws, "norm").pvalue > 0.001
    assert (
        stats.binomtest(int((abs(draws) > 3.7).sum()), len(draws), 2 * stats.norm.sf(3.7)).pvalue
        > 0.001
    )


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.5, 3), (1, 1e6), (1e6, 1), (3e7, 7e7), (12, 88)])
@pytest.mark.parametrize("t", [2, 100, 1e8])
def test_upper_quantile(a, b, t):
    x, low, high, found = a / (a + b), 0.0, 1.0, False
    while not found:
        value, slope = neg_log_survival(np.ones(1), np.array([a], float), np.array([b], float), x)
        x, low, high, found = newton_step(x, value - math.log(t), slope, low, high)
    assert x == pytest.approx(stats.beta.isf(1 / t, a, b), rel=1e-8)


def test_log_gamma():
    points = np.concatenate([np.geomspace(1e-9, 1e12, 200), np.arange(0.5, 14, 0.5)])
    found = list(map(log_gamma, points))
    np.testing.assert_allclose(found, special.gammaln(points), rtol=1e-14, atol=1e-13)
