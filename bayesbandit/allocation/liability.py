"""What the offers already made have cost, and what they may yet cost and bring."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.beliefs import Beliefs
from bayesbandit.allocation.delays import Delays
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem


class Liability(NamedTuple):
    """Money is in `MONEY_UNIT`s."""

    spent: float  # on invitations, and on the completes in hand
    on_completes: float  # the second part of that
    expected: float  # on completes still to come
    at_most: float  # on them, should everyone who still can complete
    waiting: Floats  # (component, group, offer): silent cases, as so many trials at the rate
    # The part of `waiting` that one follow-up would take over, for each first offer.
    per_follow_up: Floats
    completes: Floats  # (group,): in hand or expected
    to_come: Floats  # (batch, group, offer): the expected ones


@kernel
def liability_of(problem: Problem, history: History, delays: Delays, beliefs: Beliefs) -> Liability:
    """Count up the offers made."""
    components, groups, offers = beliefs.alpha.shape
    waiting, completes = np.zeros(beliefs.alpha.shape), np.zeros(groups)
    per_follow_up, to_come = np.zeros(waiting.shape), np.zeros(history.offers.shape)
    ready = np.zeros((groups, offers))
    for batch in range(len(history.age)):
        if history.age[batch] >= problem.window:
            ready += history.followable[batch]
    on_invitations = on_completes = expected = at_most = 0.0
    for batch in range(len(history.age)):
        can_still_count = history.age[batch] < problem.delays.edges[-1]
        for group in range(groups):
            for offer in range(offers):
                own = (batch, group, offer)
                made, done = history.offers[own], history.completes[own]
                price = problem.per_complete[offer]
                on_invitations += made * problem.per_invitation[offer]
                on_completes += done * price
                completes[group] += done
                still_open = made - done - history.followed[own]
                if not can_still_count or still_open <= 0:
                    continue
                at_most += still_open * price  # a later import can overrule "ineligible"
                silent, share_of_ready = still_open - history.ineligible[own], 0.0
                if history.age[batch] >= problem.window and history.followable[own] > 0:
                    share_of_ready = history.followable[own] / ready[group, offer]
                for component in range(components):
                    cell = (component, group, offer)
                    rate = beliefs.alpha[cell] / (beliefs.alpha[cell] + beliefs.beta[cell])
                    arrived = delays.arrived[beliefs.scenario[component], batch, offer]
                    # By Bayes' rule, the longer a case is silent the less likely it is to complete.
                    trial = (1 - arrived) / (1 - rate * arrived)
                    waiting[cell] += silent * trial
                    per_follow_up[cell] += share_of_ready * trial
                    to_come[own] += beliefs.weights[component] * silent * trial * rate
                completes[group] += to_come[own]
                expected += to_come[own] * price
    spent = on_invitations + on_completes
    return Liability(
        spent, on_completes, expected, at_most, waiting, per_follow_up, completes, to_come
    )
