"""Possible streams of arrivals: how many come, when, and of which groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.arrivals.decide import ArrivalProblem
from bayesbandit.allocation.arrivals.flow import Flow, lateness_at, possible_curves, share_arrived
from bayesbandit.allocation.stacked import Stacked

# In the log of a level's share of arrivals: against its guess, or else against the population's.
GUESSED_MIX_SIGMA, UNKNOWN_MIX_SIGMA = 0.2, 0.5
_TIMES = np.append(0, np.geomspace(1e-6, 1, 200))
_PARTS = np.linspace(0, 1, 65)


@dataclass(frozen=True)
class Streams(Stacked):
    """A stream for each wave, cut into parts with equally many arrivals."""

    total: Floats
    days: Floats  # (part + 1,): when each part begins
    shares: Floats  # (part, group)

    @classmethod
    def draw(
        cls, problem: ArrivalProblem, waves: int, mix_sigma: float, rng: np.random.Generator
    ) -> Self:
        """Streams as the field expects them at the start, without the hours of the day."""
        tuning, members = problem.offers.tuning, problem.offers.targets.members
        burst_share, wait, chance = possible_curves(tuning)
        curves = share_arrived(_TIMES, burst_share[:, None], wait[:, None])
        days = problem.days * np.array([np.interp(_PARTS, curve, _TIMES) for curve in curves])

        level, trend = rng.standard_normal((2, waves, 1, members.shape[1])) @ members.T
        lateness = lateness_at((_PARTS[1:] + _PARTS[:-1]) / 2)[:, None]
        trend *= tuning.lateness_sigma / np.sqrt(members.sum(axis=1))
        log_shares = (
            np.log(problem.guess) + mix_sigma * level + trend * (lateness - lateness.mean())
        )
        total = problem.guess.sum() * rng.lognormal(0, tuning.guess_sigma, waves)
        drawn = rng.choice(len(curves), waves, p=chance)
        return cls(np.ceil(total), days[drawn], softmax(log_shares, axis=2))

    @property
    def expected(self) -> Flow:
        return Flow(self.days, self.total[:, None, None] * self.shares / self.shares.shape[1])

    def day_of(self, count: Floats) -> Floats:
        """The day by which so many (wave,) have come."""
        part, within = self._part(count)
        wave = np.arange(len(part))
        return np.asarray((1 - within) * self.days[wave, part] + within * self.days[wave, part + 1])

    def shares_at(self, count: Floats) -> Floats:
        """The groups' shares of those who come after so many."""
        return np.asarray(self.shares[np.arange(len(count)), self._part(count)[0]])

    def _part(self, count: Floats) -> tuple[np.ndarray, Floats]:
        place = count / self.total * self.shares.shape[1]
        part = np.minimum(place, self.shares.shape[1] - 1).astype(int)
        return part, place - part
