"""What a sample is weighted to: margins, or each group's own share, which is one margin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints, Mask

MET = 1e-3  # a level this near its share, relative to that share, has met it
_SETTLED = 1e-9


@dataclass(frozen=True)
class Targets:
    """The population's shares, and the frame's groups. Methods take groups on the last axis.

    A level without a complete can get no weight. The others are then weighted to the part of
    the population that they cover, and `uncovered` says how much is missing.

    Attributes
    ----------
    levels : ndarray (margin, group)
        Each group's level on each margin. Levels are numbered through all margins.
    wanted : ndarray (level,)
        Their shares of the population.
    size : ndarray (group,)
        The sum of the frame's design weights.
    design_effect : ndarray (group,)
        Kish's design effect of those weights within the group.

    Examples
    --------
    >>> targets, completes = Targets.by_group([0.25, 0.25, 0.5]), np.array([10, 10, 0])
    >>> float(targets.effective_size(completes)), float(targets.uncovered(completes))
    (20.0, 0.5)
    """

    levels: Ints
    wanted: Floats
    size: Floats
    design_effect: Floats

    @classmethod
    def by_group(cls, shares: Any) -> Self:
        """Targets that give each group a share, for a frame without design weights."""
        wanted = np.array(shares) / np.sum(shares)
        return cls(np.arange(len(wanted))[None], wanted, wanted, np.ones(len(wanted)))

    @cached_property
    def members(self) -> Mask:
        """Whether each group has each level, (group, level)."""
        return np.asarray((self.levels[:, :, None] == np.arange(len(self.wanted))).any(axis=0))

    @cached_property
    def shares(self) -> Floats:
        """Each group's share of the population, going by the frame raked to the margins."""
        return self.raked(self.size)

    def raked(self, mass: Floats, sweeps: int = 500) -> Floats:
        """Scale the groups' masses, margin after margin, until every level has its share."""
        mass, members = np.array(mass, dtype=float), self.members.astype(float)
        for _ in range(sweeps):
            before = mass
            for level in self.levels:
                mass = mass * self.factors(mass @ members, level)[..., level]
            if (abs(mass - before) <= _SETTLED * before).all():
                break
        return mass

    def factors(self, totals: Floats, margin: Ints) -> Floats:
        """What brings each level's total to its share, for one of the margins in `levels`."""
        present = (totals > 0) & (np.bincount(margin, minlength=len(self.wanted)) > 0)
        covered = (self.wanted * present).sum(axis=-1, keepdims=True)
        return np.asarray(present * self.wanted / np.where(present, covered * totals, 1))

    def misses(self, mass: Floats) -> Floats:
        """How far each level that has any mass is from its share, relative to that share."""
        totals = mass @ self.members / max(mass.sum(), 1e-300)
        factors = sum(self.factors(totals, margin) for margin in self.levels)
        return np.asarray(np.where(totals > 0, 1 / np.where(totals > 0, factors, 1) - 1, 0))

    def effective_size(self, completes: NDArray[Any], invited: NDArray[Any] | None = None) -> Any:
        """Kish's effective size of the final weights, with design weights as in the frame.

        Weights start from the inverse share `invited` in each group. That matters only where a
        level holds several groups.
        """
        rate = completes / (1 if invited is None else np.maximum(invited, 1e-9))
        mass = self.raked(self.size * rate)
        squares = (self.design_effect * mass**2 / np.where(completes > 0, completes, 1)).sum(
            axis=-1
        )
        return np.where(squares > 0, 1 / np.where(squares > 0, squares, 1), 0.0)[()]

    def forecast_size(self, expected: Floats, invited: NDArray[Any]) -> float:
        """`effective_size` for expected completes.

        Less than half a complete is more likely none, and must not sink the whole figure.
        """
        too_few = expected @ self.members < 0.5
        return float(self.effective_size(expected * ~(self.members @ too_few), invited).item())

    def uncovered(self, completes: NDArray[Any]) -> Any:
        """The share of the population in levels without a complete, on the worst margin."""
        missing = self.wanted * (completes @ self.members <= 0)
        return np.max(
            [missing[..., np.unique(margin)].sum(axis=-1) for margin in self.levels], axis=0
        )
