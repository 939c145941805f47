"""Could some days really have passed without a complete, or is an export out of date?"""

import numpy as np

from bayesbandit._util.arrays import Ints
from bayesbandit.allocation.delays import arrived_overall, possible_curves
from bayesbandit.allocation.history import History, as_evidence
from bayesbandit.allocation.problem import Problem

_PRIOR_WORTH = 3.0  # in completes: the wave may well respond half or twice as much as forecast


def silence_chance(problem: Problem, history: History, later_ages: Ints) -> float:
    """The chance of no complete at all while the batches grow from their ages to `later_ages`.

    Under each delay curve the count is Poisson, at a multiple of the prior's forecast. That
    multiple has a gamma prior, which the completes so far update.
    """
    prior, edges, history = problem.prior, problem.delays.edges, as_evidence(problem, history)
    rates = np.tensordot(prior.weights, prior.alpha / (prior.alpha + prior.beta), 1)
    forecast = ((history.offers - history.ineligible - history.followed) * rates).sum(axis=(1, 2))
    chances, curves = possible_curves(problem.delays, history)
    so_far, by_then = (
        _PRIOR_WORTH + arrived_overall(edges, curves, ages, forecast)
        for ages in (history.age, later_ages)
    )
    return float(chances @ (so_far / by_then) ** (_PRIOR_WORTH + history.heard.sum()))
