"""Predictions are the PyMC model's, and are for the population."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import bayesbandit as bb
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.variables import flat_posterior, name_terms
from tests.wta.helpers import AMOUNT_COLUMNS, by_variable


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


@pytest.mark.slow
def test_thorntons_villages_widen_intervals_as_a_cluster_bootstrap_does():
    rows = pd.read_csv(bb.example_data("thornton"))
    columns = {"amount": "kwacha", "response": "collected", "trials": "offered"}
    plain, clustered = (
        bb.fit_wta(rows, **columns, cluster=name, seed=1).curve([0]) for name in (None, "village")
    )
    unpaid = rows.assign(
        offered=rows.offered * (rows.kwacha == 0), collected=rows.collected * (rows.kwacha == 0)
    )
    villages = unpaid.groupby("village")[["collected", "offered"]].sum().to_numpy()
    resampled = np.random.default_rng(1).choice(villages, (4000, len(villages))).sum(axis=1)
    bootstrap = resampled[:, 0] / resampled[:, 1]
    assert plain.std() < 0.9 * bootstrap.std() < clustered.std() < 1.25 * bootstrap.std()
    assert clustered.mean() == pytest.approx(bootstrap.mean(), abs=0.04)


@pytest.mark.slow
def test_a_curve_with_clusters_is_for_the_population_and_not_the_middle_cluster():
    rng, homes = np.random.default_rng(1), np.arange(300).repeat(2)
    rate = expit(logit(0.1) + 1.2 * rng.normal(size=300)[homes] + np.tile([0, 0.7], 300))
    rows = pd.DataFrame(
        {"home": homes, "amount": [0, 5] * 300, "n": 10, "done": rng.binomial(10, rate)}
    )
    curve = (
        bb.fit_wta(rows, **AMOUNT_COLUMNS, cluster="home", seed=1).curve().mean(["chain", "draw"])
    )
    np.testing.assert_allclose(curve[0], rate.reshape(-1, 2).mean(axis=0), atol=0.015)


@pytest.mark.slow
def test_large_clusters_count_by_their_people():
    """Ten large villages respond at 20%, and ninety small ones at 50%."""
    people, rate = np.repeat([300, 10], [20, 180]), np.repeat([0.2, 0.5], [20, 180])
    rows = pd.DataFrame({"village": np.arange(100).repeat(2), "amount": [0, 5] * 100, "n": people})
    rows["done"] = np.random.default_rng(1).binomial(people, rate)
    curve = bb.fit_wta(rows, **AMOUNT_COLUMNS, cluster="village", seed=1).curve()
    assert curve.mean() == pytest.approx(np.average(rate, weights=people), abs=0.025)
