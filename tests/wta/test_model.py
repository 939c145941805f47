"""What is sampled, and what is reported of it, is the PyMC model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import bayesbandit as bb
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.model.model import build_model
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.variables import flat_posterior, flatten_terms, name_terms
from bayesbandit.wta.sampler.binomial import log_likelihood
from bayesbandit.wta.sampler.compiled import compiled_model, evaluate
from bayesbandit.wta.sampler.reparameterisation import Reparameterisation, SamplerData


@pytest.fixture(scope="module", params=[None, "gift"], ids=["one part", "two parts"])
def case(request):
    levels = {
        "who": ["a", "b"],
        "year": [1, 2],
        "pay": [0, 3, 10],
        "gift": [0, 2],
        "minutes": [5, 9],
    }
    rows = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    cells = bb.read_waves(
        rows.assign(n=30, y=np.random.default_rng(1).integers(3, 20, len(rows))),
        amount="pay",
        prepaid=request.param,
        response="y",
        trials="n",
        groups=["who"],
        wave="year",
        covariates=["minutes"],
    )
    data = SamplerData.from_model(lay_out_model(cells, bb.ModelPriors()))
    return cells, data, build_model(data)


def by_variable(model, point):
    start = model.initial_point()
    parts = np.split(point, np.cumsum([value.size for value in start.values()])[:-1])
    return {name: part.reshape(start[name].shape) for name, part in zip(start, parts, strict=True)}


def arbitrary_coordinates(data):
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
        totals, slopes = (np.ravel(each) for each in zip(*found, strict=True))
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


def test_the_compiled_density_is_the_models_in_any_coordinates(case):
    _, data, model = case
    transform, density = arbitrary_coordinates(data), model.compile_logp(mode="FAST_COMPILE")
    compiled = compiled_model(data, transform)
    steps, gaps = 1e-5 * np.eye(compiled.n_dim), []
    for position in np.random.default_rng(1).normal(0, 0.5, (4, compiled.n_dim)):
        point, up, down = (
            transform.forward(own, data) for own in (position, position + steps, position - steps)
        )
        np.testing.assert_allclose(transform.inverse(point, data), position, atol=1e-9)
        log_jacobian = np.linalg.slogdet((up - down) / 2e-5).logabsdet
        value, gradient = evaluate(compiled, position)
        gaps.append(density(by_variable(model, point)) + log_jacobian - value)
        above, below = (evaluate(compiled, position + own)[0] for own in (steps, -steps))
        np.testing.assert_allclose(gradient, (above - below) / 2e-5, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(gaps, gaps[0], rtol=1e-9)


def test_named_draws_and_predictions_are_the_models(case):
    cells, data, model = case
    point = np.random.default_rng(1).normal(0, 0.5, len(data.param_names))
    names = [*data.scalars, "spread", "coefficient"]
    rate = model["response"].owner.inputs[-1]
    outputs = model.replace_rvs_by_values([*(model[name] for name in names), rate])
    function = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    *values, rates = function(by_variable(model, point))

    posterior = flat_posterior(point[None, None], data)
    for name, value in zip(names, values, strict=True):
        np.testing.assert_allclose(posterior[name].values[0, 0], value, atol=1e-12)
    ((_, predicted),) = Predictor(name_terms(posterior, data), data, 1).rates(cells.table)
    np.testing.assert_allclose(predicted[:, 0], rates)


def test_rows_that_share_work_get_the_rates_that_they_would_alone(case):
    cells, data, _ = case
    params = np.random.default_rng(1).normal(0, 0.5, (1, 3, len(data.param_names)))
    predictor = Predictor(name_terms(flat_posterior(params, data), data), data, 1)
    rows = cells.table.sample(12, random_state=1)
    alone = [next(predictor.rates(rows.iloc[[row]]))[1][0] for row in range(len(rows))]
    np.testing.assert_allclose(next(predictor.rates(rows))[1], alone)


@pytest.mark.parametrize(
    "waves_and_batches",
    [
        [("1", None), ("2", "a"), ("2", "b")],
        [("c", "a | b"), ("c", "x"), ("c | a", "b"), ("c | a", "x")],
    ],
    ids=["a wave without batches", "labels that hold the separator"],
)
def test_every_coefficient_is_named_and_found_again(waves_and_batches):
    rows = pd.DataFrame(waves_and_batches, columns=["wave", "batch"]).assign(n=50, y=9)
    rows = rows.merge(pd.DataFrame({"pay": [0, 5]}), how="cross")
    cells = bb.read_waves(rows, amount="pay", response="y", trials="n", wave="wave", batch="batch")
    data = SamplerData.from_model(lay_out_model(cells, bb.ModelPriors()))
    flat = flat_posterior(np.random.default_rng(1).normal(size=(1, 3, len(data.param_names))), data)
    assert len(set(data.coefficient_names)) == len(data.coefficient_names)
    np.testing.assert_array_equal(
        flatten_terms(name_terms(flat, data), data)[1], flat.coefficient[0].T
    )
