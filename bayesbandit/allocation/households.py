"""Give a batch out by household, so that members get the same offer on the same day.

A household's chances are the mean of its members' groups' chances, over the offers that all of
them may get. That changes the batch a little, so its risk is checked again.
"""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.history import Homes
from bayesbandit.allocation.pools import most_costs
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.risk import risk_of
from bayesbandit.allocation.rounding import WHOLE, most_that_rounding_adds, rounded
from bayesbandit.allocation.situation import Situation
from bayesbandit.bandits.streams import Stream

NO_OFFER = -1


class HomeDraw(NamedTuple):
    """What each of the `Homes` gets."""

    offer: Ints  # (home,), or NO_OFFER
    chances: Floats  # (home, place in its pool): of each offer, given that it gets one


@kernel
def home_chances(problem: Problem, homes: Homes, selection: Floats, chances: Floats) -> Floats:
    """(home, 1 + place in its pool): the chance of no offer, and of each one."""
    table = np.zeros((len(homes.pool), 1 + problem.pools.shape[1]))
    for home, pool in enumerate(homes.pool):
        members = homes.groups[homes.starts[home] : homes.starts[home + 1]]
        selected = total = 0.0
        cheapest = -1
        for group in members:
            selected += selection[group, pool] / len(members)
        for place, offer in enumerate(problem.pools[pool]):
            if offer >= 0 and _suits_all(problem, members, offer):
                cheapest = place if cheapest < 0 else cheapest
                for group in members:
                    table[home, 1 + place] += selection[group, pool] * chances[group, offer]
                total += table[home, 1 + place]
        if total == 0 and cheapest >= 0:
            table[home, 1 + cheapest] = total = 1.0
        selected = 0.0 if cheapest < 0 else 1.0 if selected > 1 - WHOLE else selected
        for place in range(1, table.shape[1] if total > 0 else 0):
            table[home, place] *= selected / total
        table[home, 0] = 1 - selected
    return table


@hot
def _suits_all(problem: Problem, groups: Ints, offer: int) -> bool:
    barred = 0
    for group in groups:
        barred += not problem.menu[group, offer]
    return barred == 0


@kernel
def offers_by_group(problem: Problem, homes: Homes, table: Floats) -> Floats:
    """The offers (group, offer) that a table like `home_chances` comes to."""
    offers = np.zeros(problem.menu.shape)
    for home, pool in enumerate(homes.pool):
        for member in range(homes.starts[home], homes.starts[home + 1]):
            for place, offer in enumerate(problem.pools[pool]):
                if offer >= 0:
                    offers[homes.groups[member], offer] += table[home, 1 + place]
    return offers


@kernel
def _costs(problem: Problem, homes: Homes) -> Floats:
    by_pool, costs = most_costs(problem), np.zeros((len(homes.pool), 1 + problem.pools.shape[1]))
    for home, pool in enumerate(homes.pool):
        size = homes.starts[home + 1] - homes.starts[home]
        for place in range(by_pool.shape[1]):
            costs[home, 1 + place] = size * by_pool[pool, place]
    return costs


@kernel
def safe_part(
    problem: Problem, now: Situation, least: Floats, wanted: Floats, allowed_risk: float
) -> tuple[float, float]:
    """How far from the chances `least` toward those `wanted` is safe; and the risk there."""
    homes = now.history.homes
    start, end = offers_by_group(problem, homes, least), offers_by_group(problem, homes, wanted)
    costs = _costs(problem, homes)
    # Whatever part is taken, no household can round further than it can halfway.
    rounding = most_that_rounding_adds((least + wanted) / 2, costs)
    safe, unsafe, part = 0.0, 1.0, 1.0
    its_risk = risk_of(problem, now, start, most_that_rounding_adds(least, costs))
    for _ in range(16):
        risk = risk_of(problem, now, start + part * (end - start), 2 * rounding)
        if risk <= allowed_risk:
            safe, its_risk = part, risk
        else:
            unsafe = part
        if unsafe - safe < 1e-3:
            break
        part = (safe + unsafe) / 2
    return safe, its_risk


@kernel
def draw_homes(
    problem: Problem, homes: Homes, table: Floats, stream: Stream
) -> tuple[HomeDraw, Floats]:
    """Draw by a table like `home_chances`. Also gives the offers (group, offer) that result."""
    drawn = rounded(table, _costs(problem, homes), stream)
    offer, chances = np.full(len(table), NO_OFFER), np.zeros((len(table), table.shape[1] - 1))
    for home in range(len(table)):
        if drawn[home, 0] == 0:
            offer[home] = problem.pools[homes.pool[home], drawn[home].argmax() - 1]
            chances[home] = table[home, 1:] / table[home, 1:].sum()
    return HomeDraw(offer, chances), offers_by_group(problem, homes, drawn)
