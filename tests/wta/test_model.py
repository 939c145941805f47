"""What is sampled, and what is reported of it, is the PyMC model."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.wta.compiled import compiled_model, evaluate
from bayesbandit.wta.coordinates import Coordinates
from bayesbandit.wta.model import build_model
from bayesbandit.wta.model_data import model_data_of
from bayesbandit.wta.naming import flat_posterior, flattened, named
from bayesbandit.wta.predict import Predictor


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
    data = model_data_of(cells, bb.ModelPriors())
    return cells, data, build_model(data)


def by_variable(model, point):
    start = model.initial_point()
    parts = np.split(point, np.cumsum([value.size for value in start.values()])[:-1])
    return {name: part.reshape(start[name].shape) for name, part in zip(start, parts, strict=True)}


def arbitrary_coordinates(data):
    rng, free = np.random.default_rng(2), len(data.information)
    mixed = np.arange(0, len(data.point_names), 3, dtype=np.int32)
    mixing = np.eye(len(mixed)) + rng.normal(0, 0.1, (len(mixed), len(mixed)))
    unit = rng.uniform(0.1, 0.5, len(data.spread_names))
    return Coordinates(
        mixed, mixing.ravel(), unit, rng.uniform(0, 50, free), rng.normal(0, 3, free)
    )


def test_the_compiled_density_is_the_models_in_any_coordinates(case):
    _, data, model = case
    coordinates, density = arbitrary_coordinates(data), model.compile_logp(mode="FAST_COMPILE")
    compiled = compiled_model(data, coordinates)
    steps, gaps = 1e-5 * np.eye(compiled.n_dim), []
    for position in np.random.default_rng(1).normal(0, 0.5, (4, compiled.n_dim)):
        point, up, down = (
            coordinates.to_points(own, data)
            for own in (position, position + steps, position - steps)
        )
        np.testing.assert_allclose(coordinates.to_positions(point, data), position, atol=1e-9)
        stretching = np.linalg.slogdet((up - down) / 2e-5).logabsdet
        value, gradient = evaluate(compiled, position)
        gaps.append(density(by_variable(model, point)) + stretching - value)
        above, below = (evaluate(compiled, position + own)[0] for own in (steps, -steps))
        np.testing.assert_allclose(gradient, (above - below) / 2e-5, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(gaps, gaps[0], rtol=1e-9)


def test_named_draws_and_predictions_are_the_models(case):
    cells, data, model = case
    point = np.random.default_rng(1).normal(0, 0.5, len(data.point_names))
    names = [*data.scalars, "spread", "coefficient"]
    rate = model["response"].owner.inputs[-1]
    outputs = model.replace_rvs_by_values([*(model[name] for name in names), rate])
    function = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    *values, rates = function(by_variable(model, point))

    posterior = flat_posterior(point[None, None], data)
    for name, value in zip(names, values, strict=True):
        np.testing.assert_allclose(posterior[name].values[0, 0], value, atol=1e-12)
    ((_, predicted),) = Predictor(named(posterior, data), cells, bb.ModelPriors(), 1).rates(
        cells.table
    )
    np.testing.assert_allclose(predicted[:, 0], rates)


def test_rows_that_share_work_get_the_rates_that_they_would_alone(case):
    cells, data, _ = case
    points = np.random.default_rng(1).normal(0, 0.5, (1, 3, len(data.point_names)))
    predictor = Predictor(named(flat_posterior(points, data), data), cells, bb.ModelPriors(), 1)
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
    data = model_data_of(cells, bb.ModelPriors())
    flat = flat_posterior(np.random.default_rng(1).normal(size=(1, 3, len(data.point_names))), data)
    assert len(set(data.coefficient_names)) == len(data.coefficient_names)
    np.testing.assert_array_equal(flattened(named(flat, data), data)[1], flat.coefficient[0].T)
