"""With known rates, the invitations that give the largest effective sample for the money.

The aim is to minimise Σ share² / completes. A group can reach any point on the lower convex hull
of its offers' (rate, cost), starting from "not invited". At the optimum a last unit of money gains
the same everywhere, so on a stretch of hull where a complete costs `price` the group wants
level × share / √price completes, for one level that exhausts the money.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.problem import Problem
from bayesbandit.numerics.jit import Floats, Ints, hot, kernel


class Hulls(NamedTuple):
    """Each group's hull, for each of several tables of rates."""

    floor: Floats  # (group, offer): the chances that every invited case has in any event
    stretches: Ints  # (table, group): how many; the arrays below are (table, group, stretch)
    favourite: Ints  # the offer at the stretch's far end, which gets all that the floor leaves
    gain: Floats  # completes per case that the stretch adds
    price: Floats  # of each of them
    wanted_per_level: Floats  # share / √price


@hot
def invitation_cost(problem: Problem, offer: int, rate: float) -> float:
    """What one invitation is expected to cost."""
    cost: float = problem.per_invitation[offer] + rate * problem.per_complete[offer]
    return cost


@hot
def plan_cost(problem: Problem, plan: Floats, rates: Floats) -> float:
    """What invitations (group, offer) are expected to cost."""
    total = 0.0
    for group in range(plan.shape[0]):
        for offer in range(plan.shape[1]):
            total += plan[group, offer] * invitation_cost(problem, offer, rates[group, offer])
    return total


@hot
def above_floor(floor: Floats, group: int) -> float:
    """The chance that a group's floor leaves to be given out."""
    left = 1.0
    for offer in range(floor.shape[1]):
        left -= floor[group, offer]
    return left if left > 1e-9 else 0.0


@kernel
def hulls_of(problem: Problem, floor: Floats, rates: Floats) -> Hulls:
    """Hulls for tables of completes per invitation, (table, group, offer)."""
    hulls = Hulls(
        floor,
        np.zeros(rates.shape[:2], np.int64),
        np.zeros(rates.shape, np.int64),
        np.zeros(rates.shape),
        np.zeros(rates.shape),
        np.zeros(rates.shape),
    )
    for table in range(rates.shape[0]):
        for group in range(rates.shape[1]):
            _trace_hull(problem, rates, hulls, table, group)
    return hulls


@hot
def _trace_hull(problem: Problem, rates: Floats, hulls: Hulls, table: int, group: int) -> None:
    """Walk up from "not invited", always to the offer whose extra completes are cheapest."""
    offers, free_chance = rates.shape[2], above_floor(hulls.floor, group)
    floor_rate = floor_cost = 0.0
    for offer in range(offers):
        rate = rates[table, group, offer]
        floor_rate += hulls.floor[group, offer] * rate
        floor_cost += hulls.floor[group, offer] * invitation_cost(problem, offer, rate)
    rate_so_far = cost_so_far = 0.0
    for stretch in range(offers):
        best, price, gain = -1, math.inf, 0.0
        for offer in range(offers):
            rate = rates[table, group, offer]
            extra_rate = floor_rate + free_chance * rate - rate_so_far
            if problem.menu[group, offer] and extra_rate > 1e-12:
                cost = floor_cost + free_chance * invitation_cost(problem, offer, rate)
                if cost - cost_so_far < price * extra_rate:
                    best, price, gain = offer, (cost - cost_so_far) / extra_rate, extra_rate
        if best < 0:
            return
        rate_so_far += gain
        cost_so_far += gain * price
        place = (table, group, stretch)
        hulls.stretches[table, group] += 1
        hulls.favourite[place], hulls.gain[place], hulls.price[place] = best, gain, price
        # A stretch that costs nothing is wanted so much that it is always taken.
        hulls.wanted_per_level[place] = problem.shares[group] / math.sqrt(max(price, 1e-18))


@hot
def _outlay(
    hulls: Hulls, table: int, cases: Floats, in_hand: Floats, level: float
) -> tuple[float, float]:
    """The money that a level takes, and its slope."""
    total = slope = 0.0
    for group in range(len(cases)):
        completes = in_hand[group]
        for stretch in range(hulls.stretches[table, group]):
            place = (table, group, stretch)
            wanted = level * hulls.wanted_per_level[place] - completes
            available = cases[group] * hulls.gain[place]
            if wanted < available:
                if wanted > 0:
                    total += wanted * hulls.price[place]
                    slope += hulls.wanted_per_level[place] * hulls.price[place]
                break
            total += available * hulls.price[place]
            completes += available
    return total, slope


@hot
def _level_for(
    hulls: Hulls, table: int, cases: Floats, in_hand: Floats, money: float, guess: float
) -> float:
    """The level that uses the money up; infinite if nothing can.

    The outlay is piecewise linear in the level, so Newton's method ends on the exact root.
    """
    if _outlay(hulls, table, cases, in_hand, math.inf)[0] <= money:
        return math.inf
    too_low, too_high, level = 0.0, math.inf, guess
    for _ in range(200):
        total, slope = _outlay(hulls, table, cases, in_hand, level)
        if abs(total - money) <= 1e-10 * money + 1e-3:
            return level
        if total > money:
            too_high = level
        else:
            too_low = level
        level -= (total - money) / slope
        if not too_low < level < too_high:
            level = (too_low + too_high) / 2 if too_high < math.inf else 4 * too_low
    return too_low


@kernel
def solve(hulls: Hulls, cases: Floats, in_hand: Floats, money: float) -> tuple[Floats, float]:
    """The best invitations (group, offer), averaged over the tables; and the last table's level."""
    tables, groups, offers = hulls.gain.shape
    favoured, level, guess = np.zeros((groups, offers)), 0.0, 1e5
    for table in range(tables):
        level = _level_for(hulls, table, cases, in_hand, max(money, 0.0), guess)
        guess = level if 0 < level < math.inf else guess
        for group in range(groups):
            completes = in_hand[group]
            for stretch in range(hulls.stretches[table, group]):
                place = (table, group, stretch)
                wanted = level * hulls.wanted_per_level[place] - completes
                moved = min(wanted / hulls.gain[place], cases[group])  # cases, up from the last
                if moved <= 0:
                    break
                favoured[group, hulls.favourite[place]] += moved / tables
                if stretch:
                    favoured[group, hulls.favourite[table, group, stretch - 1]] -= moved / tables
                completes += cases[group] * hulls.gain[place]

    plan = np.zeros((groups, offers))
    for group in range(groups):
        invited, free_chance = favoured[group].sum(), above_floor(hulls.floor, group)
        for offer in range(offers):
            plan[group, offer] = hulls.floor[group, offer] * invited
            if favoured[group, offer] > 1e-9 * invited:  # less is left over from rounding
                plan[group, offer] += free_chance * favoured[group, offer]
    return plan, level
