"""One block of draws, and the warm-up."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.special import expit

import bayesbandit as bb
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.sampler import chains
from bayesbandit.wta.sampler.reparameterisation import SamplerData


def test_thinning_hides_no_divergence_and_keeps_energies_consecutive():
    order = np.arange(12.0)[None]
    stats = {"diverging": order == 4, "energy": order, "n_steps": order}
    kept = chains.DrawBlock(order[..., None], stats).thinned(4)
    assert kept.params.ravel().tolist() == kept.stats["n_steps"].ravel().tolist() == [2, 5, 8, 11]
    assert kept.stats["diverging"].tolist() == [[False, True, False, False]]
    assert kept.stats["energy"].tolist() == [[8, 9, 10, 11]]


def test_a_block_is_cut_short_at_its_first_divergence(fit, monkeypatch):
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


@pytest.mark.slow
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
        block = run(*arguments, **settings)
        block.params[2, :, 0], block.stats["step_size"][2] = 9.0, 1e-4
        return block

    monkeypatch.setattr(chains, "run", with_a_stray)
    state = chains.warm_up(
        SamplerData.from_model(lay_out_model(fit.cells, fit.priors)),
        np.random.default_rng(1),
        False,
    )
    assert len(state.last_params) == 4
    assert state.last_params.baseline.max() < 0
