"""What every policy must do."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbandit as bb

pytestmark = pytest.mark.parametrize("name", list(bb.POLICIES))


def play(name, rates, steps, seed=1, **options):
    policy = bb.Policy(
        name, len(rates), seed=seed, explore=60, **{"costs": [1] * len(rates)} | options
    )
    rng, arms = np.random.default_rng(seed), []
    while len(arms) < steps and not policy.exhausted:
        arms.append(policy.choose())
        policy.update(arms[-1], rng.random() < rates[arms[-1]])
    return policy, np.array(arms, dtype=int)


def test_the_seed_settles_everything(name):
    assert (play(name, [0.3, 0.4, 0.5], 200)[1] == play(name, [0.3, 0.4, 0.5], 200)[1]).all()


def test_ties_break_at_random(name):
    firsts = [play(name, [0.5] * 3, 1, seed)[1][0] for seed in range(150)]
    assert np.bincount(firsts, minlength=3).min() > 30


def test_it_finds_a_clear_winner(name):
    share = np.mean([play(name, [0.05, 0.9, 0.05], 600, seed)[1] == 1 for seed in range(5)])
    assert share == pytest.approx(1 / 3) if name == "uniform" else share > 0.7


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    cents=st.lists(st.integers(10, 900), min_size=1, max_size=5),
    budget=st.integers(0, 3000),
    promised=st.booleans(),
)
def test_it_spends_while_it_can_and_never_more(name, cents, budget, promised):
    options = {
        "costs": np.array(cents) / 100,
        "budget": budget / 100,
        "payment": "promised" if promised else "prepaid",
    }
    policy, _ = play(name, [0.6] * len(cents), 10**6, **options)
    assert budget - min(cents) < round(100 * policy.spent) <= budget
    runs = bb.simulate(name, [0.6] * len(cents), runs=3, seed=1, delay=4, **options)
    spent = (100 * runs.spend.isel(step=-1)).round()
    assert ((budget - min(cents) < spent) & (spent <= budget)).all()


def test_an_arm_that_costs_all_that_is_left_is_affordable(name):
    policy, arms = play(name, [0.5], 99, costs=[0.1], budget=0.3)
    assert len(arms) == 3
    with pytest.raises(bb.InputError, match="budget is spent"):
        policy.choose()


def test_workers_make_no_difference(name):
    one, three = (
        bb.simulate(name, [0.2, 0.3], costs=[1, 2], horizon=300, runs=20, seed=1, workers=n)
        for n in (1, 3)
    )
    assert one.identical(three)
    assert (one.pulls.sum("arm") == 300).all()


@pytest.mark.parametrize("outcome", [math.nan, None, 2, "yes"])
def test_an_outcome_is_true_or_false(name, outcome):
    with pytest.raises(bb.InputError, match="True or False"):
        play(name, [0.5, 0.5], 0)[0].update(0, outcome)
