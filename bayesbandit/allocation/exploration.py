"""Give every offer some chance, at a known price.

The report can compare only offers that had a chance. Each case that gets an offer other than its
group's best loses a little effective sample: its regret. For a given total loss, comparisons are
most precise when each offer's chance goes as 1 / √regret, so dear offers get small chances.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.outlook import Outlook, expected_rates
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.allocation.solver import above_floor, hulls_of, invitation_cost, solve
from bayesbandit.numerics.jit import Floats, kernel

_MOST_OF_EVEN = 0.5  # no floor is above this part of an even split
# Even an offer that is among the best costs something when it is forced on many cases. So every
# regret is raised by this part of the offer's cost, valued at the plan's average return on money.
_LEAST_REGRET = 0.02


class _Priced(NamedTuple):
    """A plan at the expected rates. Losses and worth are in terms of Σ share² / completes."""

    invited: Floats  # (group,)
    variance: float  # that sum, which the plan minimises
    worth: float  # of all its new completes, at the margin
    regret: Floats  # (group, offer): what one case loses by getting this instead of the best


@kernel
def floor_of(problem: Problem, history: History, outlook: Outlook, money: float) -> Floats:
    """The least chances (group, offer) for a plan that spends `money` on the cases left."""
    if problem.exploration_cost == 0:
        return problem.floor
    best = _priced(problem, history, outlook, problem.floor, money)
    allowed = problem.exploration_cost * best.worth
    per_scale = 0.0  # the loss at a scale of 1, were no chance capped
    for group in range(len(best.invited)):
        for offer in np.flatnonzero(problem.menu[group]):
            per_scale += best.invited[group] * math.sqrt(best.regret[group, offer])
    if not (
        money > 0 and allowed > 0 and per_scale > 0
    ):  # nobody is to be invited, or nothing can be paid
        return problem.floor

    # Regrets hold only at the margin: money that seems spare gets dear once exploring has used
    # it up. So plan again with the floor, and rescale it until the true loss is right.
    too_low, too_high, scale = 0.0, math.inf, allowed / per_scale
    for _ in range(14):
        floor = _floor_at(problem, best.regret, scale)
        loss = _priced(problem, history, outlook, floor, money).variance - best.variance
        if abs(loss - allowed) < 0.05 * allowed:
            return floor
        if loss > allowed:
            too_high = scale
        else:
            too_low = scale
        scale *= allowed / max(loss, allowed / 4)
        if too_high == math.inf and (floor == _floor_at(problem, best.regret, scale)).all():
            return floor  # every chance is at its cap
        if not too_low < scale < too_high:
            scale = (too_low + too_high) / 2
    return _floor_at(problem, best.regret, too_low)


@kernel
def _floor_at(problem: Problem, regret: Floats, scale: float) -> Floats:
    floor = problem.floor.copy()
    for group in range(len(floor)):
        if above_floor(problem.floor, group) > 0:  # otherwise its chances are fixed
            cap = _MOST_OF_EVEN / problem.menu[group].sum()
            for offer in np.flatnonzero(problem.menu[group]):
                root = math.sqrt(regret[group, offer])
                floor[group, offer] = cap if scale >= cap * root else scale / root
    return floor


@kernel
def _priced(
    problem: Problem, history: History, outlook: Outlook, floor: Floats, money: float
) -> _Priced:
    groups, offers = outlook.yields.shape
    in_hand = outlook.liability.completes
    hulls = hulls_of(problem, floor, expected_rates(outlook))
    plan, level = solve(hulls, history.uninvited, in_hand, money)
    worth_of_money = 1 / max(level, 1e-9) ** 2  # nothing, when there is more than can be used

    invited, regret, variance, worth = np.zeros(groups), np.zeros((groups, offers)), 0.0, 0.0
    for group in range(groups):
        new_completes = 0.0
        for offer in range(offers):
            invited[group] += plan[group, offer]
            new_completes += plan[group, offer] * outlook.yields[group, offer]
        completes = max(in_hand[group] + new_completes, 1e-9)
        worth_of_complete = (problem.shares[group] / completes) ** 2
        variance += worth_of_complete * completes
        worth += worth_of_complete * new_completes
        best = -math.inf
        for offer in range(offers):
            rate = outlook.yields[group, offer]
            net = worth_of_complete * rate - worth_of_money * invitation_cost(problem, offer, rate)
            regret[group, offer] = -net
            best = max(best, net) if problem.menu[group, offer] else best
        for offer in range(offers):
            regret[group, offer] += best

    cost_per_case = max(money, 0.0) / max(invited.sum(), 1.0)
    for group in range(groups if money > 0 else 0):
        for offer in range(offers):
            cost = invitation_cost(problem, offer, outlook.yields[group, offer]) + cost_per_case
            regret[group, offer] += _LEAST_REGRET * cost * worth / money
    return _Priced(invited, variance, worth, regret)
