import signal
import subprocess
import sys
import time

import arviz as az
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bayesbandit as bb
from bayesbandit.wta.checks import diagnostics
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.sampler import chains, sampling
from bayesbandit.wta.sampler.reparameterisation import SamplerData
from tests.helpers import PANEL

FIT = f"import bayesbandit as bb; fit = bb.fit_wta(bb.example_data('panel'), **{PANEL}, seed=1"


def test_ctrl_c_stops_sampling(fit):
    announce = (
        "import nutpie, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "start = nutpie.sample\n"
        "nutpie.sample = lambda *a, **k: (start(*a, **k), print(flush=True))[0]\n"
    )
    command = [sys.executable, "-c", f"{announce}{FIT}, draws=100_000); print('finished')"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert "KeyboardInterrupt" in err
    assert "finished" not in out


def test_a_notebook_fits_without_compiling_again(fit):
    cells = [
        f"{FIT}); fit",
        "fit.warm_start()",
        "import sys; print(fit.hash, 'pymc' in sys.modules)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, timeout=None, kernel_name="python3")
    shown = [cell.outputs[-1] for cell in notebook.cells]
    assert all("<table" in output.data["text/html"] for output in shown[:2])
    assert shown[2].text.split() == [
        bb.fit_wta(bb.example_data("panel"), **PANEL, seed=1).hash,
        "False",
    ]


def test_a_seed_gives_the_same_fit_on_any_number_of_threads(fit):
    for threads in (1, 3):
        with threadpool_limits(threads):
            again = bb.fit_wta(bb.example_data("panel"), **PANEL, currency="USD", seed=1)
        assert again.hash == fit.hash


def test_thinning_hides_no_divergence_and_keeps_energies_consecutive():
    order = np.arange(12.0)[None]
    stats = {"diverging": order == 4, "energy": order, "n_steps": order}
    kept = chains.DrawBlock(order[..., None], stats).thinned(4)
    assert kept.params.ravel().tolist() == kept.stats["n_steps"].ravel().tolist() == [2, 5, 8, 11]
    assert kept.stats["diverging"].tolist() == [[False, True, False, False]]
    assert kept.stats["energy"].tolist() == [[8, 9, 10, 11]]


@pytest.mark.parametrize(
    ("trouble", "is_kept"), [("ESS", True), ("R-hat", False), ("diverging", False)]
)
def test_a_first_stretch_is_built_on_only_if_it_was_merely_too_short(
    fit, monkeypatch, trouble, is_kept
):
    run, blocks = chains.run, []

    def spoiled(*arguments, **settings):
        blocks.append(own := run(*arguments, **settings))
        if len(blocks) == 2:  # the one after the warm-up
            own.stats["diverging"][:] = trouble == "diverging"
            own.params[0, :, 0] += trouble == "R-hat"
        else:
            own.stats["diverging"][:] = False
        return own

    failed_checks = sampling._failed_checks

    def checked(trace):
        if len(blocks) > 2:
            return {}
        return {"bulk ESS": 100} if trouble == "ESS" else failed_checks(trace)

    monkeypatch.setattr(chains, "run", spoiled)
    monkeypatch.setattr(sampling, "_failed_checks", checked)
    trace = sampling.sample(lay_out_model(fit.cells, fit.priors), 1, 100, progress=False)
    assert len(blocks) == 3
    from_the_first = np.isin(trace["posterior"].baseline, blocks[1].params[..., 0])
    assert from_the_first.mean() == pytest.approx(0.5 * is_kept, abs=0.02)


def test_every_stretch_of_a_long_run_has_an_equal_share_of_the_draws(fit, monkeypatch):
    run, blocks = chains.run, []

    def recorded(*arguments, **settings):
        blocks.append(own := run(*arguments, **settings))
        own.stats["diverging"][:] = False
        return own

    monkeypatch.setattr(chains, "run", recorded)
    monkeypatch.setattr(sampling, "_failed_checks", lambda trace: {"bulk ESS": 100})
    trace = sampling.sample(lay_out_model(fit.cells, fit.priors), 1, 200, progress=False)
    kept = trace["posterior"].baseline
    shares = [np.isin(kept, own.params[..., 0]).mean() for own in blocks[1:]]
    assert kept.shape == (4, 200)
    assert shares == pytest.approx([1 / 8] * 8, abs=0.015)


def test_a_stretch_is_cut_short_at_its_first_divergence(fit, monkeypatch):
    data = SamplerData.from_model(lay_out_model(fit.cells, fit.priors))
    state = chains.warm_up(data, np.random.default_rng(1), False)
    monkeypatch.setattr(chains, "_ENOUGH_TO_LEARN_FROM", 1)

    def run(draws, until_divergence):
        # With steps this large, about one draw in six passes so low a limit on the energy.
        settings = {"target_accept": 0.6, "max_energy_error": 3.0}
        rng = np.random.default_rng(2)
        return chains.run(data, state, rng, draws, None, until_divergence, **settings)

    whole = run(1000, until_divergence=False)
    first = np.flatnonzero(whole.stats["diverging"].any(axis=0))[0]
    assert whole.params.shape[1] == 1000 > 2 * first
    cut = run(1000, until_divergence=True).params
    np.testing.assert_allclose(cut, whole.params[:, : first + 1], atol=1e-9)
    np.testing.assert_array_equal(run(100_000, until_divergence=True).params, cut)


def test_curves_from_the_prior_alone_have_all_their_draws_after_a_divergence(monkeypatch):
    run, blocks = chains.run, []

    def diverging_once(*arguments, **settings):
        blocks.append(own := run(*arguments[:5], **settings))  # in full, whatever really happens
        own.stats["diverging"][:] = len(blocks) == 2  # the one after the warm-up
        return own.first(200) if len(blocks) == 2 else own

    monkeypatch.setattr(chains, "run", diverging_once)
    smooth = bb.ModelPriors(shape_spread=0.1)
    curves = bb.prior_curves(bb.example_data("panel"), **PANEL, priors=smooth, seed=1)
    assert curves.sizes["draw"] == 1000


def test_a_fold_with_other_amounts_warms_up_by_itself(monkeypatch):
    rows = pd.DataFrame({"wave": [1, 1, 2, 2, 3, 3, 3], "pay": [0, 5, 0, 5, 0, 5, 20], "n": 200})
    warm_up, warmed_up_on = chains.warm_up, []

    def recorded(data, *others):
        warmed_up_on.append(data.cells.levels("wave"))
        return warm_up(data, *others)

    monkeypatch.setattr(chains, "warm_up", recorded)
    bb.backtest(
        rows.assign(y=40 + rows.pay), amount="pay", response="y", trials="n", wave="wave", seed=1
    )
    assert warmed_up_on == [["1", "2", "3"], ["1", "2"]]


def test_the_sampler_moves_freely_where_many_people_pin_down_every_sum():
    rng, amounts = np.random.default_rng(1), [0, 1, 2, 5, 10, 20, 30, 50]
    rows = pd.MultiIndex.from_product([range(40), range(2), amounts], names=["who", "wave", "pay"])
    rows = rows.to_frame(index=False).assign(n=3000)
    level = rng.normal(-1.5, 0.5, 40)[rows.who]
    rows["y"] = rng.binomial(rows.n, expit(level + 1.2 * rows.pay / (rows.pay + 8)))
    cells = bb.read_waves(rows, amount="pay", response="y", trials="n", groups=["who"], wave="wave")
    data = SamplerData.from_model(lay_out_model(cells, bb.ModelPriors(shape_spread=0)))
    params = chains.run(data, chains.warm_up(data, rng, False), rng, 1000, None).params
    in_sums = ["baseline", "effect", "log_midpoint", "effect by group column who"]
    sizes = [array_stats.ess(params[..., data.param_names.index(name)]) for name in in_sums]
    assert min(sizes) > 2000  # of 4,000 draws


def test_a_chain_that_crawls_through_the_warm_up_is_replaced(fit, monkeypatch):
    run = chains.run

    def with_a_stray(*arguments, **settings):
        own = run(*arguments, **settings)
        own.params[2, :, 0], own.stats["step_size"][2] = 9.0, 1e-4
        return own

    monkeypatch.setattr(chains, "run", with_a_stray)
    state = chains.warm_up(
        SamplerData.from_model(lay_out_model(fit.cells, fit.priors)),
        np.random.default_rng(1),
        False,
    )
    assert len(state.last_params) == 4
    assert state.last_params.baseline.max() < 0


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

    cut = fit.trace.map_over_datasets(lambda own: own.isel(draw=slice(25), missing_dims="ignore"))
    assert diagnostics.sampler_checks(cut)[1].verdict == "fail"
