"""What is sampled is the PyMC model, under any reparameterisation."""

import numpy as np
import pytest
from scipy.special import expit, log_expit

from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.variables import flat_posterior, name_terms
from bayesbandit.wta.sampler.binomial import log_likelihood
from bayesbandit.wta.sampler.compiled import compiled_model, evaluate
from bayesbandit.wta.sampler.reparameterisation import Reparameterisation
from tests.wta.helpers import by_variable


def arbitrary_reparameterisation(data):
    rng, free = np.random.default_rng(2), len(data.precision_guess)
    dense = np.arange(0, len(data.param_names), 3, dtype=np.uint32)
    amount_residuals, size = data.knots.amount_residuals, data.curve_size
    free_index = data.param_names[data.raw_slice].index
    level, *sources = (
        free_index(f"{target} by group column who [a]")
        for target in ("baseline", "effect", "midpoint")
    )

    def near_identity(size):
        return (np.eye(size) + rng.normal(0, 0.1, (size, size))).ravel()

    return Reparameterisation(
        dense_index=dense,
        dense_cholesky=near_identity(len(dense)),
        spread_unit=rng.uniform(0.1, 0.5, len(data.spread_names)),
        likelihood_precision=rng.uniform(0, 50, free),
        likelihood_shift=rng.normal(0, 3, free),
        curve_axes=near_identity(size),
        lift_slopes=rng.normal(0, 0.3, len(amount_residuals) * size),
        lift_intercepts=rng.normal(0, 0.3, len(amount_residuals)),
        sheared=np.uint32([*amount_residuals, level, level]),
        shear_sources=np.uint32(sources),
        shear_weight=rng.uniform(0.2, 1, len(amount_residuals) + 2),
    )


def test_the_quick_likelihood_is_the_binomials():
    logits = np.append(np.random.default_rng(1).uniform(-45, 45, 2000), [-40, 0, 40, -700, 700])
    one, none = np.ones(1, np.int32), np.zeros(1, np.int32)
    for completes, sign in [(one, 1), (none, -1)]:
        found = [log_likelihood(logit[None], one, completes) for logit in logits]
        totals, slopes = (np.ravel(values) for values in zip(*found, strict=True))
        np.testing.assert_allclose(totals, log_expit(sign * logits), rtol=0, atol=1e-13)
        np.testing.assert_allclose(slopes, completes - expit(logits), rtol=0, atol=1e-10)
    for lost in (np.nan, np.inf, -np.inf):
        assert not np.isfinite(log_likelihood(np.array([lost]), one, one)[0])


def test_the_knots_lift_is_what_the_curve_adds_for_an_average_group(case):
    _, data, _ = case
    point = np.random.default_rng(1).normal(0, 0.5, len(data.param_names))
    raw, knots = point[data.raw_slice], data.knots
    raw[np.setdiff1d(np.arange(len(raw)), knots.threshold_offsets)] = 0
    level, lifts = knots.lift(np, data.scalars_at(point), raw * data.prior_sds(point))
    assert np.abs(lifts).max() > 0.1
    # With that taken from the residuals and the baseline, no amount of one part adds anything.
    raw[knots.amount_residuals] = -lifts / data.prior_sds(point)[knots.amount_residuals]
    baseline, point[0] = point[0], point[0] - level
    predictor = Predictor(name_terms(flat_posterior(point[None, None], data), data), data, 1)
    one_part = data.cells.table[
        data.cells.table.filter(["amount", "prepaid"]).gt(0).sum(axis=1) < 2
    ]
    np.testing.assert_allclose(next(predictor.rates(one_part))[1], expit(baseline))


@pytest.mark.slow
def test_the_compiled_density_is_the_models_under_any_reparameterisation(case):
    _, data, model = case
    transform, density = arbitrary_reparameterisation(data), model.compile_logp(mode="FAST_COMPILE")
    compiled = compiled_model(data, transform)
    steps, gaps = 1e-5 * np.eye(compiled.n_dim), []
    for position in np.random.default_rng(1).normal(0, 0.5, (4, compiled.n_dim)):
        point, up, down = (
            transform.forward(moved, data)
            for moved in (position, position + steps, position - steps)
        )
        np.testing.assert_allclose(transform.inverse(point, data), position, atol=1e-9)
        log_jacobian = np.linalg.slogdet((up - down) / 2e-5).logabsdet
        value, gradient = evaluate(compiled, position)
        gaps.append(density(by_variable(model, point)) + log_jacobian - value)
        above, below = (evaluate(compiled, position + moved)[0] for moved in (steps, -steps))
        np.testing.assert_allclose(gradient, (above - below) / 2e-5, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(gaps, gaps[0], rtol=1e-9)
