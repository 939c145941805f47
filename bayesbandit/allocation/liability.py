"""What the offers already made have cost, and what they may yet cost and bring."""

from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.beliefs import Beliefs
from bayesbandit.allocation.delays import Delays
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.numerics.jit import Floats, kernel


class Liability(NamedTuple):
    """Money is in `MONEY_UNIT`s."""

    spent: float  # on invitations, and on the completes in hand
    on_completes: float  # the second part of that
    expected: float  # on completes still to come
    at_most: float  # on them, should everyone who still can complete
    waiting: Floats  # (component, group, offer): silent cases, as so many trials at the rate
    completes: Floats  # (group,): in hand or expected


@kernel
def liability_of(problem: Problem, history: History, delays: Delays, beliefs: Beliefs) -> Liability:
    """Count up the offers made."""
    components, groups, offers = beliefs.alpha.shape
    waiting, completes = np.zeros(beliefs.alpha.shape), np.zeros(groups)
    on_invitations = on_completes = expected = at_most = 0.0
    for batch in range(len(history.age)):
        can_still_count = history.age[batch] < problem.delays.edges[-1]
        for group in range(groups):
            for offer in range(offers):
                made, done = (
                    history.offers[batch, group, offer],
                    history.completes[batch, group, offer],
                )
                price = problem.per_complete[offer]
                on_invitations += made * problem.per_invitation[offer]
                on_completes += done * price
                completes[group] += done
                if not can_still_count or made == done:
                    continue
                at_most += (made - done) * price  # a later import can overrule "ineligible"
                silent = made - done - history.ineligible[batch, group, offer]
                for component in range(components):
                    cell = (component, group, offer)
                    rate = beliefs.alpha[cell] / (beliefs.alpha[cell] + beliefs.beta[cell])
                    arrived = delays.arrived[beliefs.scenario[component], batch, offer]
                    # By Bayes' rule, the longer a case is silent the less likely it is to complete.
                    trials = silent * (1 - arrived) / (1 - rate * arrived)
                    waiting[cell] += trials
                    completes[group] += beliefs.weights[component] * trials * rate
                    expected += beliefs.weights[component] * trials * rate * price
    spent = on_invitations + on_completes
    return Liability(spent, on_completes, expected, at_most, waiting, completes)
