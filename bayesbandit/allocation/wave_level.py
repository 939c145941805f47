"""Few completes may mean low rates or slow delays. The prior's forecast helps to tell which."""

import math

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem

# The chance that a wave's level is unlike its forecast, and the variance of its log ratio if so.
_UNLIKE_FORECAST = 0.1
_UNLIKE_VARIANCE = 1.0


@kernel
def level_evidence(problem: Problem, history: History, trials: Floats) -> float:
    """How well the prior foresees the first offers' completes, after `trials` (group, offer).

    The mixture's own evidence would be too sure, since a wave can lie beyond all its components.
    """
    prior = problem.prior
    components, groups = prior.alpha.shape[:2]
    forecasts, errors = np.zeros(components), np.zeros(components)
    for component in range(components):
        for group in range(groups):
            for offer in range(problem.first_offers):
                a, b = prior.alpha[component, group, offer], prior.beta[component, group, offer]
                forecasts[component] += trials[group, offer] * a / (a + b)
                errors[component] += trials[group, offer] * math.sqrt(a * b / (a + b + 1)) / (a + b)
    # Weighting by precision leaves the vague component out: it is allowed for below.
    total_weight = weighted_sum = weighted_squares = 0.0
    for component in range(components):
        weight = prior.weights[component] * (forecasts[component] / errors[component]) ** 2
        total_weight += weight
        weighted_sum += weight * forecasts[component]
        weighted_squares += weight * (forecasts[component] ** 2 + errors[component] ** 2)
    if not weighted_sum > 0:  # nobody who was eligible has had any time to answer
        return 0.0
    forecast = weighted_sum / total_weight
    seen = history.heard[:, :, : problem.first_offers].sum() + 0.5
    # On the log scale: the forecast's own relative variance, and the count's.
    variance = (weighted_squares / total_weight / forecast**2 - 1) + 1 / seen
    miss = math.log(seen / forecast)
    as_forecast = (1 - _UNLIKE_FORECAST) * _normal_density(miss, variance)
    unlike = _UNLIKE_FORECAST * _normal_density(miss, variance + _UNLIKE_VARIANCE)
    return math.log(as_forecast + unlike + 1e-300)


@hot
def _normal_density(value: float, variance: float) -> float:
    return math.exp(-(value**2) / variance / 2) / math.sqrt(2 * math.pi * variance)
