"""The best that can be expected when the rates are known."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.state import DecisionState


def best_offers(
    problem: Problem, cases: Floats, rates: Floats, saving: Floats | None = None
) -> Floats:
    """The offers for each of some waves' rates; both are (wave, group, offer).

    Nobody whose complete is on its way is followed up. A complete's `saving` (offer,) in reminders
    is by default the one expected.
    """
    start, plans = DecisionState.from_history(problem, problem.before_any_batch(cases)), []
    if saving is not None:
        start = replace(
            start, supply=replace(start.supply, prices=(problem.per_complete - saving)[None, None])
        )
    for known in np.array_split(rates, -(-rates.size // 200_000)):
        state = start[np.zeros(len(known), int)]
        state = replace(state, supply=replace(state.supply, rates=known, latecomers=0 * known))
        hulls = Hulls(state.supply, problem.floor)
        plans.append(hulls.solve(state.objective_weights(), state.free_money)[0].sum(axis=1))
    return np.concatenate(plans)
