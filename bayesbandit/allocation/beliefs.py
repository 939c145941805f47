"""What is believed about the rates, after the offers so far, open ones included.

An open offer is no failure, but its silence says something. It counts as the fraction of a trial
that it has had, so the Betas stay conjugate. That fraction depends on the delays, so the prior is
updated once for each delay scenario, and the results are mixed.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.delays import Delays
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.numerics.jit import Floats, Ints, hot, kernel
from bayesbandit.numerics.mixture import Mixture, normalise, update

_NEGLIGIBLE = 1e-7  # a component with less weight is dropped, which saves most of the work
# The chance that a wave's level is unlike its forecast, and the variance of its log ratio if so.
_UNLIKE_FORECAST = 0.1
_UNLIKE_VARIANCE = 1.0


class Beliefs(NamedTuple):
    """The posterior of each cell's rate, for an eligible case."""

    weights: Floats  # (component,)
    alpha: Floats  # (component, group, offer)
    beta: Floats  # (component, group, offer)
    origin: Ints  # (component,): the prior's component that it grew from
    scenario: Ints  # (component,): the delay scenario that it assumes
    mean: Floats  # (group, offer)


@kernel
def beliefs_of(problem: Problem, history: History, delays: Delays) -> Beliefs:
    """Update the prior with every offer made."""
    log_chances = np.log(delays.chances)
    posteriors = []
    for scenario in range(len(log_chances)):
        posteriors.append(_given_delays(problem.prior, history, delays.arrived[scenario]))
        if len(log_chances) > 1 and problem.prior_worth.any():  # a flat prior forecasts nothing
            log_chances[scenario] += _level_evidence(
                problem.prior, history, delays.arrived[scenario]
            )
    chances = np.zeros(len(log_chances))
    normalise(log_chances, chances)
    return _mixed(posteriors, chances)


@kernel
def _level_evidence(prior: Mixture, history: History, arrived: Floats) -> float:
    """How well the prior foresees the count of completes, if these shares of them are in.

    Few completes may mean low rates or slow delays, and this helps to tell which. The mixture's
    own evidence would be too sure of it, since a wave can lie beyond all of its components.
    """
    components, groups, offers = prior.alpha.shape
    forecasts, errors = np.zeros(components), np.zeros(components)
    for group in range(groups):
        for offer in range(offers):
            trials = 0.0
            for batch in range(len(history.age)):
                cell = (batch, group, offer)
                trials += (history.offers[cell] - history.ineligible[cell]) * arrived[batch, offer]
            for component in range(components):
                a, b = prior.alpha[component, group, offer], prior.beta[component, group, offer]
                forecasts[component] += trials * a / (a + b)
                errors[component] += trials * math.sqrt(a * b / (a + b + 1)) / (a + b)
    # Weighting by precision leaves the vague component out: it is allowed for below.
    total_weight = weighted_sum = weighted_squares = 0.0
    for component in range(components):
        weight = prior.weights[component] * (forecasts[component] / errors[component]) ** 2
        total_weight += weight
        weighted_sum += weight * forecasts[component]
        weighted_squares += weight * (forecasts[component] ** 2 + errors[component] ** 2)
    if not weighted_sum > 0:  # nobody who was eligible has had any time to answer
        return 0.0
    forecast, seen = weighted_sum / total_weight, history.heard.sum() + 0.5
    # On the log scale: the forecast's own relative variance, and the count's.
    variance = (weighted_squares / total_weight / forecast**2 - 1) + 1 / seen
    miss = math.log(seen / forecast)
    as_forecast = (1 - _UNLIKE_FORECAST) * _normal_density(miss, variance)
    unlike = _UNLIKE_FORECAST * _normal_density(miss, variance + _UNLIKE_VARIANCE)
    return math.log(as_forecast + unlike + 1e-300)


@hot
def _normal_density(value: float, variance: float) -> float:
    return math.exp(-(value**2) / variance / 2) / math.sqrt(2 * math.pi * variance)


@kernel
def _given_delays(prior: Mixture, history: History, arrived: Floats) -> Mixture:
    """The posterior if these shares (batch, offer) of the completes are in."""
    components, groups, offers = prior.alpha.shape
    wins, losses = np.zeros((groups, offers)), np.zeros(prior.alpha.shape)
    log_factor, silent = np.zeros(components), np.zeros(len(history.age))
    for group in range(groups):
        for offer in range(offers):
            for batch in range(len(silent)):
                cell = (batch, group, offer)
                wins[group, offer] += history.heard[cell]
                silent[batch] = (
                    history.offers[cell] - history.ineligible[cell] - history.heard[cell]
                )
            for component in range(components):
                alpha = prior.alpha[component, group, offer] + wins[group, offer]
                beta = prior.beta[component, group, offer]
                lost, correction = _as_losses(alpha, beta, silent, arrived[:, offer])
                losses[component, group, offer] = lost
                log_factor[component] += correction
    return update(prior, wins, losses, log_factor)


@hot
def _as_losses(alpha: float, beta: float, silent: Floats, arrived: Floats) -> tuple[float, float]:
    """How many losses a cell's silent cases amount to. Both arrays are (batch,).

    A case stays silent with chance 1 − rate × arrived. That is replaced by a constant times
    (1 − rate)^fraction, with the same height and slope at the likeliest rate. Also returns the
    log of those constants, which help to weigh the components.
    """
    closed = fractions = 0.0
    for batch in range(len(silent)):
        if arrived[batch] < 1:
            fractions += silent[batch] * arrived[batch]
        else:
            closed += silent[batch]
    if fractions == 0:
        return closed, 0.0
    rate = 0.0
    for _ in range(3):  # the rate and the fractions depend on each other, but settle quickly
        rate, fractions = alpha / (alpha + beta + closed + fractions), 0.0
        for batch in range(len(silent)):
            if arrived[batch] < 1:
                fraction = arrived[batch] * (1 - rate) / (1 - rate * arrived[batch])
                fractions += silent[batch] * fraction
    correction = -fractions * math.log(1 - rate)
    for batch in range(len(silent)):
        if arrived[batch] < 1 and silent[batch] > 0:
            correction += silent[batch] * math.log(1 - rate * arrived[batch])
    return closed + fractions, correction


@kernel
def _mixed(posteriors: list[Mixture], chances: Floats) -> Beliefs:
    """One mixture of the scenarios' posteriors, without the components that do not matter."""
    components, groups, offers = posteriors[0].alpha.shape
    kept = [
        (scenario, origin)
        for scenario in range(len(chances))
        for origin in range(components)
        if chances[scenario] * posteriors[scenario].weights[origin] > _NEGLIGIBLE
    ]
    weights = np.array([chances[s] * posteriors[s].weights[origin] for s, origin in kept])
    weights /= weights.sum()
    alpha, beta = np.zeros((len(kept), groups, offers)), np.zeros((len(kept), groups, offers))
    mean = np.zeros((groups, offers))
    for component, (scenario, origin) in enumerate(kept):
        own = posteriors[scenario]
        for group in range(groups):
            for offer in range(offers):
                a, b = own.alpha[origin, group, offer], own.beta[origin, group, offer]
                alpha[component, group, offer], beta[component, group, offer] = a, b
                mean[group, offer] += weights[component] * a / (a + b)
    origins, scenarios = np.array([pair[1] for pair in kept]), np.array([pair[0] for pair in kept])
    return Beliefs(weights, alpha, beta, origins, scenarios, mean)
