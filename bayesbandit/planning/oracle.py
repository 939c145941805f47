"""The best that can be expected when the rates are known."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.state import DecisionState


def best_offers(problem: Problem, cases: Floats, rates: Floats) -> Floats:
    """The offers for each of some waves' rates; both are (wave, group, offer).

    Delays play no part: nobody whose complete is on its way is followed up.
    """
    start, plans = DecisionState.from_history(problem, problem.before_any_batch(cases)), []
    for known in np.array_split(rates, -(-rates.size // 200_000)):
        state = start[np.zeros(len(known), int)]
        state = replace(state, supply=replace(state.supply, rates=known, latecomers=0 * known))
        hulls = Hulls(state.supply, problem.floor)
        plans.append(hulls.solve(state.objective_weights(), state.free_money)[0].sum(axis=1))
    return np.concatenate(plans)
