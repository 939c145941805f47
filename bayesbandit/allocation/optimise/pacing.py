"""How much money the remaining plan counts on, and how much of it goes out in this batch."""

import numpy as np
from scipy.special import ndtri

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.forecast.delays import edge_weights
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.optimise.supply import Supply
from bayesbandit.allocation.stacked import inner, ratio
from bayesbandit.allocation.state import DecisionState


def usable_money(state: DecisionState, weights: Floats) -> Floats:
    """The free money, less a rough forecast of what the last batch will have to hold back.

    Planning to spend it all would make early offers generous and leave the last cases nothing.
    Safety does not rest on this: every batch is checked afterwards.
    """
    problem, free, liability = state.problem, state.free_money, state.forecast.liability
    # If every window closes in time, the last batch has only its own small reserve to find.
    closes_in_time = problem.delays.edges[-1] <= problem.schedule.gap
    if not state.batches_after or problem.risk == 0 or closes_in_time:
        return free
    plan = Hulls(state.supply, problem.floor).solve(weights, free)[0]
    completes = np.einsum("srgo,sgo->so", plan, state.supply.yields)
    planned = completes @ problem.per_complete
    typical_price = ratio(completes @ problem.per_complete**2, planned).clip(0)
    on_completes = (planned + liability.on_all_completes).clip(0)

    unobserved, never_seen = _outstanding_at_the_last(state)
    # The completes not yet observed will be forecast from those that have been: Poisson noise.
    odds = unobserved / np.maximum(1 - unobserved, 1e-9)
    variance = on_completes * typical_price * problem.household_size * odds
    # Those later than any batch has lived to see could well be twice as many as thought.
    for_delays = on_completes * never_seen / (1 + never_seen)
    held_back = np.hypot(ndtri(problem.risk) * np.sqrt(variance), for_delays)
    usable = np.maximum(free - held_back, problem.tuning.least_usable_share * free)
    return np.where(planned == 0, free, usable)


def _outstanding_at_the_last(state: DecisionState) -> tuple[Floats, Floats]:
    """The shares of all completes, and of the first batch's, to come after the last decision."""
    problem, later, posterior = state.problem, state.batches_after, state.forecast.posterior
    gap, last_size = problem.schedule.gap, problem.tuning.last_batch_size
    ages = np.append(state.history.age + gap * later, gap * np.arange(later, 0, -1))
    curve = posterior.average(posterior.by_component(state.forecast.delays.curves))
    to_come = (1 - curve @ edge_weights(problem.delays.edges, ages).T).clip(0)
    return (to_come.sum(axis=1) + last_size) / (len(ages) + last_size), to_come[:, 0]


def due_now(supply: Supply, plan: Floats, is_first_batch: bool) -> Floats:
    """The part (group, offer) of a plan that goes out in this batch."""
    problem, intake, is_first = supply.problem, supply.intake, supply.problem.follows < 0

    def share_due(offers: Floats, batches: int, last_size: float) -> Floats:
        return _share_due(supply, offers, batches, last_size, is_first_batch)[:, None, None]

    batch, last_size = plan[:, intake.current] * is_first, problem.tuning.last_batch_size
    if intake.due is not None:
        batch *= intake.due
    elif intake.followable[intake.current]:  # they all go out in time for a follow-up
        batch *= share_due(batch, intake.batches_left - problem.schedule.batches_until_follow_up, 1)
    else:
        batch *= share_due(batch, intake.batches_left, last_size)
    if not supply.ready.any():
        return batch

    # Follow-ups are spread over the batches left too, so that the later ones can be better.
    planned = plan.sum(axis=1) * ~is_first
    possible = plan[:, -1] * ratio(supply.ready, supply.silent)[..., problem.follows]
    due = planned.sum(axis=(1, 2), keepdims=True) * share_due(
        planned, intake.batches_left, last_size
    )
    share = np.minimum(ratio(due, possible.sum(axis=(1, 2), keepdims=True)), 1)
    return np.asarray(batch + possible * share)


def _share_due(
    supply: Supply, offers: Floats, batches: int, last_size: float, is_first_batch: bool
) -> Floats:
    """The share of some offers (group, offer) that is due, if they go out in so many batches."""
    problem, tuning = supply.problem, supply.problem.tuning
    if batches == 1:
        return np.ones(len(offers))
    at_most = np.einsum("sgo,o->s", offers, problem.most_cost)
    used = ratio(inner(offers, supply.costs), at_most, 1).clip(1e-9, 1)
    share = 1 / (batches - 1 + last_size)
    if problem.risk == 0:
        # A hard cap holds money for every open offer, so a batch uses only a share of what is
        # free. While the later batches could not use the rest, go as fast as the cap allows.
        stranded = (1 - used) ** (batches - 1)  # left over, if each later batch holds all it can
        at_full_speed = used / (1 - stranded * (1 - used))  # this batch's part of all that is used
        share = np.maximum(share, at_full_speed * np.minimum(stranded / tuning.stranded_share, 1))
    elif is_first_batch:
        share = min(share, tuning.pilot_share)
    return np.where(used > 1 - 1e-12, 1 / batches, share)  # if nothing depends on who completes
