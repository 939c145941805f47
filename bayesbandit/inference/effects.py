"""What each offer did in an adaptive study: adaptively weighted AIPW (Hadad et al. 2021).

Within a batch and group, offers are randomised by logged probabilities, so each batch gives an
unbiased score for every offer it could offer. Batches are then averaged with weights that were
known before their outcomes were. The two offers of a contrast share their weights, so drift
in the baseline cancels.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.beliefs.prior import Prior

type Floats = NDArray[np.float64]

MIN_OFFERS = 20  # effective ones: with fewer, a normal interval cannot be trusted
MIN_OUTCOMES = 4  # and the same for the completes, or silent cases, to be expected of them
NOT_ESTIMABLE = "not estimable"
_Z = 1.959963984540054
_BORROWED = 2  # observations at the wider average, so that a cell without completes has a variance
_POOLED = 20  # the same for the population, whose wider average is of the very same offer


class Experiment(NamedTuple):
    """Closed batches, as (batch, group, offer), and the groups' target shares."""

    probabilities: Floats
    offers: Floats
    completes: Floats
    shares: Floats


class Estimate(NamedTuple):
    """Per group, then for the population in the last place. NaN is not estimable."""

    value: Floats
    error: Floats


def aipw(experiment: Experiment, signs: dict[int, int]) -> Estimate:
    """Estimate a rate, ``{offer: 1}``, or a contrast, ``{offer: 1, other: -1}``."""
    compared, sign, shares = list(signs), np.array(list(signs.values())), experiment.shares
    size = experiment.offers.sum(axis=2)  # (batch, group); the tables below add the offer
    chance = experiment.probabilities[..., compared]
    offers, completes = experiment.offers[..., compared], experiment.completes[..., compared]
    # A batch counts only where it could make all the offers compared. Elsewhere it has no weight,
    # and the 1s below merely keep the arithmetic finite.
    possible = (chance > 0).all(axis=2) & (size > 0)
    expected = np.where(possible[..., None], size[..., None] * chance, 1)

    # The regression adjustment: each offer's rate in earlier batches, drawn toward its group's.
    level = experiment.completes.sum(axis=2).cumsum(axis=0) / np.maximum(size.cumsum(axis=0), 1)
    fitted = (completes.cumsum(axis=0) - completes + _BORROWED * level[..., None]) / (
        offers.cumsum(axis=0) - offers + _BORROWED
    )
    scores = (fitted + (completes - offers * fitted) / expected) @ sign

    weight = (
        possible * size / np.sqrt(np.where(possible, (size[..., None] / expected).sum(axis=2), 1))
    )
    weight = weight / np.where(possible.any(axis=0), weight.sum(axis=0), np.nan)
    value = (weight * scores).sum(axis=0)

    used, won = ((table * possible[..., None]).sum(axis=0) for table in (offers, completes))
    per_offer = (weight[..., None] / expected) ** 2  # what one offer's variance adds to the whole
    # A batch makes an offer its expected number of times, rounded up or down at random. At a
    # small chance that can be the difference between once and never.
    rounding = (expected % 1) * (1 - expected % 1)

    def variance(toward: Any, borrowed: int) -> Floats:
        rate = (won + borrowed * toward) / (used + borrowed)
        own = expected * rate * (1 - rate) + rounding * (rate - fitted) ** 2
        return np.asarray((per_offer * own).sum(axis=(0, 2)))

    # A group alone is smoothed toward a half, as for Agresti and Caffo's interval. Summed over
    # many groups that would overstate the variance, so there they borrow from each other.
    overall = (won.sum(axis=0) + 1) / (used.sum(axis=0) + 2)
    error = np.sqrt(np.append(variance(0.5, _BORROWED), shares**2 @ variance(overall, _POOLED)))

    # Unequal weights make offers count for less, as they do for any weighted sample.
    one_over_size = (per_offer * expected).sum(axis=0)
    one_over_size[~possible.any(axis=0)] = np.inf
    effective = 1 / np.vstack([one_over_size, shares**2 @ one_over_size])
    fewest = effective.min(axis=1).round(6)
    # The rates of all offers together judge this, so that a lucky offer is not picked for it.
    completed, made = (
        np.append(t, t.sum()) for t in (experiment.completes.sum(axis=(0, 2)), size.sum(axis=0))
    )
    rarer_outcome = np.minimum(completed, made - completed) / np.maximum(made, 1)
    enough = (fewest >= MIN_OFFERS) & (fewest * rarer_outcome >= MIN_OUTCOMES)
    value = np.append(value, shares @ value)
    return Estimate(np.where(enough, value, np.nan), np.where(enough, error, np.nan))


def raw(experiment: Experiment, signs: dict[int, int]) -> Estimate:
    """The same from plain means, as if the offers had been fixed in advance."""
    offers, completes = (table[..., list(signs)].sum(axis=0) for table in experiment[1:3])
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
    draws = posterior.draw(2000, seed=0)
    draws = np.concatenate([draws, (experiment.shares @ draws)[:, None]], axis=1)
    counts, parts = experiment.offers.sum(axis=0), []
    for signs in questions:
        compared, (value, error) = list(signs), aipw(experiment, signs)
        believed = draws[..., compared] @ np.array(list(signs.values()))
        # An offer that could not be offered did nothing, whatever the prior says of it.
        possible = experiment.probabilities[..., compared].any(axis=0).all(axis=1)
        believed[:, ~np.append(possible, possible.all())] = np.nan
        columns = {
            "group": [*posterior.groups, None],
            "amount": posterior.amounts[compared[0]],
            "against": posterior.amounts[compared[-1]],
            "offer": posterior.names[compared[0]],
            "against_offer": posterior.names[compared[-1]],
            "offers": np.append(counts[:, compared[0]], counts[:, compared[0]].sum()).astype(int),
            "estimate": value,
            "low": value - _Z * error,
            "high": value + _Z * error,
            "raw": raw(experiment, signs).value,
            "posterior": believed.mean(axis=0),
            "posterior_low": np.quantile(believed, 0.025, axis=0),
            "posterior_high": np.quantile(believed, 0.975, axis=0),
            "note": np.where(np.isnan(value), NOT_ESTIMABLE, ""),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
