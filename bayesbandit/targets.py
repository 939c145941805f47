"""What a sample is weighted to. Rates are learned by group, whatever the targets are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Targets:
    """The population's share in each group. Methods take completes with groups on the last axis.

    A group without a complete can get no weight. The others are then weighted to the part of
    the population that they cover, and `uncovered` says how much is missing.

    Examples
    --------
    >>> targets, completes = Targets(np.array([0.25, 0.25, 0.5])), np.array([10, 10, 0])
    >>> float(targets.effective_size(completes)), float(targets.uncovered(completes))
    (20.0, 0.5)
    """

    shares: NDArray[np.float64]

    def weights(self, completes: NDArray[Any]) -> NDArray[np.float64]:
        """The weight of one complete in each group. Over all completes they average 1."""
        covered = self.shares * (completes > 0)
        total = covered.sum(axis=-1, keepdims=True)
        wanted = covered / np.where(total > 0, total, 1) * completes.sum(axis=-1, keepdims=True)
        return np.asarray(wanted / np.where(completes > 0, completes, 1))

    def effective_size(self, completes: NDArray[Any]) -> Any:
        """Kish's effective sample size of those weights."""
        squares = (completes * self.weights(completes) ** 2).sum(axis=-1)
        return completes.sum(axis=-1) ** 2 / np.where(squares > 0, squares, 1)

    def forecast_size(self, expected: NDArray[Any]) -> float:
        """`effective_size` for expected completes.

        Less than half a complete is more likely none, and must not sink the whole figure.
        """
        return float(self.effective_size(expected * (expected >= 0.5)))

    def uncovered(self, completes: NDArray[Any]) -> Any:
        """The share of the population that is in groups without a complete."""
        return (self.shares * (completes <= 0)).sum(axis=-1)
