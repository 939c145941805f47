from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.allocation.optimise.exploration import exploration_floor
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.state import DecisionState
from bayesbandit.planning.oracle import best_offers
from tests.helpers import study
from tests.histories import fielded, history


def test_by_default_exploring_costs_little_and_dear_offers_get_least():
    rates = np.array([[0.1, 0.2, 0.27, 0.4, 0.5]] * 2)
    amounts = [0, 5, 10, 50, 100]
    prior = bb.Prior(["young", "old"], amounts, [1], [4000 * rates], [4000 * (1 - rates)])
    design = study(amounts=amounts, budget=30_000, contact_cost=1, pay_late=False)

    def size(floor):
        studies = fielded(
            replace(design, probability_floor=floor), prior, [rates] * 200, cases=8000
        )
        return studies.completes.sum() / 200, studies.probabilities

    (default, chances), (free, _), (flat_floor, _) = map(size, [None, 0, 0.02])
    assert 0.01 < 1 - default / free < 0.025
    assert 1 - flat_floor / free > 0.15
    assert (chances[..., 4] > 0).all()
    assert (np.diff(chances[..., 2:], axis=-1) < 0).all()


@pytest.mark.parametrize("budget", [900, 1100, 1400, 4000])
@pytest.mark.parametrize("rates", [[0.5] * 4, [0.1, 0.12, 0.2, 0.7]])
def test_the_floor_is_cheap_also_where_money_seems_spare_or_a_dear_offer_is_best(budget, rates):
    amounts, table = [0, 5, 20, 100], np.array([[rates] * 2])
    prior = bb.Prior(["young", "old"], amounts, [1], 50 * table, 50 * (1 - table))
    problem = Problem.from_study(study(amounts=amounts, budget=budget, contact_cost=1), prior)
    start = history(problem, ages=(), cases=500)
    state = DecisionState.from_history(problem, start)
    (floor,) = exploration_floor(state.supply, state.objective_weights(), state.free_money)
    free, floored = (
        (best_offers(replace(problem, floor=least), start.uninvited[0], table) * table).sum()
        for least in (0 * floor, floor)
    )
    assert floored > 0.98 * free
    assert floor.min() > 1e-5
