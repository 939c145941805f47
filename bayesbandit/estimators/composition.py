"""Did money change who answered? Compare an item's mean among those who did, offer by offer.

Offers were randomised, so weighting by the logged chances makes each offer's people stand for the
whole population. If everyone who answers at the smaller offer would also answer at the larger, the
difference is due to those whom the money brought in, and gives their mean (as in Dutz et al. 2021).
"""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.estimators.effects import MIN_OFFERS, Z, adaptive_weights
from bayesbandit.estimators.experiment import Experiment


class Shift(NamedTuple):
    """How an item's mean differs between two sets of respondents; NaN where too few answered.

    The mean of those `brought_in` is NaN unless response clearly rose.
    """

    mean: float = np.nan
    mean_against: float = np.nan
    difference: float = np.nan
    error: float = np.nan
    brought_in: float = np.nan
    brought_in_low: float = np.nan
    brought_in_high: float = np.nan


def shift_by_offer(experiment: Experiment, answers: Floats, offer: int, against: int) -> Shift:
    """Compare `answers` under two offers. They have a value or NaN for each experiment row."""
    weight = adaptive_weights(experiment, [offer, against])
    weight = weight * experiment.shares_among(experiment.by_group(weight) > 0)[experiment.group]
    answered = (experiment.completed > 0) & np.isfinite(answers)
    arms = [
        (experiment.offer == index) * weight / np.where(weight > 0, experiment.chances[:, index], 1)
        for index in (offer, against)
    ]
    shift = shift_between(answers, arms[0] * answered, arms[1] * answered, experiment.household)
    if np.isnan(shift.mean):
        return shift

    def gain(values: Floats) -> tuple[float, Floats]:
        (more, its_parts), (less, other_parts) = (_mean(values, arm) for arm in arms)
        return more - less, np.bincount(experiment.household, its_parts - other_parts)

    # Fieller's interval for a ratio, which is honest about a gain in response that is small.
    total, total_parts = gain(np.where(answered, answers, 0))
    people, people_parts = gain(answered.astype(float))
    # Its ends are the roots of a × mean² − 2b × mean + c.
    a = people**2 - Z**2 * people_parts @ people_parts
    b = total * people - Z**2 * total_parts @ people_parts
    c = total**2 - Z**2 * total_parts @ total_parts
    if people <= 0 or a <= 0:
        return shift
    middle, half = float(b / a), float(np.sqrt(np.maximum(b**2 - a * c, 0)) / a)
    return shift._replace(
        brought_in=total / people, brought_in_low=middle - half, brought_in_high=middle + half
    )


def shift_between(answers: Floats, weights: Floats, others: Floats, household: Ints) -> Shift:
    """Compare `answers` between two sets of people, given by weights that are 0 outside them."""
    sizes = [side.sum() ** 2 / np.maximum(side @ side, 1e-300) for side in (weights, others)]
    if min(sizes) < MIN_OFFERS:
        return Shift()
    (mean, parts), (other_mean, other_parts) = (
        _mean(np.nan_to_num(answers), side) for side in (weights, others)
    )
    # A mean is nearer to its own values than the truth is. This is the usual jackknife-like
    # allowance for that, a little more than the n − 1 of a sample's variance.
    more, other_more = (np.sqrt(size / (size - 2)) for size in sizes)
    error = np.linalg.norm(np.bincount(household, more * parts - other_more * other_parts))
    # A small set can lack a rare answer by chance, and then shows too little variance of its own.
    both = weights / weights.sum() * sizes[0] + others / others.sum() * sizes[1]
    centred = np.nan_to_num(answers) - _mean(np.nan_to_num(answers), both)[0]
    if_alike = np.sqrt(_mean(centred**2, both)[0] * (1 / sizes[0] + 1 / sizes[1]))
    return Shift(mean, other_mean, mean - other_mean, float(np.maximum(error, if_alike)))


def _mean(values: Floats, weights: Floats) -> tuple[float, Floats]:
    """A weighted mean, and each row's part in its error."""
    mean = weights @ values / weights.sum()
    return float(mean), weights * (values - mean) / weights.sum()
