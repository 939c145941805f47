"""Where a study stands: beliefs, money spent, and what offers already made will still bring."""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.delays import late_arrivals, share_arrived
from bayesbandit.allocation.setting import History, Setting
from bayesbandit.numerics.jit import Floats, kernel

NEGLIGIBLE = 1e-9  # a component with less weight is dropped, which saves most of the work


class Beliefs(NamedTuple):
    """The posterior of the chance that an eligible case completes within the window."""

    weights: Floats
    alpha: Floats  # (component, group, amount)
    beta: Floats
    mean: Floats  # (group, amount)


class Outlook(NamedTuple):
    """All that follows from the history."""

    beliefs: Beliefs
    reach: Floats  # (group,): completes per invitation, as a multiple of the rate
    waiting: Floats  # (group, amount): open offers, as so many trials at the rate
    stragglers: Floats  # (group, amount): late completes expected after the timely ones in hand
    completes: Floats  # (group,): in hand or expected
    spent: float
    expected: float  # on offers already made
    at_most: float  # on them, should everyone who still can complete
    doubt: float  # the standard deviation of `expected` that comes from not knowing delays
    late_doubt: float  # the same for a new offer, as a share of its cost


@kernel
def beliefs_of(setting: Setting, history: History) -> Beliefs:
    """Update the prior with the batches whose window has closed. An open offer is no failure."""
    alpha, beta = setting.alpha.copy(), setting.beta.copy()
    parts, groups, amounts = alpha.shape
    weights, mean = np.zeros(parts), np.zeros((groups, amounts))
    for group in range(groups):
        for amount in range(amounts):
            wins = trials = 0.0
            for batch in range(len(history.age)):
                if history.age[batch] >= setting.window:
                    wins += history.timely[batch, group, amount]
                    trials += history.offers[batch, group, amount]
                    trials -= history.ineligible[batch, group, amount]
            for part in range(parts if trials else 0):
                a, b = alpha[part, group, amount], beta[part, group, amount]
                alpha[part, group, amount], beta[part, group, amount] = a + wins, b + trials - wins
                weights[part] += math.lgamma(a + wins) - math.lgamma(a)
                weights[part] += math.lgamma(b + trials - wins) - math.lgamma(b)
                weights[part] -= math.lgamma(a + b + trials) - math.lgamma(a + b)
    top, total = -math.inf, 0.0
    for part in range(parts):
        weights[part] += math.log(max(setting.weights[part], 1e-300))
        top = max(top, weights[part])
    for part in range(parts):
        weight = math.exp(weights[part] - top)
        weights[part] = weight * (weight > NEGLIGIBLE)
        total += weights[part]
    for part in range(parts):
        weights[part] /= total
        for group in range(groups):
            for amount in range(amounts):
                a, b = alpha[part, group, amount], beta[part, group, amount]
                mean[group, amount] += weights[part] * a / (a + b)
    return Beliefs(weights, alpha, beta, mean)


@kernel
def _eligible_share(setting: Setting, history: History, group: int) -> float:
    invited, ineligible = 1.0, 0.0
    for batch in range(len(history.age)):
        if history.age[batch] >= setting.window:
            invited += history.offers[batch, group].sum()
            ineligible += history.ineligible[batch, group].sum()
    return 1 - ineligible / invited


@kernel
def outlook_of(setting: Setting, history: History) -> Outlook:
    beliefs = beliefs_of(setting, history)
    groups, amounts = beliefs.mean.shape
    late, late_variance = late_arrivals(setting, history)
    reach, completes = np.zeros(groups), np.zeros(groups)
    for group in range(groups):
        reach[group] = _eligible_share(setting, history, group) * (1 + late[0])
    waiting, stragglers = np.zeros((groups, amounts)), np.zeros((groups, amounts))
    spent = expected = at_most = doubt = 0.0
    for batch in range(len(history.age)):
        age, is_open = min(history.age[batch], len(late) - 1), history.age[batch] < setting.window
        arrived, spread = share_arrived(setting, history, age) if is_open else (1.0, 0.0)
        for group in range(groups):
            for amount in range(amounts):
                cell, price = (batch, group, amount), setting.per_complete[amount]
                rate, timely = beliefs.mean[group, amount], history.timely[cell]
                done = timely + history.late[cell]
                silent = history.offers[cell] - done
                spent += history.offers[cell] * setting.per_invitation[amount] + done * price
                at_most += silent * price * (is_open or setting.pay_late)
                # By Bayes' rule, the longer a case is silent the less likely it is to complete.
                trials = (silent - history.ineligible[cell]) * (1 - arrived) / (1 - rate * arrived)
                trials = trials * (1 + late[0]) if is_open else 0.0
                after = min(timely * late[age], silent - history.ineligible[cell])
                waiting[group, amount] += trials
                stragglers[group, amount] += after
                completes[group] += done + trials * rate + after
                expected += (trials * rate + after) * price
                doubt += silent * rate * price * spread
                doubt += (timely + trials * rate) * price * math.sqrt(late_variance[age])
    late_doubt = math.sqrt(late_variance[0]) / (1 + late[0])
    return Outlook(
        beliefs, reach, waiting, stragglers, completes, spent, expected, at_most, doubt, late_doubt
    )
