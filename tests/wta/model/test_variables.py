"""Each term is a named variable of the posterior."""

import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.model.variables import flat_posterior, flatten_terms, name_terms
from bayesbandit.wta.sampler.reparameterisation import SamplerData
from tests.wta.helpers import AMOUNT_COLUMNS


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


def test_each_term_is_a_named_variable_that_survives_saving(fit, letters, tmp_path):
    posterior = fit.trace["posterior"]
    assert posterior["effect_by_age"].dims == ("chain", "draw", "age")
    assert posterior["baseline_by_group_and_wave"].shape[2:] == (3, 6)
    assert posterior["baseline_by_amount"].amount.values.tolist() == [0, 2, 5, 10, 20]
    assert "baseline_by_age[60+]" in az.summary(fit.trace, var_names=["baseline_by_age"]).index
    assert letters.trace["posterior"]["baseline_by_minutes"].mean() == pytest.approx(
        -0.15, abs=0.04
    )
    letters.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bb.load_fit(tmp_path / "fit.nc").effects(), letters.effects())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["effect", "a/b", "wave", "chain"])
def test_a_column_may_have_any_name(name, tmp_path):
    rows = pd.DataFrame(
        {name: list("aabb"), "amount": [0, 5] * 2, "n": 80, "done": [9, 20, 30, 41]}
    )
    result = bb.fit_wta(rows, **AMOUNT_COLUMNS, groups=[name], seed=1)
    result.save(tmp_path / "fit.nc")
    assert bb.load_fit(tmp_path / "fit.nc").curve().equals(result.curve())


def test_arviz_takes_the_trace(fit):
    assert az.summary(fit.trace, var_names=["effect"], round_to="none").r_hat.item() < 1.01
