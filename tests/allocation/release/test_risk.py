from dataclasses import replace

import numpy as np
import pytest

from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.risk import overspend_chance
from bayesbandit.allocation.state import DecisionState
from tests.helpers import study
from tests.histories import PRIOR, history


@pytest.mark.parametrize("chance", [0.1, 0.01, 0.002])
def test_the_tail_matches_simulation(chance):
    rng, offers = np.random.default_rng(1), np.array([[5.0, 20, 30], [10, 30, 8]])
    completes = rng.binomial(offers.astype(int), PRIOR.draw(400_000, 1))
    spent = (completes * [0, 2.5, 10] + 0.1 * offers).sum(axis=(1, 2))
    budget = np.quantile(spent, 1 - chance) * MONEY_UNIT
    problem = replace(Problem.from_study(study(reminders=[]), PRIOR), budget=budget)
    state = DecisionState.from_history(problem, history(problem, ages=()))
    # It errs on the safe side, by taking the prior's errors to add up.
    assert chance < overspend_chance(state, offers[None])[0] < 2 * chance**0.8
