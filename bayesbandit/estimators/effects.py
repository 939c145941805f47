"""What each offer did in an adaptive study: adaptively weighted AIPW (Hadad et al. 2021).

Within a batch and group, offers are randomised by logged probabilities, so each batch gives an
unbiased score for every offer it could offer. Batches are then averaged with weights that were
known before their outcomes were. The two offers of a contrast share their weights, so drift
in the baseline cancels.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit.estimators.experiment import Experiment
from bayesbandit.priors.prior import Prior

MIN_OFFERS = 20  # effective ones: with fewer, a normal interval cannot be trusted
MIN_OUTCOMES = 4  # the fewest completes, and silent cases, to be expected of those offers
NOT_ESTIMABLE = "not estimable"
Z = 1.959963984540054  # half of a 95% interval, in standard errors
_BORROWED = 2  # observations at the wider average, so that a cell without completes has a variance
_POOLED = 20  # observations borrowed for the population, from the very same offer's average


class Estimate(NamedTuple):
    """An entry per group, and a last one for the population. NaN is not estimable."""

    value: Floats
    error: Floats


def aipw(experiment: Experiment, signs: dict[int, int]) -> Estimate:
    """Estimate a rate, ``{offer: 1}``, or a contrast, ``{offer: 1, other: -1}``."""
    weight = adaptive_weights(experiment, list(signs))
    estimated = experiment.by_group(weight) > 0
    shares = experiment.shares_among(estimated)
    arms = [_arm(experiment, offer, weight, shares) for offer in signs]
    value = sum(sign * arm.rate for sign, arm in zip(signs.values(), arms, strict=True))
    error = np.sqrt(sum(arm.variance for arm in arms))

    with np.errstate(divide="ignore"):
        fewest = (1 / np.max([arm.one_over_size for arm in arms], axis=0)).round(6)
    # The rates of all offers together judge this, so that a lucky offer is not picked for it.
    completed, made = experiment.by_group(experiment.completed), experiment.by_group(None)
    completed, made = np.append(completed, completed.sum()), np.append(made, made.sum())
    rarer_outcome = np.minimum(completed, made - completed) / np.maximum(made, 1)
    enough = np.append(estimated, shares.any()) & (fewest >= MIN_OFFERS)
    enough &= np.where(enough, fewest, 0) * rarer_outcome >= MIN_OUTCOMES
    return Estimate(np.where(enough, value, np.nan), np.where(enough, error, np.nan))


def adaptive_weights(experiment: Experiment, compared: list[int]) -> Floats:
    """Each case's weight in its group's estimate: 0 unless it could get every offer compared."""
    chances = experiment.chances[:, compared]
    possible = (chances > 0).all(axis=1)
    noise = (possible[:, None] / np.where(chances > 0, chances, 1)).sum(axis=1)
    cell = (experiment.batch, experiment.group)
    in_batch = experiment.by_batch(noise)[cell] / np.maximum(experiment.by_batch(possible)[cell], 1)
    weight = possible * experiment.weight / np.sqrt(np.maximum(in_batch, 1))
    return np.asarray(weight / np.where(possible, experiment.by_group(weight)[experiment.group], 1))


class _Arm(NamedTuple):
    """One offer's part in an estimate: per group, and then for the population."""

    rate: Floats
    variance: Floats
    one_over_size: Floats  # unequal weights make offers count for less, as in any weighted sample


def _arm(experiment: Experiment, offer: int, weight: Floats, shares: Floats) -> _Arm:
    group, got = experiment.group, experiment.offer == offer
    by_batch, by_group, completed = experiment.by_batch, experiment.by_group, experiment.completed
    if_got = weight / np.where(weight > 0, experiment.chances[:, offer], 1)
    influence = got * if_got

    # The regression adjustment: the offer's rate in earlier batches, drawn toward its group's.
    level = by_batch(completed).cumsum(axis=0) / np.maximum(by_batch(None).cumsum(axis=0), 1)
    offers, completes = by_batch(got), by_batch(got * completed)
    fitted = (completes.cumsum(axis=0) - completes + _BORROWED * level) / (
        offers.cumsum(axis=0) - offers + _BORROWED
    )
    case_fit = fitted[experiment.batch, group]
    estimate = by_group(weight * case_fit + influence * (completed - case_fit))

    one_over_size = by_group(weight * if_got)
    used, won = by_group(influence > 0), by_group((influence > 0) * completed)
    # A batch makes an offer a little more or less often than its chance says. At a small chance
    # that can be the difference between once and never.
    imbalance = by_batch(influence - weight)

    def variance(toward: float, borrowed: int) -> tuple[Floats, Floats]:
        """Each group's variance, were all cases independent; and each case's deviation."""
        rate = (won + borrowed * toward) / (used + borrowed)
        total = one_over_size * rate * (1 - rate) + ((imbalance * (rate - fitted)) ** 2).sum(axis=0)
        return total, influence * np.sqrt(rate * (1 - rate))[group]

    # A group alone is smoothed toward a half, as for Agresti and Caffo's interval. Summed over
    # many groups that would overstate the variance, so there they borrow from each other.
    alone, deviation = variance(0.5, _BORROWED)
    alone += by_group(experiment.shared_variance(deviation, within_groups=True))
    pooled, deviation = variance((won.sum() + 1) / (used.sum() + 2), _POOLED)
    overall = shares**2 @ pooled + experiment.shared_variance(deviation * shares[group]).sum()
    return _Arm(
        np.append(estimate, shares @ estimate),
        np.append(alone, overall),
        np.append(one_over_size, shares**2 @ one_over_size) * experiment.household_effect,
    )


def raw(experiment: Experiment, signs: dict[int, int]) -> Estimate:
    """Estimate a rate or a contrast by plain means, as if offers had been fixed in advance."""
    offers = experiment.counts(None)[:, list(signs)]
    completes = experiment.counts(experiment.completed)[:, list(signs)]
    offers, completes = (np.vstack([table, table.sum(axis=0)]) for table in (offers, completes))
    offers = np.where(offers > 0, offers, np.nan)
    rate = completes / offers
    return Estimate(
        rate @ np.array(list(signs.values())), np.sqrt((rate * (1 - rate) / offers).sum(axis=1))
    )


def rate_table(experiment: Experiment, posterior: Prior) -> pd.DataFrame:
    """Each offer's response rate."""
    table = _table(experiment, posterior, [{offer: 1} for offer in range(len(posterior.amounts))])
    bounded = {name: table[name].clip(0, 1) for name in ("estimate", "low", "high")}
    return table.assign(**bounded).drop(columns=["against", "against_offer"])


def contrast_table(
    experiment: Experiment, posterior: Prior, pairs: list[tuple[int, int]]
) -> pd.DataFrame:
    """The difference in response between each pair of offers."""
    if not pairs:
        return _table(experiment, posterior, [{0: 1}]).iloc[:0]
    return _table(experiment, posterior, [{offer: 1, other: -1} for offer, other in pairs])


def _table(
    experiment: Experiment, posterior: Prior, questions: list[dict[int, int]]
) -> pd.DataFrame:
    draws = posterior.possible_waves(2000, seed=0)
    counts, parts = experiment.counts(None), []
    could_get = np.array([experiment.by_group(chances) > 0 for chances in experiment.chances.T])
    for signs in questions:
        compared, (value, error) = list(signs), aipw(experiment, signs)
        believed = draws[..., compared] @ np.array(list(signs.values()))
        # An offer that could not be offered did nothing, whatever the prior says of it.
        possible = could_get[compared].all(axis=0)
        shares = experiment.shares_among(possible)
        believed = np.column_stack([believed, believed @ shares])
        believed[:, ~np.append(possible, shares.any())] = np.nan
        columns = {
            "group": [*posterior.groups, None],
            "amount": posterior.amounts[compared[0]],
            "against": posterior.amounts[compared[-1]],
            "offer": posterior.names[compared[0]],
            "against_offer": posterior.names[compared[-1]],
            "offers": np.append(counts[:, compared[0]], counts[:, compared[0]].sum()).astype(int),
            "estimate": value,
            "low": value - Z * error,
            "high": value + Z * error,
            "raw": raw(experiment, signs).value,
            "posterior": believed.mean(axis=0),
            "posterior_low": np.quantile(believed, 0.025, axis=0),
            "posterior_high": np.quantile(believed, 0.975, axis=0),
            "note": np.where(np.isnan(value), NOT_ESTIMABLE, ""),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
