"""Where a study stands: everything that follows from its history."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.beliefs import Beliefs, beliefs_of
from bayesbandit.allocation.delays import Delays, delays_of
from bayesbandit.allocation.history import History, as_evidence
from bayesbandit.allocation.liability import Liability, liability_of
from bayesbandit.allocation.problem import Problem


class Outlook(NamedTuple):
    """The grounds for the next decision. The tables are (group, offer)."""

    delays: Delays  # how long completes take
    beliefs: Beliefs  # about the rates
    liability: Liability  # for the offers made
    eligible: Floats  # the share of those who get the offer that are eligible
    yields: Floats  # the completes that one more such offer is expected to add
    upfront: Floats  # what it costs besides those completes
    free: float  # the money that is neither spent nor expected to be


@kernel
def outlook_of(problem: Problem, history: History) -> Outlook:
    """Learn the delays, then the rates given the delays, then the liability given both."""
    evidence = as_evidence(problem, history)
    delays = delays_of(problem.delays, evidence)
    beliefs = beliefs_of(problem, evidence, delays)
    liability = liability_of(problem, history, delays, beliefs)
    eligible = _eligible(problem, history)
    yields, upfront = np.zeros(eligible.shape), np.zeros(eligible.shape)
    for group in range(eligible.shape[0]):
        for offer in range(eligible.shape[1]):
            cell, first = (group, offer), problem.follows[offer]
            yields[cell] = eligible[cell] * beliefs.mean[cell] - beliefs.latecomers[cell]
            upfront[cell] = problem.per_invitation[offer]
            if first >= 0:  # those who were coming anyway are now owed more
                raised_by = problem.per_complete[offer] - problem.per_complete[first]
                upfront[cell] += beliefs.latecomers[cell] * raised_by
    free = problem.budget - liability.spent - liability.expected
    return Outlook(delays, beliefs, liability, eligible, yields, upfront, free)


@kernel
def _eligible(problem: Problem, history: History) -> Floats:
    """Those found ineligible get no follow-up, so only first offers are marked down."""
    eligible, firsts = np.ones(problem.menu.shape), problem.first_offers
    for group in range(len(eligible)):
        invited, ineligible = 1.0, 0.0  # one imagined eligible case keeps the share above zero
        for batch in range(len(history.age)):
            for offer in range(firsts if history.age[batch] > 0 else 0):
                invited += history.offers[batch, group, offer]
                ineligible += history.ineligible[batch, group, offer]
        eligible[group, :firsts] = 1 - ineligible / invited
    return eligible


@kernel
def expected_rates(outlook: Outlook) -> Floats:
    """`yields` as the solver takes them: (1, group, offer)."""
    groups, offers = outlook.yields.shape
    return outlook.yields.reshape(1, groups, offers)
