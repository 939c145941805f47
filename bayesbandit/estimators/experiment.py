"""The offers that were drawn from one choice, and what came of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints, Mask

MOST_LEFT_OUT = 0.05  # of the population, for an estimate from the other groups to stand for it
_BORROWED = 20  # cases at an offer's overall rate, so that a thin group's residuals keep their size


@dataclass(frozen=True)
class Experiment:
    """The first offers of finished batches, or the follow-ups to one of them: a row per case."""

    batch: Ints
    group: Ints
    offer: Ints
    chances: Floats  # (row, offer), as logged
    completed: Floats  # 1 or 0
    weight: Floats  # the design weight
    household: Ints  # its members had the same offer on the same day
    shares: Floats  # (group,): of the population

    @classmethod
    def from_counts(cls, chances: Floats, offers: Any, completes: Any, shares: Floats) -> Self:
        """Expand counts by (batch, group, offer) into cases that live alone and weigh the same."""
        counts = np.stack([offers - completes, completes]).astype(np.int64)
        completed, batch, group, offer = (
            np.indices(counts.shape).reshape(4, -1).repeat(counts.ravel(), axis=1)
        )
        equal, alone = np.ones(len(batch)), np.arange(len(batch))
        logged = chances[batch, group]
        return cls(batch, group, offer, logged, completed.astype(float), equal, alone, shares)

    def by_group(self, values: NDArray[Any] | None) -> Floats:
        """The sums of some values by group, or without any the numbers of cases."""
        return np.bincount(self.group, values, len(self.shares)).astype(float)

    def by_batch(self, values: NDArray[Any] | None) -> Floats:
        """The sums of some values by (batch, group), or without any the numbers of cases."""
        return self._sums(self.batch, int(self.batch.max(initial=0)) + 1, values)

    def counts(self, values: NDArray[Any] | None) -> Floats:
        """The sums of some values by (group, offer), or without any the numbers of cases."""
        return self._sums(self.offer, self.chances.shape[1], values).T

    def _sums(self, row: Ints, rows: int, values: NDArray[Any] | None) -> Floats:
        groups = len(self.shares)
        sums = np.bincount(row * groups + self.group, values, rows * groups)
        return sums.reshape(rows, groups).astype(float)

    def shares_among(self, groups: Mask) -> Floats:
        """The shares of some groups among themselves; all zero if they leave too much out."""
        shares = self.shares * groups
        return shares / shares.sum() if shares.sum() >= 1 - MOST_LEFT_OUT else 0 * shares

    @cached_property
    def correlation(self) -> float:
        """The correlation of outcomes within a household, beyond groups and offers."""
        offers, completes = self.counts(None), self.counts(self.completed)
        overall = (completes.sum(axis=0) + 1) / (offers.sum(axis=0) + 2)
        rate = ((completes + _BORROWED * overall) / (offers + _BORROWED))[self.group, self.offer]
        at_most = _with_the_others(np.sqrt(rate * (1 - rate)), self.household).sum()
        found = _with_the_others(self.completed - rate, self.household).sum()
        return float(np.clip(found / at_most, 0, 1)) if at_most > 0 else 0.0

    @cached_property
    def household_effect(self) -> float:
        """The design effect of the correlation within households."""
        cases = len(self.group)
        return 1 + float(self.shared_variance(np.ones(cases)).sum()) / max(cases, 1)

    def shared_variance(self, deviation: Floats, within_groups: bool = False) -> Floats:
        """What each case adds to the variance of a sum, by answering like its household."""
        if self.correlation == 0:
            return 0 * deviation
        together = self._households_by_group if within_groups else self.household
        return self.correlation * _with_the_others(deviation, together)

    @cached_property
    def _households_by_group(self) -> Ints:
        pairs = self.household * len(self.shares) + self.group
        return np.asarray(np.unique(pairs, return_inverse=True)[1])


def _with_the_others(values: Floats, household: Ints) -> Floats:
    """Each value times the sum of the others in its household."""
    return np.asarray(values * (np.bincount(household, values)[household] - values))
