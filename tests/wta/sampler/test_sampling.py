"""Sampling until the checks pass: repeatably, and open to interruption."""

import signal
import subprocess
import sys
import time

import nbclient
import nbformat
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import bayesbandit as bb
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.sampler import chains, sampling
from tests.helpers import PANEL

FIT = f"import bayesbandit as bb; fit = bb.fit_wta(bb.example_data('panel'), **{PANEL}, seed=1"


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_seed_gives_the_same_fit_on_any_number_of_threads(fit):
    for threads in (1, 3):
        with threadpool_limits(threads):
            again = bb.fit_wta(bb.example_data("panel"), **PANEL, currency="USD", seed=1)
        assert again.hash == fit.hash


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trouble", "is_kept"), [("ESS", True), ("R-hat", False), ("diverging", False)]
)
def test_a_first_block_is_built_on_only_if_it_was_merely_too_short(
    fit, monkeypatch, trouble, is_kept
):
    run, blocks = chains.run, []

    def spoiled(*arguments, **settings):
        blocks.append(block := run(*arguments, **settings))
        if len(blocks) == 2:  # the one after the warm-up
            block.stats["diverging"][:] = trouble == "diverging"
            block.params[0, :, 0] += trouble == "R-hat"
        else:
            block.stats["diverging"][:] = False
        return block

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


@pytest.mark.slow
def test_every_block_of_a_long_run_has_an_equal_share_of_the_draws(fit, monkeypatch):
    run, blocks = chains.run, []

    def recorded(*arguments, **settings):
        blocks.append(block := run(*arguments, **settings))
        block.stats["diverging"][:] = False
        return block

    monkeypatch.setattr(chains, "run", recorded)
    monkeypatch.setattr(sampling, "_failed_checks", lambda trace: {"bulk ESS": 100})
    trace = sampling.sample(lay_out_model(fit.cells, fit.priors), 1, 200, progress=False)
    kept = trace["posterior"].baseline
    shares = [np.isin(kept, block.params[..., 0]).mean() for block in blocks[1:]]
    assert kept.shape == (4, 200)
    assert shares == pytest.approx([1 / 8] * 8, abs=0.015)


@pytest.mark.slow
def test_curves_from_the_prior_alone_have_all_their_draws_after_a_divergence(monkeypatch):
    run, blocks = chains.run, []

    def diverging_once(*arguments, **settings):
        blocks.append(block := run(*arguments[:5], **settings))  # in full, whatever really happens
        block.stats["diverging"][:] = len(blocks) == 2  # the one after the warm-up
        return block.first(200) if len(blocks) == 2 else block

    monkeypatch.setattr(chains, "run", diverging_once)
    smooth = bb.ModelPriors(shape_spread=0.1)
    curves = bb.prior_curves(bb.example_data("panel"), **PANEL, priors=smooth, seed=1)
    assert curves.sizes["draw"] == 1000


@pytest.mark.slow
def test_a_troubled_run_goes_on_for_longer_and_then_gives_no_prior(caplog):
    with caplog.at_level("INFO"):
        poor = bb.fit_wta(bb.example_data("panel"), **PANEL, draws=20, seed=1)
    assert caplog.text.count("Sampling for longer") == 8  # one stretch is dropped, eight kept
    assert poor.trace["posterior"].sizes["draw"] == 20
    with pytest.raises(bb.InputError, match=r"draws=4000.*force=True"):
        poor.warm_start()
    assert poor.warm_start(force=True).groups == poor.groups
