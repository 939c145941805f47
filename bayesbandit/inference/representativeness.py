"""How well a sample stands for its population."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def effective_size(completes: NDArray[np.float64], shares: NDArray[np.float64]) -> Any:
    """Kish's effective sample size after weighting to the shares, over the last axis."""
    with np.errstate(divide="ignore"):
        return 1 / (shares**2 / completes).sum(axis=-1)


@dataclass(frozen=True)
class Representativeness:
    """Indicators of Schouten, Cobben and Bethlehem (2009), with groups as the response model.

    Attributes
    ----------
    r_indicator : float
        1 − 2 × the population's standard deviation of response propensities.
    variation : float
        Their coefficient of variation.
    groups : pandas.DataFrame
        Each group's `propensity` and unconditional `partial` R-indicator, which is negative
        where a group responds less than the population.
    """

    r_indicator: float
    variation: float
    groups: pd.DataFrame


def representativeness(
    groups: Sequence[str],
    completes: NDArray[np.float64],
    eligible: NDArray[np.float64],
    shares: NDArray[np.float64],
) -> Representativeness:
    """All NaN while some group has had no invitation."""
    propensity = completes / np.where(eligible > 0, eligible, np.nan)
    mean = float(shares @ propensity)
    partial = np.sqrt(shares) * (propensity - mean)
    spread = float(np.linalg.norm(partial))
    table = pd.DataFrame({"group": groups, "propensity": propensity, "partial": partial})
    return Representativeness(1 - 2 * spread, spread / mean if mean else np.nan, table)
