"""The compiled policies against slow, obvious versions built on SciPy."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import rel_entr

import bayesbandit as bb


def kl_index(wins, pulls, t):
    mean = wins / pulls

    def excess(rate):
        return pulls * (rel_entr(mean, rate) + rel_entr(1 - mean, 1 - rate)) - math.log(t)

    return (
        brentq(excess, mean, 1 - 1e-15, xtol=1e-15) if mean < 1 and excess(1 - 1e-15) > 0 else 1.0
    )


INDICES = {
    "greedy": lambda wins, pulls, t: wins / pulls,
    "ucb1": lambda wins, pulls, t: wins / pulls + np.sqrt(2 * np.log(t) / pulls),
    "kube": lambda wins, pulls, t: (wins / pulls + np.sqrt(2 * np.log(t) / pulls)) / [1, 2, 3],
    "kl-ucb": np.vectorize(kl_index),
    "bayes-ucb": lambda wins, pulls, t: stats.beta.isf(1 / t, 1 + wins, 1 + pulls - wins),
}


@pytest.mark.parametrize("name", INDICES)
@pytest.mark.parametrize(
    ("rates", "head_start"),
    [
        ([0.3, 0.35, 0.4], 0),
        ([0, 0.001, 0.01], 0),
        ([0.99, 1, 0.97], 0),
        ([0.0001, 0, 0.0002], 30_000),
        ([0.5, 0.5, 0.5], 30_000),
    ],
)
def test_every_choice_has_the_highest_index(name, rates, head_start):
    policy, rng = bb.Policy(name, 3, costs=[1, 2, 3], seed=1), np.random.default_rng(1)
    wins, pulls = np.zeros((2, 3))
    for step in range(head_start + 500):
        arm = step % 3 if step < head_start else policy.choose()
        if step >= head_start and (pulls.all() or name == "bayes-ucb"):
            index = INDICES[name](wins, pulls, step + 1)
            assert index[arm] >= index.max() * (1 - 1e-9)
        elif step >= head_start:
            assert pulls[arm] == 0
        policy.update(arm, won := rng.random() < rates[arm])
        wins[arm], pulls[arm] = wins[arm] + won, pulls[arm] + 1


ALPHA = np.array([[[2.0, 9, 12]], [[9, 10, 11]]])
MIXTURE = bb.Prior(["all"], [0, 5, 10], [0.5, 0.5], ALPHA, 30 - ALPHA)
NET = 30 - np.array([0, 5, 10])


def test_warm_bayes_ucb_counts_the_prior_toward_t():
    policy, rng = (
        bb.BayesUCB(MIXTURE, value=30, payment="promised", seed=1),
        np.random.default_rng(1),
    )
    for step in range(150):
        index = policy.posterior.quantile(1 - 1 / (MIXTURE.worth.sum() + step + 1))[0] * NET
        amount = policy.choose()
        assert amount == MIXTURE.amounts[index.argmax()]
        policy.update(amount, rng.random() < 0.2 + amount / 100)


def test_thompson_chooses_an_amount_as_often_as_it_is_best():
    policy = bb.Thompson(MIXTURE, value=30, payment="promised", seed=1)
    for outcome in (False, False, True, False):
        policy.update(0, outcome)
    best = (MIXTURE.update([[1, 0, 0]], [[4, 0, 0]]).draw(400_000, seed=1)[:, 0] * NET).argmax(
        axis=1
    )
    chosen = np.unique([policy.choose() for _ in range(10_000)], return_counts=True)[1]
    assert stats.chisquare(chosen, np.bincount(best) / 40).pvalue > 0.001


def test_cost_adjustment_follows_the_formula():
    targets = {"E": 0.5, "F": 0.5}
    policy = bb.Policy("kube", [2, 5], targets=targets, gamma=3, budget=2000, seed=1)
    rng, costs, (wins, pulls) = np.random.default_rng(1), np.array([2, 5]), np.zeros((2, 2, 2))
    while policy.spent < 1990:
        spent = (pulls * costs).sum()
        group, amount = policy.choose_pair()
        cell = "EF".index(group), int(amount == 5)
        if pulls.all() and wins.any():
            excess = wins.sum(axis=1, keepdims=True) / wins.sum() - 0.5
            score = INDICES["ucb1"](wins, pulls, pulls.sum() + 1) / (
                costs * (1 + spent / 2000 * excess) ** 3
            )
            assert score[cell] == pytest.approx(score.max())
        policy.update(amount, won := rng.random() < (0.6 if group == "E" else 0.2), group)
        wins[cell], pulls[cell] = wins[cell] + won, pulls[cell] + 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bb.Thompson(MIXTURE), "value="),
        (lambda: bb.Thompson(MIXTURE, value=30).choose("al"), "Did you mean 'all'"),
        (lambda: bb.Thompson(MIXTURE, value=30).update(7, True), "not among"),
        (lambda: bb.Policy("tompson", 2), "Did you mean 'thompson'"),
        (lambda: bb.Policy("kube", [0, 5]), "no cost can be zero"),
        (lambda: bb.Policy("ucb1", 2, costs=[1, -1]), "A cost must be"),
        (lambda: bb.Policy("ucb1", MIXTURE, value=30), "not Bayesian"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(bb.InputError, match=message):
        make()
