"""The chance that the final bill passes the budget, if some more offers are made."""

import math

import numpy as np

from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.rounding import most_that_rounding_adds
from bayesbandit.allocation.solver import invitation_cost, plan_cost
from bayesbandit.numerics.jit import Floats, hot, kernel


@kernel
def cannot_overspend(problem: Problem, outlook: Outlook, new_offers: Floats) -> bool:
    """Whether the budget holds even if everyone completes. `new_offers` is (group, offer)."""
    at_most = outlook.liability.at_most + plan_cost(problem, new_offers, np.ones(new_offers.shape))
    at_most += most_that_rounding_adds(problem, new_offers)
    return outlook.liability.spent + at_most <= problem.budget


@kernel
def overspend_chance(problem: Problem, outlook: Outlook, new_offers: Floats) -> float:
    """`new_offers` may hold fractions, which stand for counts rounded at random."""
    room, rounding_variance = problem.budget - outlook.liability.spent, 0.0
    for group in range(new_offers.shape[0]):
        for offer in range(new_offers.shape[1]):
            room -= new_offers[group, offer] * problem.per_invitation[offer]
            fraction = new_offers[group, offer] % 1
            cost = invitation_cost(problem, offer, outlook.yields[group, offer])
            rounding_variance += fraction * (1 - fraction) * cost**2
    if room < 0:
        return 1.0
    chance = 0.0
    for component in range(len(outlook.beliefs.weights)):
        mean, variance, third = _cumulants(problem, outlook, new_offers, component)
        variance += rounding_variance
        chance += outlook.beliefs.weights[component] * _upper_tail(room - mean, variance, third)
    return chance


@hot
def _cumulants(
    problem: Problem, outlook: Outlook, new_offers: Floats, component: int
) -> tuple[float, float, float]:
    """Of what the completes still to come will cost, under one component of the beliefs.

    Each cell's count is Beta-binomial. Two errors that all cells share are added to the variance.
    """
    beliefs, origin = outlook.beliefs, outlook.beliefs.origin[component]
    mean = variance = third = prior_error = 0.0
    for group in range(new_offers.shape[0]):
        for offer in range(new_offers.shape[1]):
            cell, price = (component, group, offer), problem.per_complete[offer]
            trials = new_offers[group, offer] * outlook.eligible[group]
            trials += outlook.liability.waiting[cell]
            if trials == 0 or price == 0:
                continue
            worth = beliefs.alpha[cell] + beliefs.beta[cell]
            rate = beliefs.alpha[cell] / worth
            count_variance = trials * rate * (1 - rate) * (worth + trials) / (worth + 1)
            mean += price * trials * rate
            variance += price**2 * count_variance
            third += price**3 * count_variance * (1 - 2 * rate) * (worth + 2 * trials) / (worth + 2)
            # A component takes its cells as independent, but a prior that is too low in one cell
            # tends to be too low in all. So the cells' prior errors are summed before they are
            # squared. Each shrinks as the cell's own data outweigh the prior.
            a, b = (
                problem.prior.alpha[origin, group, offer],
                problem.prior.beta[origin, group, offer],
            )
            prior_error += price * trials * math.sqrt(a * b / (a + b + 1)) / worth
    # If a tenth fewer of the completes are in than we think, there are a tenth more in all.
    delay_error = outlook.delays.blur * (outlook.liability.on_completes + mean)
    return mean, variance + prior_error**2 + delay_error**2, third


@hot
def _upper_tail(excess: float, variance: float, third: float) -> float:
    """The chance of passing the mean by `excess`, for a shifted gamma with these cumulants.

    The cube root of a gamma is nearly normal (Wilson and Hilferty 1931).
    """
    if variance <= 0:
        return 1.0 if excess < 0 else 0.0
    deviation = math.sqrt(variance)
    skew = min(max(third / (variance * deviation), 1e-3), 4.0)
    cube = 1 + skew * excess / deviation / 2
    if cube <= 0:
        return 1.0
    return math.erfc((6 / skew * (math.pow(cube, 1 / 3) - 1) + skew / 6) / math.sqrt(2)) / 2
