"""Where a study stands: everything that follows from its history."""

from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.beliefs import Beliefs, beliefs_of
from bayesbandit.allocation.delays import Delays, delays_of
from bayesbandit.allocation.liability import Liability, liability_of
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.numerics.jit import Floats, kernel


class Outlook(NamedTuple):
    """The grounds for the next decision."""

    delays: Delays  # how long completes take
    beliefs: Beliefs  # about the rates
    liability: Liability  # for the offers made
    eligible: Floats  # (group,): the share of invited cases that are eligible
    yields: Floats  # (group, offer): the completes expected of one more invitation
    free: float  # the money that is neither spent nor expected to be


@kernel
def outlook_of(problem: Problem, history: History) -> Outlook:
    """Learn the delays, then the rates given the delays, then the liability given both."""
    delays = delays_of(problem.delays, history)
    beliefs = beliefs_of(problem, history, delays)
    liability = liability_of(problem, history, delays, beliefs)
    groups, offers = beliefs.mean.shape
    eligible, yields = np.zeros(groups), np.zeros((groups, offers))
    for group in range(groups):
        invited, ineligible = 1.0, 0.0  # one imagined eligible case keeps the share above zero
        for batch in range(len(history.age)):
            if history.age[batch] > 0:
                invited += history.offers[batch, group].sum()
                ineligible += history.ineligible[batch, group].sum()
        eligible[group] = 1 - ineligible / invited
        for offer in range(offers):
            yields[group, offer] = eligible[group] * beliefs.mean[group, offer]
    free = problem.budget - liability.spent - liability.expected
    return Outlook(delays, beliefs, liability, eligible, yields, free)


@kernel
def expected_rates(outlook: Outlook) -> Floats:
    """`yields` as the solver takes them: (1, group, offer)."""
    groups, offers = outlook.yields.shape
    return outlook.yields.reshape(1, groups, offers)
