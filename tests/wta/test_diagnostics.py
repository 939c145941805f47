"""The checks of a fit."""

import arviz as az
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.wta import diagnostics
from tests.wta.helpers import fit_counts


def test_thinning_does_not_flatter_the_energy_check(fit):
    # Even a Gaussian posterior gives only about 1; energies from thinned draws give more.
    assert 0.3 < fit.diagnostics().table.set_index("check").value["energy"] < 1


def test_the_checks_are_arvizs_and_are_saved_with_the_fit(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    with monkeypatch.context() as patched:
        for measure in ("_convergence", "_cell_checks"):
            patched.setattr(diagnostics, measure, None)
        found = bb.load_fit(tmp_path / "fit.nc").diagnostics().table.set_index("check").value
    summary = az.summary(fit.trace, kind="diagnostics", round_to="none")
    assert found["R-hat"] == pytest.approx(summary.r_hat.max())
    assert found["bulk ESS"] == pytest.approx(summary.ess_bulk.min())
    with diagnostics.known_arviz_warnings():
        pareto_k = az.loo(fit.trace, pointwise=True, reff=1.0).pareto_k
    np.testing.assert_allclose(diagnostics.cell_checks(fit.trace).pareto_k, pareto_k, atol=1e-3)

    cut = fit.trace.map_over_datasets(
        lambda group: group.isel(draw=slice(25), missing_dims="ignore")
    )
    assert diagnostics.sampler_checks(cut)[1].verdict == "fail"


@pytest.mark.slow
def test_a_steep_curve_is_believed_and_a_prior_that_forbids_it_is_caught():
    low, high = fit_counts([0, 5], 50, [0, 49]).summary()[["rate_low", "rate_high"]].to_numpy().T
    assert ((low < [0.02, 0.96]) & (high > [0.02, 0.96])).all()
    narrow = bb.ModelPriors(effect_sd=0.3, effect_df=1000, amount_spread=0.01)
    stubborn = fit_counts([0, 5], 50, [0, 49], priors=narrow)
    assert "outside the model's 90% intervals" in " ".join(stubborn.diagnostics().failures)
    said = next(finding for finding in stubborn.findings() if "prior-data conflict" in finding)
    assert said.startswith("Response at 0 is about")
