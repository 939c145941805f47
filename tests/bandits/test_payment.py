"""The stepwise policies optimise the payment that they charge, and free each hold once."""

import math

import numpy as np
import pytest

import bayesbandit as bb

# At a value of 30, prepaying 0 nets +3 and prepaying 10 nets −1. Promised, they net 3 and 6.
RATES, AMOUNTS = [0.1, 0.3], [0, 10]


@pytest.mark.parametrize("name", ["thompson", "bayes-ucb", "kl-ucb", "ucb1", "explore-then-commit"])
@pytest.mark.parametrize(("payment", "best", "gap"), [(None, 0, 4), ("promised", 1, 3)])
def test_it_chooses_the_arm_that_nets_most(name, payment, best, gap):
    settings = {"amounts": AMOUNTS, "value": 30, "payment": payment}
    runs = bb.simulate(name, RATES, horizon=4000, runs=20, seed=1, **settings)
    pulls = runs.pulls.mean("run").values
    assert pulls[best] > 0.7 * 4000
    assert runs.regret.isel(step=-1).mean() == pytest.approx(gap * pulls[1 - best])


@pytest.mark.parametrize(("timing", "best"), [("promised", 10), ("prepaid", 0)])
def test_a_prior_says_how_its_amounts_are_paid(timing, best):
    alpha = 1e5 * np.array([[RATES]])
    prior = bb.Prior(["all"], AMOUNTS, [1], alpha, 1e5 - alpha, timing=timing)
    assert bb.Thompson(prior, value=30, seed=1).choose() == best


def test_a_drop_out_reported_twice_frees_its_money_once(caplog):
    policy = bb.Thompson([10], value=math.inf, budget=100, payment="promised", seed=1)
    first, *others = [policy.choose() for _ in range(10)]
    for report in (first, first, 10):
        policy.update(report, False)
    assert (policy.spent, caplog.text.count("No money was freed")) == (90, 2)
    others.append(policy.choose())
    assert policy.exhausted
    for amount in others:
        policy.update(amount, True)
    assert policy.spent == 100


def test_targets_and_gamma_are_refused_where_they_would_do_nothing():
    policy = bb.Policy("kube", [2, 5], targets={"a": 0.5, "b": 0.5}, budget=100)
    with pytest.raises(bb.InputError, match="choose_pair"):
        policy.choose("a")
    with pytest.raises(bb.InputError, match="without targets"):
        bb.Policy("kube", [2, 5], gamma=3, budget=100)
