"""How much money the remaining plan counts on, and how much of it goes out in this batch."""

import math

import numpy as np

from bayesbandit.allocation.delays import share_by
from bayesbandit.allocation.outlook import Outlook, expected_rates
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.allocation.solver import hulls_of, plan_cost, solve
from bayesbandit.numerics.jit import Floats, kernel

_LAST_BATCH = 0.5  # of the others' size: the money held back against its risk is never used
_PILOT = 1 / 3  # the most that goes out on the prior alone, which could be far too low
_LEAST_USABLE = 0.25  # of the free money, so that a study never stops on a guess
_LEAST_HEARD = 0.2  # with fewer completes in, the prior does the forecasting
_STRANDED = 0.05  # the share of the money that is worth hurrying for


@kernel
def usable_money(problem: Problem, history: History, outlook: Outlook) -> float:
    """The free money, less a rough forecast of what the last batch will have to hold back.

    Planning to spend it all would make early offers generous and leave the last cases nothing.
    Safety does not rest on this: every batch is checked afterwards.
    """
    # If every window closes in time, the last batch has only its own small reserve to find.
    closes_in_time = problem.delays.edges[-1] <= problem.days_between_batches
    if len(history.age) == problem.batches - 1 or problem.risk == 0 or closes_in_time:
        return outlook.free
    hulls = hulls_of(problem, problem.floor, expected_rates(outlook))
    plan = solve(hulls, history.uninvited, outlook.liability.completes, outlook.free)[0]
    planned = squares = 0.0
    for group in range(plan.shape[0]):
        for offer, price in enumerate(problem.per_complete):
            planned += plan[group, offer] * outlook.yields[group, offer] * price
            squares += plan[group, offer] * outlook.yields[group, offer] * price**2
    if planned == 0:
        return outlook.free
    on_completes = planned + outlook.liability.on_completes + outlook.liability.expected

    unheard, never_seen = _outstanding_at_the_last(problem, history, outlook)
    # The completes not yet heard of will be forecast from those that have been: Poisson noise.
    typical_price, heard = squares / planned, max(1 - unheard, _LEAST_HEARD)
    deviation = math.sqrt(on_completes * typical_price * unheard / heard)
    # Near enough the normal quantile of the risk: 2.3 at 1%, 1.7 at 5%.
    deviations_needed = math.sqrt(-2 * math.log(problem.risk)) - 0.7
    # Those later than any batch has lived to see could well be twice as many as thought.
    for_delays = on_completes * never_seen / (1 + never_seen)
    held_back = math.hypot(deviations_needed * deviation, for_delays)
    return max(outlook.free - held_back, _LEAST_USABLE * outlook.free)


@kernel
def _outstanding_at_the_last(
    problem: Problem, history: History, outlook: Outlook
) -> tuple[float, float]:
    """The shares of all completes, and of the first batch's, to come after the last decision."""
    done, gap = len(history.age), problem.days_between_batches
    of_all, of_first = _LAST_BATCH, 0.0
    for batch in range(problem.batches - 1):
        age = gap * (problem.batches - 1 - max(batch, done))
        age += history.age[batch] if batch < done else 0
        for component, scenario in enumerate(outlook.beliefs.scenario):
            arrived = share_by(problem.delays.edges, outlook.delays.curves[scenario], age)
            to_come = outlook.beliefs.weights[component] * (1 - arrived)
            of_all += to_come
            of_first += to_come if batch == 0 else 0.0
    return of_all / (problem.batches - 1 + _LAST_BATCH), of_first


@kernel
def share_due(problem: Problem, history: History, outlook: Outlook, plan: Floats) -> float:
    """The share of `plan`, the invitations (group, offer) of all the batches left, due now."""
    batches_left = problem.batches - len(history.age)
    if batches_left == 1:
        return 1.0
    expected = plan_cost(problem, plan, outlook.yields)
    at_most = plan_cost(problem, plan, np.ones(plan.shape))
    if expected >= at_most:  # nothing depends on who completes
        return 1 / batches_left
    even = 1 / (batches_left - 1 + _LAST_BATCH)
    if problem.risk > 0:
        return even if len(history.age) else min(even, _PILOT)
    # A hard cap holds money for every open offer, so a batch uses only a share of what is free.
    # While the later batches could not use the rest, go as fast as the cap allows.
    used = expected / at_most
    stranded = (1 - used) ** (batches_left - 1)  # left over, if each later batch holds all it can
    at_full_speed = used / (1 - stranded * (1 - used))  # this batch's part of all that is used
    return max(even, at_full_speed * min(stranded / _STRANDED, 1.0))
