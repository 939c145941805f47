"""How well a sample stands for its population."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray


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
