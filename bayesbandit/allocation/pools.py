"""A batch pool by pool: how many cases get an offer, with which chances, in whole numbers."""

import math

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.rounding import WHOLE, most_that_rounding_adds, rounded
from bayesbandit.allocation.situation import Situation
from bayesbandit.bandits.streams import Stream


@kernel
def pool_sizes(problem: Problem, now: Situation) -> Floats:
    """The cases (group, pool) that could get an offer in this batch."""
    sizes = np.zeros((len(problem.menu), len(problem.pools)))
    for group in range(len(sizes)):
        sizes[group, 0] = now.history.uninvited[group]
        for first in range(len(problem.pools) - 1):
            sizes[group, 1 + first] = now.supply.ready[group, first]
    return sizes


@hot
def _total(problem: Problem, batch: Floats, group: int, pool: int) -> float:
    total = 0.0
    for place in range(problem.pools.shape[1]):
        if problem.pools[pool, place] >= 0:
            total += batch[group, problem.pools[pool, place]]
    return total


@kernel
def with_whole_totals(problem: Problem, batch: Floats, sizes: Floats, start: float) -> Floats:
    """The same mix of offers, for a whole number of cases in each pool.

    Remainders are carried from group to group, from a random `start` between 0 and 1. So thin
    groups do not all round alike, and each has its planned number on average.
    """
    result = np.zeros(batch.shape)
    for pool in range(len(problem.pools)):
        carried = min(max(start, 1e-6), 1 - 1e-6)
        for group in range(len(batch)):
            planned = _total(problem, batch, group, pool)
            if planned <= 0:
                continue
            whole = min(math.floor(planned + carried), sizes[group, pool])
            carried = min(carried + planned - whole, 1 - WHOLE)
            for offer in problem.pools[pool]:
                if offer >= 0:
                    result[group, offer] = whole * (batch[group, offer] / planned)
    return result


@kernel
def chances_of(problem: Problem, batch: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """A waiting case's chance (group, pool) of any offer, and then of each (group, offer).

    A pool that gets no offers shows even chances. An empty one shows the selection of the others.
    """
    selection, chances = np.zeros(sizes.shape), np.zeros(batch.shape)
    for pool in range(len(problem.pools)):
        offers = problem.pools[pool][problem.pools[pool] >= 0]
        overall = batch[:, offers].sum() / max(sizes[:, pool].sum(), 1.0)
        for group in range(len(batch)):
            planned, waiting = _total(problem, batch, group, pool), sizes[group, pool]
            share = planned / waiting if waiting > 0 else overall
            selection[group, pool] = 1.0 if share > 1 - WHOLE else share
            on_menu = 0
            for offer in offers:
                on_menu += problem.menu[group, offer]
            for offer in offers:
                even = problem.menu[group, offer] / max(on_menu, 1)
                chances[group, offer] = batch[group, offer] / planned if planned > 0 else even
    return selection, chances


@kernel
def most_costs(problem: Problem) -> Floats:
    """(pool, place): the most that each offer can cost. The padding repeats the last."""
    costs = np.zeros(problem.pools.shape)
    for pool in range(len(costs)):
        cost = 0.0
        for place, offer in enumerate(problem.pools[pool]):
            if offer >= 0:
                cost = problem.per_invitation[offer] + problem.per_complete[offer]
            costs[pool, place] = cost
    return costs


@kernel
def _as_rows(problem: Problem, batch: Floats) -> tuple[Floats, Floats]:
    """Counts and costs for rounding.py, with a row for each pool of each group."""
    (pools, places), by_pool = problem.pools.shape, most_costs(problem)
    counts, costs = np.zeros((len(batch) * pools, places)), np.zeros((len(batch) * pools, places))
    for row in range(len(counts)):
        group, pool = divmod(row, pools)
        for place in range(places):
            offer = problem.pools[pool, place]
            counts[row, place] = batch[group, offer] if offer >= 0 else 0.0
            costs[row, place] = by_pool[pool, place]
    return counts, costs


@kernel
def rounding_margin(problem: Problem, batch: Floats) -> float:
    """The most that `whole_offers` can add to a batch's cost, were everyone to complete."""
    counts, costs = _as_rows(problem, batch)
    return most_that_rounding_adds(counts, costs)


@kernel
def whole_offers(problem: Problem, batch: Floats, stream: Stream) -> Floats:
    """Whole counts (group, offer) for a batch with whole totals."""
    counts, costs = _as_rows(problem, batch)
    whole, offers = rounded(counts, costs, stream), np.zeros(batch.shape)
    for row in range(len(whole)):
        group, pool = divmod(row, len(problem.pools))
        for place, offer in enumerate(problem.pools[pool]):
            if offer >= 0:
                offers[group, offer] = whole[row, place]
    return offers
