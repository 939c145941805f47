"""With known rates, the offers that give the largest effective sample for the money.

The aim is to minimise Σ share² / completes. At the optimum a last unit of money gains the same
everywhere, so on a step of its hull where a complete costs `price` a group wants
level × share / √price completes, for one level that exhausts the money.
"""

import math

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.hulls import NONE, Hulls, chance_of
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.supply import SILENT, SOURCES, Supply, share_left_silent


@kernel
def solve(
    problem: Problem, supply: Supply, hulls: Hulls, shares: Floats, money: float
) -> tuple[Floats, float]:
    """The best plan, averaged over the tables; and the last table's level.

    What is bound to be done is in it even if that costs more than `money`.
    """
    tables, groups, offers = hulls.rates.shape
    plan, level, guess = np.zeros((SOURCES, groups, offers)), 0.0, 1e5
    favourites, per_level = np.zeros(hulls.start.shape[2], np.int64), np.zeros(hulls.gain.shape[1:])
    for table in range(tables):
        for group in range(groups):
            for step in range(hulls.steps[table, group]):
                # A step that costs nothing is wanted so much that it is always taken.
                price = max(hulls.price[table, group, step], 1e-18)
                per_level[group, step] = shares[group] / math.sqrt(price)
        to_spend = max(money - hulls.start_cost[table], 0.0)
        level = _level_for(hulls, table, per_level, to_spend, guess)
        guess = level if 0 < level < math.inf else guess
        for group in range(groups):
            for choice in range(len(favourites)):
                favourites[choice] = hulls.start[table, group, choice]
            completes, weight = hulls.start_completes[table, group], 1 / tables
            for step in range(hulls.steps[table, group]):
                place = (table, group, step)
                wanted, gain = level * per_level[group, step] - completes, hulls.gain[place]
                if wanted <= 0:
                    break
                if wanted < gain:  # only a part of the cases take this step
                    staying = weight * (1 - wanted / gain)
                    _add(problem, supply, hulls, table, group, favourites, staying, plan)
                    weight -= staying
                favourites[hulls.choice[place]] = hulls.favourite[place]
                completes += gain
                if wanted < gain:
                    break
            _add(problem, supply, hulls, table, group, favourites, weight, plan)
    return plan, level


@hot
def _add(
    problem: Problem,
    supply: Supply,
    hulls: Hulls,
    table: int,
    group: int,
    favourites: Ints,
    weight: float,
    plan: Floats,
) -> None:
    """Add a part `weight` of the offers that a group gets with these favourites."""
    for source in range(SOURCES):
        if source < SILENT and favourites[source] == NONE:
            continue
        for first in range(problem.first_offers):
            if source == SILENT:
                silent = weight * supply.silent[group, first]
            else:
                chance = chance_of(problem, hulls, group, first, favourites[source])
                invited, silent = weight * supply.uninvited[source, group] * chance, 0.0
                plan[source, group, first] += invited
                if supply.followable[source]:
                    rates = hulls.rates[table]
                    silent = invited * share_left_silent(problem, supply, rates, group, first)
            for place in range(problem.pools.shape[1] if silent > 0 else 0):
                offer = problem.pools[1 + first, place]
                if offer >= 0:
                    chance = chance_of(problem, hulls, group, offer, favourites[SILENT + first])
                    plan[source, group, offer] += silent * chance


@hot
def _outlay(hulls: Hulls, table: int, per_level: Floats, level: float) -> tuple[float, float]:
    """The money that the steps up to a level take, and its slope."""
    total = slope = 0.0
    for group in range(len(per_level)):
        completes = hulls.start_completes[table, group]
        for step in range(hulls.steps[table, group]):
            gain, price = hulls.gain[table, group, step], hulls.price[table, group, step]
            wanted = level * per_level[group, step] - completes
            if wanted < gain:
                if wanted > 0:
                    total += wanted * price
                    slope += per_level[group, step] * price
                break
            total += gain * price
            completes += gain
    return total, slope


@hot
def _level_for(hulls: Hulls, table: int, per_level: Floats, money: float, guess: float) -> float:
    """The level that uses the money up; infinite if nothing can.

    The outlay is piecewise linear in the level, so Newton's method ends on the exact root.
    """
    if _outlay(hulls, table, per_level, math.inf)[0] <= money:
        return math.inf
    too_low, too_high, level = 0.0, math.inf, guess
    for _ in range(200):
        total, slope = _outlay(hulls, table, per_level, level)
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
