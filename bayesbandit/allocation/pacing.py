"""How much money the remaining plan counts on, and how much of it goes out in this batch."""

import math

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.delays import share_by
from bayesbandit.allocation.hulls import hulls_of
from bayesbandit.allocation.outlook import expected_rates
from bayesbandit.allocation.problem import Problem, batches_until_follow_up
from bayesbandit.allocation.situation import Situation
from bayesbandit.allocation.solver import solve
from bayesbandit.allocation.supply import (
    BOUND,
    BOUND_LATE,
    OPTIONAL,
    SILENT,
    all_offers,
    cost_of,
    in_time_for_follow_up,
    most_cost_of,
)

_LAST_BATCH = 0.5  # of the others' size: the money held back against its risk is never used
_PILOT = 1 / 3  # the most that goes out on the prior alone, which could be far too low
_LEAST_USABLE = 0.25  # of the free money, so that a study never stops on a guess
_LEAST_HEARD = 0.2  # with fewer completes in, the prior does the forecasting
_STRANDED = 0.05  # the share of the money that is worth hurrying for


@kernel
def usable_money(problem: Problem, now: Situation) -> float:
    """The free money, less a rough forecast of what the last batch will have to hold back.

    Planning to spend it all would make early offers generous and leave the last cases nothing.
    Safety does not rest on this: every batch is checked afterwards.
    """
    outlook = now.outlook
    # If every window closes in time, the last batch has only its own small reserve to find.
    closes_in_time = problem.delays.edges[-1] <= problem.days_between_batches
    if now.supply.batches_left == 1 or problem.risk == 0 or closes_in_time:
        return outlook.free
    hulls = hulls_of(problem, now.supply, problem.floor, expected_rates(outlook))
    plan = all_offers(solve(problem, now.supply, hulls, now.aim, outlook.free)[0])
    planned = squares = 0.0
    for group in range(plan.shape[0]):
        for offer, price in enumerate(problem.per_complete):
            planned += plan[group, offer] * outlook.yields[group, offer] * price
            squares += plan[group, offer] * outlook.yields[group, offer] * price**2
    if planned == 0:
        return outlook.free
    on_completes = planned + outlook.liability.on_completes + outlook.liability.expected

    unheard, never_seen = _outstanding_at_the_last(problem, now)
    # The completes not yet heard of will be forecast from those that have been: Poisson noise.
    typical_price, heard = squares / planned, max(1 - unheard, _LEAST_HEARD)
    deviation = math.sqrt(on_completes * typical_price * problem.household_size * unheard / heard)
    # Near enough the normal quantile of the risk: 2.3 at 1%, 1.7 at 5%.
    deviations_needed = math.sqrt(-2 * math.log(problem.risk)) - 0.7
    # Those later than any batch has lived to see could well be twice as many as thought.
    for_delays = on_completes * never_seen / (1 + never_seen)
    held_back = math.hypot(deviations_needed * deviation, for_delays)
    return max(outlook.free - held_back, _LEAST_USABLE * outlook.free)


@kernel
def _outstanding_at_the_last(problem: Problem, now: Situation) -> tuple[float, float]:
    """The shares of all completes, and of the first batch's, to come after the last decision."""
    history, outlook = now.history, now.outlook
    done, gap = len(history.age), problem.days_between_batches
    last = done + now.supply.batches_left - 1
    of_all, of_first = _LAST_BATCH, 0.0
    for batch in range(last):
        age = gap * (last - max(batch, done))
        age += history.age[batch] if batch < done else 0
        for component, scenario in enumerate(outlook.beliefs.scenario):
            arrived = share_by(problem.delays.edges, outlook.delays.curves[scenario], age)
            to_come = outlook.beliefs.weights[component] * (1 - arrived)
            of_all += to_come
            of_first += to_come if batch == 0 else 0.0
    return of_all / (last + _LAST_BATCH), of_first


@kernel
def due_now(problem: Problem, now: Situation, plan: Floats) -> Floats:
    """The part (group, offer) of a plan that goes out in this batch."""
    supply, done, firsts = now.supply, len(now.history.age), problem.first_offers
    batch = np.zeros(problem.menu.shape)
    if done < len(problem.release):
        source = BOUND if in_time_for_follow_up(problem, done) else BOUND_LATE
        released = supply.released_now * now.history.uninvited.sum()
        share = released / max(supply.uninvited[source].sum(), 1e-300)
    else:
        source = OPTIONAL
        batch[:, :firsts] = plan[source, :, :firsts]
        if supply.followable[source]:  # they all go out in time for a follow-up
            batches_left = supply.batches_left - batches_until_follow_up(problem)
            share = _share_due(problem, now, batch, batches_left, 1.0)
        else:
            share = _share_due(problem, now, batch, supply.batches_left, _LAST_BATCH)
    batch[:, :firsts] = share * plan[source, :, :firsts]
    return np.asarray(batch + _follow_ups_due(problem, now, plan) if supply.ready.any() else batch)


@kernel
def _follow_ups_due(problem: Problem, now: Situation, plan: Floats) -> Floats:
    """Follow-ups are spread over the batches left too, so that the later ones can be better."""
    supply, planned, possible = now.supply, all_offers(plan), np.zeros(problem.menu.shape)
    planned[:, : problem.first_offers] = 0
    for group in range(len(planned)):
        for offer in range(problem.first_offers, planned.shape[1]):
            first = (group, problem.follows[offer])
            if supply.ready[first] > 0:
                share_ready = supply.ready[first] / supply.silent[first]
                possible[group, offer] = plan[SILENT, group, offer] * share_ready
    due = planned.sum() * _share_due(problem, now, planned, supply.batches_left, _LAST_BATCH)
    return np.asarray(possible * min(due / max(possible.sum(), 1e-300), 1.0))


@kernel
def _share_due(
    problem: Problem, now: Situation, offers: Floats, batches_left: int, last_size: float
) -> float:
    """The share of some offers (group, offer) that is due, if they go out in so many batches."""
    if batches_left == 1:
        return 1.0
    expected = cost_of(problem, now.supply, offers, now.outlook.yields)
    at_most = most_cost_of(problem, offers)
    if expected >= at_most:  # nothing depends on who completes
        return 1 / batches_left
    even = 1 / (batches_left - 1 + last_size)
    if problem.risk > 0:
        return even if len(now.history.age) else min(even, _PILOT)
    # A hard cap holds money for every open offer, so a batch uses only a share of what is free.
    # While the later batches could not use the rest, go as fast as the cap allows.
    used = expected / at_most
    stranded = (1 - used) ** (batches_left - 1)  # left over, if each later batch holds all it can
    at_full_speed = used / (1 - stranded * (1 - used))  # this batch's part of all that is used
    return max(even, at_full_speed * min(stranded / _STRANDED, 1.0))
