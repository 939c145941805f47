"""The prior that a fit gives the next study."""

import numpy as np
import pytest

import bayesbandit as bb
from tests.wta.helpers import SAMPLE


def test_mixed_timing_must_be_settled_for_a_prior(known):
    with pytest.raises(bb.InputError, match="'timing': 'promised'"):
        known.warm_start()
    assert known.warm_start(at={"timing": "prepaid"}).timing == "prepaid"


def test_the_prior_stands_for_the_forecast(fit):
    prior, forecast = fit.warm_start(), fit.forecast()
    assert (len(prior.weights), prior.weights[-1]) == (17, 0.1)
    assert (prior.currency, prior.tested, prior.fit_hash) == ("USD", (0, 20), fit.hash)
    np.testing.assert_allclose(prior.mean, forecast.mean(SAMPLE), atol=1e-6)
    np.testing.assert_allclose(
        prior.without_vague().quantile(0.9), forecast.quantile(0.9, SAMPLE), atol=0.01
    )
    with pytest.raises(bb.InputError, match="extrapolate=True"):
        fit.warm_start([0, 50])
    assert fit.warm_start([0, 50], extrapolate=True).amounts == [0, 50]
