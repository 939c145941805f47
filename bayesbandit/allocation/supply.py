"""The cases that the rest of the study can draw on, and those that it must.

They come from four sources. A plan is a table (source, group, offer) of all the offers still to
be made, in which the follow-ups of a case stand under the same source as its first offer.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.history import History
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import Problem, batches_until_follow_up

OPTIONAL = 0  # uninvited, and invited only if they are worth it
BOUND = 1  # uninvited, and `release` will invite them in time for a follow-up
BOUND_LATE = 2  # the same without that time, or in a study without follow-ups
SILENT = 3  # invited already, and open to a follow-up
SOURCES = 4


class Supply(NamedTuple):
    """What a plan is made of."""

    uninvited: Floats  # (source, group), for the sources before SILENT
    followable: Mask  # (source,): whether their first offers leave time for a follow-up
    silent: Floats  # (group, offer): by first offer, those expected to be open to one in time
    ready: Floats  # (group, offer): those of them whose window has closed
    released_now: float  # the share of the uninvited that this batch must invite
    released_later: float  # and the share of those then left that later batches must
    batches_left: int  # that could hold any offer, this one included
    cheapest: Ints  # (group,): the first offer that costs least
    in_hand: Floats  # (group,): completes, with those expected of open offers
    # These three are as in the outlook.
    eligible: Floats
    latecomers: Floats
    upfront: Floats


@hot
def in_time_for_follow_up(problem: Problem, batch: int) -> bool:
    """Whether first offers in this batch, counted from 0, can still be followed up."""
    return len(problem.pools) > 1 and batch + batches_until_follow_up(problem) < problem.batches


@hot
def above_floor(problem: Problem, floor: Floats, group: int, pool: int) -> float:
    """The chance that a pool's floor leaves to be given out. It is 0 if the pool never adapts."""
    left = 1.0
    for place in range(problem.pools.shape[1]):
        if problem.pools[pool, place] >= 0:
            left -= floor[group, problem.pools[pool, place]]
    return left if left > 1e-9 else 0.0


@kernel
def supply_of(problem: Problem, history: History, outlook: Outlook) -> Supply:
    now, release = len(history.age), problem.release
    # Shares of those who are still uninvited, so that withdrawn or added cases make no difference.
    left = max(1 - release[:now].sum(), 1e-9)
    shares = np.zeros(SILENT)
    for batch in range(now, len(release)):
        source = BOUND if in_time_for_follow_up(problem, batch) else BOUND_LATE
        shares[source] += release[batch] / left
    bound = min(shares.sum(), 1.0)
    if problem.batches > len(release) and bound < 1 - 1e-9:
        shares[OPTIONAL] = 1 - bound
    released_now = min(release[now] / left, 1.0) if now < len(release) else 0.0
    released_now = 1.0 if released_now > 1 - 1e-9 else released_now
    released_later = max(bound - released_now, 0.0) / max(1 - released_now, 1e-9)

    batches_left = problem.batches - now
    if len(problem.pools) == 1 and shares[OPTIONAL] == 0 and bound > 0:
        batches_left = np.flatnonzero(release)[-1] + 1 - now
    uninvited = np.zeros((SILENT, len(history.uninvited)))
    for source in range(SILENT):
        uninvited[source] = shares[source] * history.uninvited
    followable = np.array([in_time_for_follow_up(problem, max(now, len(release))), True, False])
    silent, ready = _open_to_follow_up(problem, history, outlook)
    return Supply(
        uninvited,
        followable,
        silent,
        ready,
        released_now,
        min(released_later, 1.0),
        batches_left,
        _cheapest(problem, outlook),
        outlook.liability.completes,
        outlook.eligible,
        outlook.beliefs.latecomers,
        outlook.upfront,
    )


@kernel
def _open_to_follow_up(
    problem: Problem, history: History, outlook: Outlook
) -> tuple[Floats, Floats]:
    silent, ready = np.zeros(problem.menu.shape), np.zeros(problem.menu.shape)
    days_left = (problem.batches - len(history.age) - 1) * problem.days_between_batches
    for batch in range(len(history.age) if len(problem.pools) > 1 else 0):
        if history.age[batch] >= problem.window:
            ready += history.followable[batch]
        elif history.age[batch] + days_left >= problem.window:
            silent += np.maximum(history.followable[batch] - outlook.liability.to_come[batch], 0)
    return silent + ready, ready


@kernel
def _cheapest(problem: Problem, outlook: Outlook) -> Ints:
    """Going by what is expected or, under a hard cap, by the most that it can cost."""
    cheapest = np.zeros(len(problem.menu), np.int64)
    for group in range(len(cheapest)):
        least = math.inf
        for offer in range(problem.first_offers):
            rate = outlook.yields[group, offer] if problem.risk > 0 else 1.0
            cost = problem.per_invitation[offer] + rate * problem.per_complete[offer]
            if problem.menu[group, offer] and cost < least:
                cheapest[group], least = offer, cost
    return cheapest


@kernel
def cheapest_offers(problem: Problem, supply: Supply, cases: Floats) -> Floats:
    """The least (group, offer) that inviting some cases (group,) can come to."""
    offers = np.zeros(problem.menu.shape)
    for group in range(len(cases)):
        if above_floor(problem, problem.floor, group, 0) > 0:
            offers[group, supply.cheapest[group]] = cases[group]
            continue
        for offer in range(problem.first_offers):
            offers[group, offer] = cases[group] * problem.floor[group, offer]
    return offers


@kernel
def least_plan(problem: Problem, supply: Supply) -> Floats:
    """The plan that does nothing but what `release` demands."""
    plan = np.zeros((SOURCES, *problem.menu.shape))
    for source in (BOUND, BOUND_LATE):
        plan[source] = cheapest_offers(problem, supply, supply.uninvited[source])
    return plan


@kernel
def all_offers(plan: Floats) -> Floats:
    """A plan's offers (group, offer), whatever their source."""
    return np.asarray(plan[OPTIONAL] + plan[BOUND] + plan[BOUND_LATE] + plan[SILENT])


@hot
def offer_cost(problem: Problem, supply: Supply, group: int, offer: int, rate: float) -> float:
    """What one offer is expected to cost, if it adds `rate` completes."""
    cost: float = supply.upfront[group, offer] + rate * problem.per_complete[offer]
    return cost


@hot
def cost_of(problem: Problem, supply: Supply, offers: Floats, rates: Floats) -> float:
    """What offers (group, offer) are expected to cost."""
    total = 0.0
    for group in range(offers.shape[0]):
        for offer in range(offers.shape[1]):
            each = offer_cost(problem, supply, group, offer, rates[group, offer])
            total += offers[group, offer] * each
    return total


@hot
def most_cost_of(problem: Problem, offers: Floats) -> float:
    """What they would cost if everyone completed."""
    total = 0.0
    for group in range(offers.shape[0]):
        for offer in range(offers.shape[1]):
            each = problem.per_invitation[offer] + problem.per_complete[offer]
            total += offers[group, offer] * each
    return total


@hot
def share_left_silent(
    problem: Problem, supply: Supply, rates: Floats, group: int, first: int
) -> float:
    """Of those who get a first offer, the share that a follow-up could reach."""
    follow_up = problem.pools[1 + first, 0]
    if follow_up < 0:
        return 0.0
    never: float = max(supply.eligible[group, first] - rates[group, first], 0.0)
    share: float = never / (1 - supply.latecomers[group, follow_up])
    return share
