"""Give a forecast a heavy but believable tail, for waves unlike any before.

Decisions and a plan's simulated waves both rest on the result.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.priors.prior import Prior


class Mixture(NamedTuple):
    """A belief about a table of rates: one of several tables of independent Betas."""

    weights: Floats  # (component,)
    alpha: Floats  # (component, group, offer)
    beta: Floats


def with_tail(prior: Prior, tuning: Tuning) -> Mixture:
    """The forecast's tables; then the vague one, one with a looser pattern, and outlying waves.

    The vague table takes nearly any rate as likely. So it has next to no weight until the data
    call for it. A prior without one is taken as it is.
    """
    if not prior.has_vague:
        return Mixture(prior.weights / prior.weights.sum(), prior.alpha, prior.beta)
    forecast, vague_size = prior.without_vague(), (prior.alpha + prior.beta)[-1]
    mean = forecast.mean

    def table(chance: float, shift: float, sigma: float) -> tuple[float, Floats, Floats]:
        """The forecast's mean moved by `shift` in log-odds, give or take `sigma` in each cell."""
        rate = expit(logit(mean) + shift)
        return chance, rate, np.maximum(1 / (rate * (1 - rate) * sigma**2), vague_size)

    tail = [(tuning.vague_chance, prior.alpha[-1] / vague_size, vague_size)]
    tail.append(table(tuning.other_pattern_chance, 0, tuning.other_pattern_sigma))
    # They are measured from the mean, so that a forecast which is wide already is no wider.
    for (shift, chance), direction in product(tuning.outlying_waves, (-1, 1)):
        tail.append(table(chance, direction * shift, tuning.outlying_sigma))
    chances, means, sizes = map(np.array, zip(*tail, strict=True))
    return Mixture(
        np.append((1 - chances.sum()) * forecast.weights, chances),
        np.concatenate([forecast.alpha, means * sizes]),
        np.concatenate([forecast.beta, (1 - means) * sizes]),
    )


def has_another_pattern(prior: Prior, origin: np.ndarray) -> np.ndarray:
    """Which of some components, by their places in `with_tail`, let go of the past's pattern."""
    return np.isin(origin - len(prior.weights), [-1, 0]) & prior.has_vague


def believed_waves(prior: Prior, count: int, seed: list[int], tuning: Tuning) -> Floats:
    """Tables of rates (wave, group, offer) from the forecast and, in their share, its tail."""
    waves, belief = prior.possible_waves(count, seed), with_tail(prior, tuning)
    rng, first = np.random.default_rng([*seed, 1]), len(prior.weights) - prior.has_vague
    # Evenly spaced, so that the tail has its share of even a few waves.
    points = rng.permutation((np.arange(count) + 0.5) / count)
    component = np.searchsorted(belief.weights.cumsum()[:-1], points)
    tail = component[component >= first]
    waves[component >= first] = rng.beta(belief.alpha[tail], belief.beta[tail])
    return waves
