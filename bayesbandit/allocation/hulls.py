"""The ways in which a group can get more completes, from the cheapest to the dearest.

Each source of uninvited cases has a favourite first offer, and each first offer a favourite
follow-up. A favourite gets all the chance that the floor leaves. Starting from the least that must
be done, a "step" changes one favourite, always the one whose extra completes cost least. The steps
trace the lower convex hull of the group's (completes, cost).
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.supply import (
    OPTIONAL,
    SILENT,
    Supply,
    above_floor,
    offer_cost,
    share_left_silent,
)

NONE = -1  # the favourite of those who get no offer


class Hulls(NamedTuple):
    """Each group's steps, for each of several tables of rates.

    A "choice" is a source before SILENT, or SILENT + n for the follow-up to first offer n.
    """

    rates: Floats  # (table, group, offer): the completes that one offer adds
    floor: Floats  # (group, offer)
    free: Floats  # (group, pool): the chance that the floor leaves
    start: Ints  # (table, group, choice): the favourites before any step
    start_completes: Floats  # (table, group): in hand, and from those favourites
    start_cost: Floats  # (table,)
    steps: Ints  # (table, group): how many; the arrays below are (table, group, step)
    choice: Ints  # that the step changes
    favourite: Ints  # to this offer
    gain: Floats  # the completes that it adds
    price: Floats  # of each of them


class _Walk(NamedTuple):
    """Room to work in while one group is traced."""

    favourite: Ints  # (choice,)
    # (2, offer): one offer's completes and cost, alone and with its favourite follow-up.
    rate: Floats
    cost: Floats
    next_offer: Ints  # (choice,): each choice's own next step
    next_price: Floats
    next_gain: Floats  # per case


@kernel
def hulls_of(problem: Problem, supply: Supply, floor: Floats, rates: Floats) -> Hulls:
    """Hulls for tables of completes per offer, (table, group, offer)."""
    tables, groups, offers = rates.shape
    pools, sources = len(problem.pools), 0
    choices, free = SILENT + pools - 1, np.zeros((groups, pools))
    for group in range(groups):
        for pool in range(pools):
            free[group, pool] = above_floor(problem, floor, group, pool)
    for source in range(SILENT):
        sources += supply.uninvited[source].any()
    # A first offer can become the favourite again whenever its follow-up has changed.
    shape = (tables, groups, offers * (sources + 1) - problem.first_offers)
    hulls = Hulls(
        rates,
        floor,
        free,
        np.full((tables, groups, choices), NONE),
        np.zeros((tables, groups)),
        np.zeros(tables),
        np.zeros((tables, groups), np.int64),
        np.empty(shape, np.int64),
        np.empty(shape, np.int64),
        np.empty(shape),
        np.empty(shape),
    )
    walk = _Walk(
        np.zeros(choices, np.int64),
        np.zeros((2, offers)),
        np.zeros((2, offers)),
        np.zeros(choices, np.int64),
        np.zeros(choices),
        np.zeros(choices),
    )
    for table in range(tables):
        for group in range(groups):
            _begin(problem, supply, hulls, walk, table, group)
            _trace(problem, supply, hulls, walk, table, group)
    return hulls


@hot
def chance_of(problem: Problem, hulls: Hulls, group: int, offer: int, favourite: int) -> float:
    """The chance that a case in the offer's pool gets it, when that pool has this favourite."""
    pool = problem.follows[offer] + 1
    free: float = hulls.free[group, pool]
    if favourite == NONE and (pool == 0 or free == 0):
        return 0.0
    chance: float = hulls.floor[group, offer] + (free if offer == favourite else 0.0)
    return chance


@hot
def _per_case(
    problem: Problem, hulls: Hulls, values: Floats, group: int, pool: int, favourite: int
) -> float:
    """The mean of `values` (offer,) over a pool's cases."""
    total = 0.0
    for place in range(problem.pools.shape[1]):
        offer = problem.pools[pool, place]
        if offer >= 0:
            total += chance_of(problem, hulls, group, offer, favourite) * values[offer]
    return total


@hot
def _begin(
    problem: Problem, supply: Supply, hulls: Hulls, walk: _Walk, table: int, group: int
) -> None:
    """Start from no follow-up above the floor, and the cheapest offer for those who are bound."""
    rate, cost = walk.rate, walk.cost
    for offer in range(rate.shape[1]):
        own = hulls.rates[table, group, offer]
        rate[0, offer] = rate[1, offer] = own
        cost[0, offer] = cost[1, offer] = offer_cost(problem, supply, group, offer, own)
    completes, spent = supply.in_hand[group], 0.0
    for first in range(len(problem.pools) - 1):
        walk.favourite[SILENT + first] = NONE
        then_rate = _per_case(problem, hulls, rate[0], group, 1 + first, NONE)
        then_cost = _per_case(problem, hulls, cost[0], group, 1 + first, NONE)
        silent = share_left_silent(problem, supply, hulls.rates[table], group, first)
        rate[1, first] += silent * then_rate
        cost[1, first] += silent * then_cost
        completes += supply.silent[group, first] * then_rate
        spent += supply.silent[group, first] * then_cost
    for source in range(SILENT):
        cases, favourite = supply.uninvited[source, group], NONE
        row = int(supply.followable[source])
        if source != OPTIONAL and cases > 0:
            for offer in range(problem.first_offers):
                cheaper = favourite == NONE or cost[row, offer] < cost[row, favourite]
                favourite = offer if cheaper and problem.menu[group, offer] else favourite
            completes += cases * _per_case(problem, hulls, rate[row], group, 0, favourite)
            spent += cases * _per_case(problem, hulls, cost[row], group, 0, favourite)
        walk.favourite[source] = hulls.start[table, group, source] = favourite
    hulls.start_completes[table, group] = completes
    hulls.start_cost[table] += spent


@hot
def _trace(
    problem: Problem, supply: Supply, hulls: Hulls, walk: _Walk, table: int, group: int
) -> None:
    choices = len(walk.favourite)
    for choice in range(choices):
        _look_ahead(problem, supply, hulls, walk, group, choice)
    for step in range(hulls.gain.shape[2]):
        best = 0
        for choice in range(1, choices):
            best = choice if walk.next_price[choice] < walk.next_price[best] else best
        if walk.next_offer[best] == NONE:
            return
        gain, price, place = walk.next_gain[best], walk.next_price[best], (table, group, step)
        if best < SILENT:
            cases = supply.uninvited[best, group]
        else:
            first = best - SILENT
            silent = share_left_silent(problem, supply, hulls.rates[table], group, first)
            walk.rate[1, first] += silent * gain
            walk.cost[1, first] += silent * gain * price
            cases = supply.silent[group, first]
            for source in range(SILENT):
                if supply.followable[source]:
                    chance = chance_of(problem, hulls, group, first, walk.favourite[source])
                    cases += supply.uninvited[source, group] * chance * silent
        hulls.steps[table, group] += 1
        hulls.choice[place], hulls.gain[place], hulls.price[place] = best, cases * gain, price
        hulls.favourite[place] = walk.favourite[best] = walk.next_offer[best]
        for choice in range(choices):
            if choice == best or (choice < SILENT <= best and supply.followable[choice]):
                _look_ahead(problem, supply, hulls, walk, group, choice)


@hot
def _look_ahead(
    problem: Problem, supply: Supply, hulls: Hulls, walk: _Walk, group: int, choice: int
) -> None:
    """Find the favourite that would add completes to one choice most cheaply."""
    best, price, gain = NONE, math.inf, 0.0
    if choice >= SILENT or supply.uninvited[choice, group] > 0:
        pool = max(choice - SILENT + 1, 0)
        row = int(choice < SILENT and supply.followable[choice])
        rate, cost = walk.rate[row], walk.cost[row]
        free, current = hulls.free[group, pool], walk.favourite[choice]
        added_rate = added_cost = 0.0  # by any change, before the new favourite's own part
        if current != NONE:
            added_rate, added_cost = -free * rate[current], -free * cost[current]
        elif pool == 0 or free == 0:  # the floor begins with the first favourite
            no_offer = len(rate)
            added_rate = _per_case(problem, hulls, rate, group, pool, no_offer)
            added_cost = _per_case(problem, hulls, cost, group, pool, no_offer)
        for place in range(problem.pools.shape[1]):
            offer = problem.pools[pool, place]
            if offer >= 0 and problem.menu[group, offer]:
                extra, outlay = added_rate + free * rate[offer], added_cost + free * cost[offer]
                if extra > 1e-12 and outlay < price * extra:
                    best, price, gain = offer, outlay / extra, extra
    walk.next_offer[choice], walk.next_price[choice], walk.next_gain[choice] = best, price, gain
