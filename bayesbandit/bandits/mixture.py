"""Bayes' rule for a mixture of Beta tables. Priors, batches and stepwise policies all use it."""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel
from bayesbandit.bandits.special import log_gamma

_FEW = 16  # trials, whose chances are quicker to multiply than six log-gammas are to work out


class Mixture(NamedTuple):
    """A belief about a table of rates."""

    weights: Floats  # (component,)
    alpha: Floats  # (component, group, offer)
    beta: Floats  # (component, group, offer)


@hot
def log_evidence(alpha: float, beta: float, wins: float, losses: float) -> float:
    """The log chance, under one Beta, of some wins and losses in a given order."""
    if wins + losses == 0:
        return 0.0
    if wins + losses <= _FEW and wins == int(wins) and losses == int(losses):
        return math.log(_chance_one_by_one(alpha, beta, int(wins), int(losses)))
    result = log_gamma(beta + losses) - log_gamma(beta)
    result -= log_gamma(alpha + beta + wins + losses) - log_gamma(alpha + beta)
    if wins > 0:
        result += log_gamma(alpha + wins) - log_gamma(alpha)
    return result


@hot
def _chance_one_by_one(alpha: float, beta: float, wins: int, losses: int) -> float:
    chance = 1.0
    for win in range(wins):
        chance *= (alpha + win) / (alpha + beta + win)
    for loss in range(losses):
        chance *= (beta + loss) / (alpha + beta + wins + loss)
    return chance


@hot
def normalise(log_weights: Floats, weights: Floats) -> None:
    """Fill `weights` with the same weights as chances that sum to 1."""
    largest, total = -math.inf, 0.0
    for place in range(len(weights)):
        largest = max(largest, log_weights[place])
    for place in range(len(weights)):
        weights[place] = math.exp(log_weights[place] - largest)
        total += weights[place]
    for place in range(len(weights)):
        weights[place] /= total


@kernel
def update(prior: Mixture, wins: Floats, losses: Floats, log_factor: Floats) -> Mixture:
    """The posterior after some counts.

    `wins` is (group, offer). `losses` is (component, group, offer), because how much of a loss
    an open offer is depends on the rate. `log_factor` (component,) is any other evidence.
    """
    components, groups, offers = prior.alpha.shape
    alpha, beta = prior.alpha.copy(), prior.beta.copy()
    log_weights, weights = log_factor.copy(), np.zeros(components)
    for component in range(components):
        log_weights[component] += np.log(prior.weights[component])
        for group in range(groups):
            for offer in range(offers):
                cell = (component, group, offer)
                won, lost = wins[group, offer], losses[cell]
                log_weights[component] += log_evidence(alpha[cell], beta[cell], won, lost)
                alpha[cell] += won
                beta[cell] += lost
    normalise(log_weights, weights)
    return Mixture(weights, alpha, beta)
