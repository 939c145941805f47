import math

import numpy as np
import pytest
from distributed import Client

import bayesbandit as bb


def test_uniform_has_its_closed_form():
    runs = bb.simulate("uniform", [0.2, 0.6], costs=[1, 3], horizon=1000, runs=400, seed=1).isel(
        step=-1
    )
    np.testing.assert_allclose(runs.regret, 500 * 0.4)
    np.testing.assert_allclose(runs.spend, 500 * 4)
    assert runs.completes.mean() == pytest.approx(400, abs=3 * math.sqrt(200 / 400))


@pytest.mark.parametrize(("policy", "published"), [("bayes-ucb", 6.2), ("kl-ucb", 7.0)])
def test_regret_of_kaufmann_cappe_and_garivier_2012(policy, published):
    regret = bb.simulate(policy, [0.1, 0.2], horizon=500, runs=5000, seed=1).regret
    assert regret.isel(step=-1).mean() == pytest.approx(published, rel=0.05)


def test_the_lower_bound():
    divergence = 0.1 * math.log(0.1 / 0.2) + 0.9 * math.log(0.9 / 0.8)
    assert bb.lai_robbins_bound([0.1, 0.2], 500) == pytest.approx(0.1 / divergence * math.log(500))


def test_the_grid_is_thinned_and_ends_at_the_horizon():
    steps = bb.simulate("greedy", [0.5], horizon=1_000_003, runs=1, seed=1).step
    assert len(steps) < 200
    assert steps[-1] == 1_000_003


@pytest.mark.parametrize("wait", [{"batch_size": 100}, {"delay": 100}])
def test_nothing_is_learned_before_outcomes_arrive(wait):
    runs = bb.simulate("thompson", [0, 1], horizon=200, runs=300, seed=1, **wait).regret.mean("run")
    assert runs.sel(step=100) == pytest.approx(50, abs=1)
    assert runs.sel(step=200) < 55


def test_cost_adjustment_evens_out_the_sample():
    rates, targets = {"E": [0.3, 0.5], "F": [0.15, 0.3]}, {"E": 0.5, "F": 0.5}
    shares = [
        bb.simulate(
            "budgeted-thompson",
            rates,
            amounts=[2, 5],
            budget=5000,
            targets=targets,
            gamma=gamma,
            runs=30,
            seed=1,
        )
        .share.sel(group="E")[:, -1]
        .mean()
        for gamma in (0, 10)
    ]
    assert shares[0] > 0.9
    assert shares[1] < 0.6


def test_a_dask_cluster_gives_the_same_results():
    options = {"horizon": 200, "runs": 8, "seed": 1}
    local = bb.simulate("thompson", [0.2, 0.3], **options)
    with Client(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        assert bb.simulate(
            "thompson", [0.2, 0.3], executor=client.get_executor(), **options
        ).identical(local)


@pytest.mark.parametrize(
    ("rates", "options", "message"),
    [
        ([0.5, 1.2], {"horizon": 5}, "from 0 to 1"),
        ([0.5, math.nan], {"horizon": 5}, "must be a number"),
        ([0.5], {}, "horizon"),
        ([0.5, 0.5], {"costs": [0, 1], "budget": 9}, "Give a horizon"),
    ],
)
def test_bad_input(rates, options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.simulate("thompson", rates, **options)
