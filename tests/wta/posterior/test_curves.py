"""Draws of response rates, by group and for everyone."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.wta.helpers import PAY_COLUMNS, SAMPLE


def test_a_forecast_is_wider_and_a_new_group_wider_still(fit):
    forecast = fit.forecast([5], new_groups=["students"]).std(SAMPLE)
    assert (forecast[:-1] > 2 * fit.curve([5]).std(SAMPLE)).all()
    assert forecast[-1] > forecast[:-1].max()
    with pytest.raises(bb.InputError, match="Did you mean '18-34'"):
        fit.forecast(groups=["18-35"])


def test_everyones_curve_is_the_groups_weighted_whatever_was_asked_before():
    rows = pd.MultiIndex.from_product(
        [["a", "b"], ["web", "mail"], [0, 5, 10]], names=["who", "mode", "pay"]
    ).to_frame(index=False)
    rows["n"] = np.where(rows.who == "a", 300, 100)
    rows["y"] = (
        rows.n * (10 + rows.pay + 20 * (rows.who == "a") + 9 * (rows["mode"] == "mail")) // 100
    )
    result = bb.fit_wta(rows, **PAY_COLUMNS, groups=["who"], covariates=["mode"], seed=1, draws=400)
    for amounts, at, forecast in [
        ([0, 10], {"mode": "web"}, False),
        ([10, 5, 0], {"mode": "web"}, False),
        ([10], {"mode": "mail"}, False),
        ([10], {"mode": "mail"}, True),
        ([10], None, True),
    ]:
        rates = (result.forecast if forecast else result.curve)(amounts, at).values
        expected = 0.75 * rates[:, :, 0] + 0.25 * rates[:, :, 1]
        np.testing.assert_allclose(result.overall(amounts, at, forecast=forecast), expected)


def test_covariates_and_overall_keep_to_what_was_tested(letters):
    for ask in (
        lambda **more: letters.curve([5], {"minutes": 30}, **more),
        lambda **more: letters.overall([100_000], **more),
    ):
        with pytest.raises(bb.InputError, match="outside the tested"):
            ask()
        assert np.isfinite(ask(extrapolate=True)).all()
    with pytest.raises(bb.InputError, match="minutes must be at least 0"):
        letters.curve([5], {"minutes": -5}, extrapolate=True)
