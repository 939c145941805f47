"""The shares that the solver aims at, so that the final weights are as even as they can be.

A group's weights will add up to some mass, and its completes add mass² / completes to the
variance. With margins that mass is not fixed: it starts from the group's size times its response
rate, and is then raked. So it is forecast from a plan, and the plan is made again. A group's mass
does not fall when fewer of it are invited, which is why no group is ever left out.
"""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.history import History
from bayesbandit.allocation.hulls import hulls_of
from bayesbandit.allocation.outlook import Outlook, expected_rates
from bayesbandit.allocation.problem import Problem, Weighting
from bayesbandit.allocation.solver import solve
from bayesbandit.allocation.supply import Supply, all_offers

_ROUNDS = 3
_SWEEPS = 8


@kernel
def aim_of(problem: Problem, history: History, outlook: Outlook, supply: Supply) -> Floats:
    """Each group's mass, raised for the unevenness of its design weights."""
    weighting, groups = problem.weighting, len(problem.menu)
    for_weights = np.sqrt(weighting.unevenness)
    shares = weighting.shares * for_weights
    if len(weighting.levels) == 1 and len(weighting.wanted) == groups:
        return np.asarray(shares)  # each group has a target of its own
    hulls = hulls_of(problem, supply, problem.floor, expected_rates(outlook))
    for _ in range(_ROUNDS):
        offers = all_offers(solve(problem, supply, hulls, shares, outlook.free)[0])
        mass = np.zeros(groups)
        for group in range(groups):
            # One imagined case stands in where nobody is invited.
            completes = supply.in_hand[group] + outlook.yields[group, supply.cheapest[group]]
            invited = 1 + history.offers[:, group, : problem.first_offers].sum()
            for offer in range(offers.shape[1]):
                completes += offers[group, offer] * outlook.yields[group, offer]
                invited += offers[group, offer] * (offer < problem.first_offers)
            mass[group] = weighting.size[group] * completes / invited
        _rake(weighting, mass)
        shares = mass * for_weights
    return np.asarray(shares)


@kernel
def _rake(weighting: Weighting, mass: Floats) -> None:
    for _ in range(_SWEEPS):
        for levels in weighting.levels:
            totals = np.zeros(len(weighting.wanted))
            for group in range(len(mass)):
                totals[levels[group]] += mass[group]
            for group in range(len(mass)):
                mass[group] *= weighting.wanted[levels[group]] / totals[levels[group]]
