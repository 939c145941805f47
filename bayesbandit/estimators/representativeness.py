"""How well a sample stands for its population."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.estimators.experiment import MOST_LEFT_OUT


@dataclass(frozen=True)
class Representativeness:
    """Indicators of Schouten, Cobben and Bethlehem (2009), with groups as the response model.

    Attributes
    ----------
    r_indicator : float
        1 − 2 × the population's standard deviation of response propensities. What chance alone
        adds to the spread of small groups' rates is taken off.
    low, high : float
        Its 95% interval.
    variation : float
        Their coefficient of variation.
    groups : pandas.DataFrame
        Each group's `propensity` and unconditional `partial` R-indicator, which is negative
        where a group responds less than the population.
    """

    r_indicator: float
    low: float
    high: float
    variation: float
    groups: pd.DataFrame


def representativeness(
    groups: Sequence[str],
    completes: Floats,
    eligible: Floats,
    shares: Floats,
    household_effect: float = 1.0,
) -> Representativeness:
    """The R-indicator from each group's counts.

    It is NaN without a complete, or while groups with much of the population have had no offer.
    """
    seen = eligible > 0
    propensity = completes / np.where(seen, eligible, np.nan)
    covered = shares[seen].sum()
    shares = shares / covered if covered >= 1 - MOST_LEFT_OUT else shares * np.nan
    mean = float(shares[seen] @ propensity[seen]) if seen.any() else np.nan
    partial = np.sqrt(shares) * (propensity - mean)
    table = pd.DataFrame({"group": groups, "propensity": propensity, "partial": partial})
    if not mean > 0:
        return Representativeness(np.nan, np.nan, np.nan, np.nan, table)

    share, rate, count = shares[seen], propensity[seen], eligible[seen]
    # The variance of each group's rate. A group of one cannot show its own.
    variance = np.where(count > 1, rate * (1 - rate) / np.maximum(count - 1, 1), mean * (1 - mean))
    by_chance = household_effect * float(share * (1 - share) @ variance)
    found = float((partial[seen] ** 2).sum())
    spread = np.sqrt(max(found - by_chance, 0))
    # For the interval, a group with no complete or no refusal must not seem to be known exactly.
    smoothed = (rate * count + 1) / (count + 2)
    noise = household_effect * share * (1 - share) * smoothed * (1 - smoothed) / count
    least, most = _spread_interval(found, by_chance, noise, partial[seen] ** 2)
    return Representativeness(
        1 - 2 * spread, max(1 - 2 * most, 0), 1 - 2 * least, spread / mean, table
    )


def variance_within_groups(
    columns: Floats, completed: Floats, group: Ints, shares: Floats, household_effect: float = 1.0
) -> float:
    """The variance of propensities that some columns (case, column) explain within the groups.

    It adds to that between them. The model is linear in the columns, with a missing value at its
    group's mean. What fitting them to noise would explain is taken off.
    """
    counts = np.bincount(group, minlength=len(shares))
    weights = (shares / counts.clip(1))[group]
    weights /= weights.sum()
    table = pd.DataFrame(np.column_stack([columns, completed]))
    centred = (table - table.groupby(group).transform("mean")).fillna(0).to_numpy()
    # An orthonormal basis, so that a column which repeats others or the groups adds nothing.
    scaled = centred[:, :-1] * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(scaled, axis=0)
    varies = lengths > 1e-9 * (1 + np.nanmax(abs(columns), axis=0, initial=0))
    basis, sizes, _ = np.linalg.svd(scaled[:, varies] / lengths[varies], full_matrices=False)
    basis, outcome = basis[:, sizes > 1e-6], centred[:, -1] * np.sqrt(weights)
    slopes = basis.T @ outcome
    by_chance = household_effect * (basis**2).sum(axis=1) @ (outcome - basis @ slopes) ** 2
    return max(float(slopes @ slopes - by_chance), 0.0)


def _spread_interval(
    found: float, by_chance: float, noise: Floats, parts: Floats
) -> tuple[float, float]:
    """A 95% interval for the true standard deviation, from a noncentral chi-square.

    Each group has its `noise`, and its part in the variance `found`. The unit is the groups' usual
    noise or, if it is more, that of the groups which stand out.
    """
    from scipy.special import chdtr, chndtrinc

    if len(parts) == 1:
        return 0.0, 0.0
    unit = max(float(noise @ noise / noise.sum()), float(noise @ parts) / max(found, 1e-300))
    unit /= 1 - 1 / len(parts)
    freedom = max(by_chance / unit, 0.1)
    statistic = found / unit
    least, most = (
        chndtrinc(statistic, freedom, chance) if chdtr(freedom, statistic) > chance else 0.0
        for chance in (0.975, 0.025)
    )
    # Rates that are more alike than chance would have them still do not prove that all are equal.
    return float(np.sqrt(least * unit)), float(np.sqrt(max(most, 1) * unit))
