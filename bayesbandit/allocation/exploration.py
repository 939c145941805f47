"""Give every offer some chance, at a known price.

The report can compare only offers that had a chance. Each case that gets an offer other than its
group's best loses a little effective sample: its regret. For a given total loss, comparisons are
most precise when each offer's chance goes as 1 / √regret, so dear offers get small chances.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.hulls import hulls_of
from bayesbandit.allocation.outlook import expected_rates
from bayesbandit.allocation.problem import MOST_OF_EVEN, Problem
from bayesbandit.allocation.situation import Situation
from bayesbandit.allocation.solver import solve
from bayesbandit.allocation.supply import (
    SILENT,
    above_floor,
    all_offers,
    offer_cost,
    share_left_silent,
)

# Even an offer that is among the best costs something when it is forced on many cases. So every
# regret is raised by this part of the offer's cost, valued at the plan's average return on money.
_LEAST_REGRET = 0.02


class _Priced(NamedTuple):
    """A plan at the expected rates. Losses and worth are in terms of Σ share² / completes."""

    plan: Floats
    completes: Floats  # (group,): at the end
    variance: float  # that sum, which the plan minimises
    worth: float  # of all its new completes, at the margin
    worth_of_money: float


@kernel
def floor_of(problem: Problem, now: Situation, money: float) -> Floats:
    """The least chances (group, offer) for a plan that spends `money` on the cases left."""
    if problem.exploration_cost == 0 or money <= 0:
        return problem.floor
    best = _priced(problem, now, problem.floor, money)
    regret, cases = _regrets(problem, now, best, money)
    allowed = problem.exploration_cost * best.worth
    per_scale = (problem.menu * cases * np.sqrt(regret)).sum()  # the loss, were no chance capped
    if not (allowed > 0 and per_scale > 0):  # nobody is to be invited
        return problem.floor

    # Regrets hold only at the margin: money that seems spare gets dear once exploring has used
    # it up. So plan again with the floor, and rescale it until the true loss is right.
    too_low, too_high, scale = 0.0, math.inf, float(allowed / per_scale)
    for _ in range(14):
        floor = _floor_at(problem, regret, scale)
        loss = _priced(problem, now, floor, money).variance - best.variance
        if abs(loss - allowed) < 0.05 * allowed:
            return floor
        if loss > allowed:
            too_high = scale
        else:
            too_low = scale
        scale *= allowed / max(loss, allowed / 4)
        if too_high == math.inf and (floor == _floor_at(problem, regret, scale)).all():
            return floor  # every chance is at its cap
        if not too_low < scale < too_high:
            scale = (too_low + too_high) / 2
    return _floor_at(problem, regret, too_low)


@kernel
def _floor_at(problem: Problem, regret: Floats, scale: float) -> Floats:
    floor = problem.floor.copy()
    for group in range(len(floor)):
        for pool in range(len(problem.pools)):
            if above_floor(problem, problem.floor, group, pool) == 0:
                continue  # its chances are fixed
            on_menu = 0
            for offer in problem.pools[pool]:
                on_menu += offer >= 0 and problem.menu[group, offer]
            for offer in problem.pools[pool]:
                if offer >= 0 and problem.menu[group, offer]:
                    cap, root = MOST_OF_EVEN / on_menu, math.sqrt(regret[group, offer])
                    floor[group, offer] = cap if scale >= cap * root else scale / root
    return floor


@kernel
def _priced(problem: Problem, now: Situation, floor: Floats, money: float) -> _Priced:
    hulls = hulls_of(problem, now.supply, floor, expected_rates(now.outlook))
    plan, level = solve(problem, now.supply, hulls, now.aim, money)
    worth_of_money = 1 / max(level, 1e-9) ** 2  # nothing, when there is more than can be used
    offers, completes, variance, worth = all_offers(plan), now.supply.in_hand.copy(), 0.0, 0.0
    for group in range(len(completes)):
        new_completes = 0.0
        for offer in range(offers.shape[1]):
            new_completes += offers[group, offer] * now.outlook.yields[group, offer]
        completes[group] = max(completes[group] + new_completes, 1e-9)
        worth_of_complete = (now.aim[group] / completes[group]) ** 2
        variance += worth_of_complete * completes[group]
        worth += worth_of_complete * new_completes
    if hulls.start_cost[0] > money and floor.sum() > problem.floor.sum():
        variance *= 2  # this floor cannot be paid for
    return _Priced(plan, completes, variance, worth, worth_of_money)


@kernel
def _regrets(
    problem: Problem, now: Situation, best: _Priced, money: float
) -> tuple[Floats, Floats]:
    """What one case loses by getting each offer instead of the best; and the cases in its pool."""
    supply, yields, firsts = now.supply, now.outlook.yields, problem.first_offers
    groups, offers = yields.shape
    regret, cases = np.zeros((groups, offers)), np.zeros((groups, offers))
    net, best_net = np.zeros(offers), np.zeros(1 + firsts)
    will_follow = supply.uninvited[supply.followable].any()
    cost_per_case = money / max(best.plan.sum(), 1.0)
    for group in range(groups):
        worth_of_complete = (now.aim[group] / best.completes[group]) ** 2
        best_net[0], best_net[1:] = -math.inf, 0.0  # a follow-up need not be sent
        for offer in range(offers - 1, -1, -1):  # a first offer's worth includes its follow-up's
            cost = offer_cost(problem, supply, group, offer, yields[group, offer])
            regret[group, offer] = _LEAST_REGRET * (cost + cost_per_case) * best.worth / money
            net[offer] = worth_of_complete * yields[group, offer] - best.worth_of_money * cost
            if offer < firsts and will_follow:
                silent = share_left_silent(problem, supply, yields, group, offer)
                net[offer] += silent * best_net[1 + offer]
            pool = problem.follows[offer] + 1
            if problem.menu[group, offer]:
                best_net[pool] = max(best_net[pool], net[offer])
        invited = best.plan[:, group, :firsts].sum()
        for offer in range(offers):
            first = problem.follows[offer]
            regret[group, offer] += max(best_net[first + 1] - net[offer], 0.0)
            cases[group, offer] = invited if first < 0 else supply.silent[group, first]
            for source in range(SILENT):
                if first >= 0 and supply.followable[source]:
                    silent = share_left_silent(problem, supply, yields, group, first)
                    cases[group, offer] += best.plan[source, group, first] * silent
    return regret, cases
