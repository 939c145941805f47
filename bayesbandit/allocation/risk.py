"""The chance that the final bill passes the budget, if some more offers are made."""

import math

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.situation import Situation
from bayesbandit.allocation.supply import cheapest_offers, most_cost_of


@kernel
def risk_of(problem: Problem, now: Situation, batch: Floats, rounding: float) -> float:
    """The chance of overspending with a batch (group, offer), if no more is done than must be.

    `rounding` is the most that making whole offers of the batch can add to its greatest cost.
    """
    left = now.history.uninvited.copy()
    for group in range(len(left)):
        left[group] = max(left[group] - batch[group, : problem.first_offers].sum(), 0.0)
    offers = batch + cheapest_offers(problem, now.supply, left * now.supply.released_later)
    if now.supply.released_later > 0:
        rounding += problem.release_margin * (len(problem.release) - len(now.history.age) - 1)
    liability = now.outlook.liability
    at_most = liability.spent + liability.at_most + most_cost_of(problem, offers) + rounding
    if at_most <= problem.budget + 0.5:  # less than a unit is an error of arithmetic
        return 0.0
    if problem.risk == 0 or not problem.per_complete.any():
        return 1.0  # rounding alone must never pass the budget
    return overspend_chance(problem, now.outlook, offers)


@kernel
def overspend_chance(problem: Problem, outlook: Outlook, new_offers: Floats) -> float:
    """`new_offers` may hold fractions, which stand for counts rounded at random."""
    room, rounding_variance = problem.budget - outlook.liability.spent, 0.0
    followed = np.zeros(new_offers.shape)
    for group in range(new_offers.shape[0]):
        for offer in range(new_offers.shape[1]):
            count, rate = new_offers[group, offer], outlook.yields[group, offer]
            room -= count * problem.per_invitation[offer]
            cost = problem.per_invitation[offer] + rate * problem.per_complete[offer]
            fraction = count % 1
            rounding_variance += fraction * (1 - fraction) * (cost * problem.household_size) ** 2
            if problem.follows[offer] >= 0:
                followed[group, problem.follows[offer]] += count
    if room < 0:
        return 1.0
    chance = 0.0
    for component in range(len(outlook.beliefs.weights)):
        mean, variance, third = _cumulants(problem, outlook, new_offers, followed, component)
        variance += rounding_variance
        chance += outlook.beliefs.weights[component] * _upper_tail(room - mean, variance, third)
    return chance


@hot
def _cumulants(
    problem: Problem, outlook: Outlook, new_offers: Floats, followed: Floats, component: int
) -> tuple[float, float, float]:
    """Of what the completes still to come will cost, under one component of the beliefs.

    Each cell's count is Beta-binomial, in households that are taken to answer as one. Two errors
    that all cells share are added to the variance.
    """
    beliefs, liability, size = outlook.beliefs, outlook.liability, problem.household_size
    mean = variance = third = shared_error = 0.0
    for group in range(new_offers.shape[0]):
        for offer in range(new_offers.shape[1]):
            cell, price = (component, group, offer), problem.per_complete[offer] * size
            trials = new_offers[group, offer] * outlook.eligible[group, offer]
            taken_over = followed[group, offer] * liability.per_follow_up[cell]
            trials = (trials + liability.waiting[cell] - taken_over) / size
            if trials <= 0 or price == 0:
                continue
            worth = beliefs.alpha[cell] + beliefs.beta[cell]
            rate = beliefs.alpha[cell] / worth
            count_variance = trials * rate * (1 - rate) * (worth + trials) / (worth + 1)
            mean += price * trials * rate
            variance += price**2 * count_variance
            third += price**3 * count_variance * (1 - 2 * rate) * (worth + 2 * trials) / (worth + 2)
            shared_error += price * trials * beliefs.shared_error[cell]  # summed, then squared
    # If a tenth fewer of the completes are in than we think, there are a tenth more in all.
    delay_error = outlook.delays.blur * (liability.on_completes + mean)
    return mean, variance + shared_error**2 + delay_error**2, third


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
