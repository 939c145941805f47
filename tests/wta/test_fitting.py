"""Fits recover what is known to be true."""

from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayesbandit as bb
from tests.helpers import PANEL
from tests.wta.helpers import AMOUNTS, PAY_COLUMNS, SAMPLE, known_rate


@pytest.mark.parametrize(("when", "minutes"), [("prepaid", 5), ("promised", 20)])
def test_known_curves_are_recovered(known, when, minutes):
    table = known.summary(AMOUNTS, {"timing": when, "minutes": minutes})
    truth = known_rate(table.assign(who=table.group, pay=table.amount, when=when, minutes=minutes))
    assert known.diagnostics().ok
    assert abs(table.rate - truth).max() < 0.025
    assert ((table.rate_low <= truth) & (truth <= table.rate_high)).mean() >= 0.7
    assert known.probability_money_helps() > 0.99


@pytest.mark.slow
def test_the_currency_unit_makes_no_difference(fit):
    cents = pd.read_csv(bb.example_data("panel")).assign(dollars=lambda table: 100 * table.dollars)
    other = bb.fit_wta(cents, **PANEL, seed=1)
    np.testing.assert_allclose(
        other.curve([0, 300, 2000]).mean(SAMPLE), fit.curve([0, 3, 20]).mean(SAMPLE), atol=0.002
    )


@pytest.mark.slow
def test_a_large_study_of_a_smooth_curve_passes_its_checks(tmp_path):
    rng, levels = np.random.default_rng(1), [range(5), range(5), [0, 1, 2, 5, 10, 20, 30, 50]]
    rows = pd.MultiIndex.from_product(levels, names=["wave", "group", "pay"]).to_frame(index=False)
    level = rng.normal(-1.5, 0.5, 5)[rows.group] + rng.normal(0, 0.3, 5)[rows.wave]
    rate = expit(level + 1.2 * rows.pay / (rows.pay + 8))
    rows = rows.assign(n=5000, y=rng.binomial(5000, rate))
    bb.fit_wta(rows, **PAY_COLUMNS, groups=["group"], wave="wave", seed=1).save(tmp_path / "fit.nc")
    large = bb.load_fit(tmp_path / "fit.nc")
    assert large.diagnostics().ok
    found = large.curve().mean(["chain", "draw", "group"])
    error = np.sqrt(0.25 / (25 * 5000))  # of one amount's rate over all its cells
    np.testing.assert_allclose(found, rate.groupby(rows.pay).mean(), atol=3 * error)


def test_money_that_backfires_is_found():
    data = pd.DataFrame({"pay": [0, 5, 10], "n": 2000, "y": [800, 650, 560]})
    assert bb.fit_wta(data, **PAY_COLUMNS, seed=1).probability_money_helps() < 0.01


@pytest.mark.slow
def test_one_amount_leaves_the_effect_to_the_prior():
    data = pd.DataFrame({"pay": [0], "n": 2000, "y": 600})
    priors = bb.ModelPriors(effect_mean=2, effect_sd=0.5)
    weak = bb.fit_wta(data, **PAY_COLUMNS, priors=priors, allow_weak=True, seed=1)
    effect = weak.trace["posterior"]["effect"]
    quartiles = [0.25, 0.5, 0.75]
    np.testing.assert_allclose(
        effect.quantile(quartiles), stats.t.ppf(quartiles, 3, 2, 0.5), atol=0.04
    )
    assert weak.curve().mean() == pytest.approx(0.3, abs=0.01)
    assert "rests on the prior, not your data" in weak.sensitivity().reading[1]


def test_prior_curves_ignore_the_outcomes():
    data = pd.DataFrame({"pay": [0, 5], "n": 50, "y": [1, 49]})
    curves = bb.prior_curves(data, **PAY_COLUMNS, seed=1)
    assert curves.sel(amount=0).median() == pytest.approx(expit(-1), abs=0.03)
    assert 0.6 < (curves.sel(amount=5) > curves.sel(amount=0)).mean() < 0.8


@pytest.mark.slow
def test_drift_between_batches_is_not_taken_for_an_effect():
    data = pd.DataFrame(
        {
            "batch": [1, 1, 2, 2],
            "pay": [0, 10] * 2,
            "n": [3000, 300, 300, 3000],
            "y": [1500, 150, 60, 600],
        }
    )
    assert abs(bb.fit_wta(data, **PAY_COLUMNS, seed=1).summary([10]).lift.item()) < 0.015
    assert (
        bb.fit_wta(data.drop(columns="batch"), **PAY_COLUMNS, seed=1).summary([10]).lift.item()
        < -0.2
    )


@pytest.mark.slow
def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "analyses" / "thornton.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=None, kernel_name="python3")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 4
