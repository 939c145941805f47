"""The best that can be expected when the rates are known."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.aim import aim_of
from bayesbandit.allocation.history import before_any_batch
from bayesbandit.allocation.hulls import hulls_of
from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.solver import solve
from bayesbandit.allocation.supply import all_offers, supply_of


def best_offers(problem: Problem, cases: Floats, rates: Floats) -> Floats:
    """The offers for each of some waves' rates; both are (wave, group, offer).

    Delays play no part: nobody whose complete is on its way is followed up.
    """
    start, no_one = before_any_batch(problem, cases), np.zeros(problem.menu.shape)
    unknown = outlook_of(problem, start)
    unknown = unknown._replace(
        beliefs=unknown.beliefs._replace(latecomers=no_one), upfront=no_one + problem.per_invitation
    )
    offers = np.zeros(rates.shape)
    for wave, own in enumerate(np.array(rates, dtype=float, order="C")):
        known = unknown._replace(yields=own)
        supply = supply_of(problem, start, known)
        hulls = hulls_of(problem, supply, problem.floor, own[None])
        aim = aim_of(problem, start, known, supply)
        offers[wave] = all_offers(solve(problem, supply, hulls, aim, problem.budget)[0])
    return offers
