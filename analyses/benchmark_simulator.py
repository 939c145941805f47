"""Microseconds per step and core on ten arms, beside NumPy and river (`pip install river`)."""

import time

import numpy as np
from common import show
from kaufmann_talk import TEN_ARMS
from river import bandit, proba
from scipy.special import betaincinv, rel_entr

import bayesbandit as bb

RATES = np.array(TEN_ARMS)


def kl_index(wins, pulls, t):
    mean = wins / pulls
    index = mean.copy()
    for halving in range(1, 17):
        trial = index + (1 - mean) * 0.5**halving
        inside = pulls * (rel_entr(mean, trial) + rel_entr(1 - mean, 1 - trial)) <= np.log(t)
        index = np.where(inside, trial, index)
    return index


def in_numpy(policy, runs=1000, steps=200):
    """Vectorised over runs, which is the fastest that plain NumPy gets."""
    rng, every = np.random.default_rng(1), np.arange(runs)
    pulls = np.ones((runs, len(RATES)))
    wins = (rng.random(pulls.shape) < RATES).astype(float)
    index = {
        "thompson": lambda t: rng.beta(1 + wins, 1 + pulls - wins),
        "bayes-ucb": lambda t: betaincinv(1 + wins, 1 + pulls - wins, 1 - 1 / t),
        "kl-ucb": lambda t: kl_index(wins, pulls, t),
    }[policy]
    for t in range(len(RATES) + 1, len(RATES) + 1 + steps):
        arm = index(t).argmax(axis=1)
        pulls[every, arm] += 1
        wins[every, arm] += rng.random(runs) < RATES[arm]
    return runs * steps


def in_river(policy, steps=10_000):
    agent = (
        bandit.ThompsonSampling(proba.Beta(), seed=1)
        if policy == "thompson"
        else bandit.BayesUCB(seed=1)
    )
    for luck in np.random.default_rng(1).random(steps):
        arm = agent.pull(range(len(RATES)))
        agent.update(arm, bool(luck < RATES[arm]))
    return steps


def in_bayesbandit(policy, runs=200, steps=10_000):
    bb.simulate(policy, RATES, horizon=steps, runs=runs, seed=1, workers=1, progress=False)
    return runs * steps


def microseconds(run, policy):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        steps = run(policy)
        times.append((time.perf_counter() - start) / steps * 1e6)
    return np.median(times[1:])


show(
    {
        "policy": policy,
        "bayesbandit": microseconds(in_bayesbandit, policy),
        "numpy": microseconds(in_numpy, policy),
        "river": np.nan if policy == "kl-ucb" else microseconds(in_river, policy),
    }
    for policy in ("thompson", "bayes-ucb", "kl-ucb")
)
