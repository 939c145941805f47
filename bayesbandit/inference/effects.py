"""What each amount did in an adaptive study: adaptively weighted AIPW (Hadad et al. 2021).

Within a batch and group, offers are randomised by logged probabilities, so each batch gives an
unbiased score for every amount it could offer. Batches are then averaged with weights that were
known before their outcomes were. The two amounts of a contrast share their weights, so drift
in the baseline cancels.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.beliefs.prior import Prior

type Floats = NDArray[np.float64]

MIN_OFFERS = 10
NOT_ESTIMABLE = "not estimable"
_Z = 1.959963984540054
_BORROWED = 2  # observations at the wider average, so that a cell without completes has a variance


class Trial(NamedTuple):
    """Closed batches, as (batch, group, amount), and the groups' target shares."""

    probabilities: Floats
    offers: Floats
    completes: Floats
    shares: Floats


class Estimate(NamedTuple):
    """Per group, then for the population in the last place. NaN is not estimable."""

    value: Floats
    error: Floats


def aipw(trial: Trial, signs: dict[int, int]) -> Estimate:
    """Estimate a rate, ``{amount: 1}``, or a contrast, ``{amount: 1, other: -1}``."""
    amounts, sign = list(signs), np.array(list(signs.values()))
    size = trial.offers.sum(axis=2)
    chance, offers, completes = (table[..., amounts] for table in trial[:3])
    possible = (chance > 0).all(axis=2) & (size > 0)
    expected = np.where(possible[..., None], size[..., None] * chance, 1)

    # The regression adjustment: each amount's rate in earlier batches, drawn toward its group's.
    level = trial.completes.sum(axis=2).cumsum(axis=0) / np.maximum(size.cumsum(axis=0), 1)
    fitted = (completes.cumsum(axis=0) - completes + _BORROWED * level[..., None]) / (
        offers.cumsum(axis=0) - offers + _BORROWED
    )
    scores = (fitted + (completes - offers * fitted) / expected) @ sign

    weight = possible * size / np.sqrt((size[..., None] / expected).sum(axis=2) + ~possible)
    weight = weight / np.where(possible.any(axis=0), weight.sum(axis=0), np.nan)
    used, won = ((table * possible[..., None]).sum(axis=0) for table in (offers, completes))
    overall = (won.sum(axis=0) + 1) / (used.sum(axis=0) + 2)
    value = (weight * scores).sum(axis=0)

    def variance(toward: Any) -> Floats:
        rate = (won + _BORROWED * toward) / (used + _BORROWED)
        return np.asarray((weight[..., None] ** 2 * rate * (1 - rate) / expected).sum(axis=(0, 2)))

    # A group alone is smoothed toward a half, as for Agresti and Caffo's interval. Summed over
    # many groups that would overstate the variance, so there they borrow from each other.
    error = np.sqrt(np.append(variance(0.5), trial.shares**2 @ variance(overall)))
    enough = np.append(used.min(axis=1), used.sum(axis=0).min() * used.all()) >= MIN_OFFERS
    value = np.append(value, trial.shares @ value)
    return Estimate(np.where(enough, value, np.nan), np.where(enough, error, np.nan))


def raw(trial: Trial, signs: dict[int, int]) -> Estimate:
    """The same from plain means, as if the offers had been fixed in advance."""
    offers, completes = (table[..., list(signs)].sum(axis=0) for table in trial[1:3])
    offers, completes = (np.vstack([table, table.sum(axis=0)]) for table in (offers, completes))
    offers = np.where(offers > 0, offers, np.nan)
    rate = completes / offers
    return Estimate(
        rate @ np.array(list(signs.values())), np.sqrt((rate * (1 - rate) / offers).sum(axis=1))
    )


def rate_table(trial: Trial, posterior: Prior) -> pd.DataFrame:
    """Each amount's response rate."""
    table = _table(trial, posterior, [{amount: 1} for amount in range(len(posterior.amounts))])
    bounded = {name: table[name].clip(0, 1) for name in ("estimate", "low", "high")}
    return table.assign(**bounded).drop(columns="against")


def contrast_pairs(amounts: int) -> list[tuple[int, int]]:
    """Each amount against the smallest, and then against the next smaller one."""
    later = range(1, amounts)
    return [(amount, 0) for amount in later] + [(amount, amount - 1) for amount in later[1:]]


def contrast_table(trial: Trial, posterior: Prior) -> pd.DataFrame:
    """The differences in response between the `contrast_pairs`."""
    pairs = contrast_pairs(len(posterior.amounts))
    if not pairs:
        return _table(trial, posterior, [{0: 1}]).iloc[:0]
    return _table(trial, posterior, [{amount: 1, other: -1} for amount, other in pairs])


def _table(trial: Trial, posterior: Prior, questions: list[dict[int, int]]) -> pd.DataFrame:
    draws = posterior.draw(2000, seed=0)
    draws = np.concatenate([draws, (trial.shares @ draws)[:, None]], axis=1)
    counts, parts = trial.offers.sum(axis=0), []
    for signs in questions:
        amounts, (value, error) = list(signs), aipw(trial, signs)
        believed = draws[..., amounts] @ np.array(list(signs.values()))
        # An amount that could not be offered did nothing, whatever the prior says of it.
        possible = trial.probabilities[..., amounts].any(axis=0).all(axis=1)
        believed[:, ~np.append(possible, possible.all())] = np.nan
        columns = {
            "group": [*posterior.groups, None],
            "amount": posterior.amounts[amounts[0]],
            "against": posterior.amounts[amounts[-1]],
            "offers": np.append(counts[:, amounts[0]], counts[:, amounts[0]].sum()).astype(int),
            "estimate": value,
            "low": value - _Z * error,
            "high": value + _Z * error,
            "raw": raw(trial, signs).value,
            "posterior": believed.mean(axis=0),
            "posterior_low": np.quantile(believed, 0.025, axis=0),
            "posterior_high": np.quantile(believed, 0.975, axis=0),
            "note": np.where(np.isnan(value), NOT_ESTIMABLE, ""),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
