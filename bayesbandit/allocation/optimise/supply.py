"""What a plan is made of: the cases left, and what an offer to one is expected to bring and cost.

A plan is a table (tranche + 1, group, offer) of all the offers still to be made. A case's
follow-ups stand in the same tranche as its first offer, and the last row has those of the cases
that are invited already.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.sources.base import Intake
from bayesbandit.allocation.stacked import Stacked, inner


@dataclass(frozen=True)
class Supply(Stacked):
    """The tables are (group, offer)."""

    problem: Problem
    intake: Intake
    silent: Floats  # by first offer, the cases expected to be open to a follow-up in time
    ready: Floats  # those of them whose window has closed
    in_hand: Floats  # (group,): completes, with those expected of open offers
    rates: Floats  # as expected, for an eligible case
    eligible: Floats
    latecomers: Floats  # the part of a follow-up's rate that would have come without it
    prices: Floats  # (1, offer): of a complete, with any reserve, less the reminders that it saves

    @classmethod
    def from_forecast(cls, problem: Problem, history: History, forecast: Forecast) -> Self:
        schedule, liability, posterior = problem.schedule, forecast.liability, forecast.posterior
        ready = history.ready(schedule.window) * schedule.has_follow_ups
        days_left = (schedule.batches - len(history.age) - 1) * schedule.gap
        soon = (history.age < schedule.window) & (history.age + days_left >= schedule.window)
        soon &= schedule.has_follow_ups
        later = (history.followable[:, soon] - liability.to_come[:, soon]).clip(0).sum(axis=1)
        return cls(
            problem=problem,
            intake=problem.source.intake(schedule, history),
            silent=ready + later,
            ready=ready,
            in_hand=liability.completes,
            rates=posterior.mean,
            eligible=forecast.eligible,
            latecomers=posterior.latecomers,
            prices=problem.per_complete * (1 + problem.reserve)
            - posterior.average(forecast.saving)[:, None],
        )

    @cached_property
    def yields(self) -> Floats:
        """The completes that one more offer is expected to add."""
        return self.rates * self.eligible - self.latecomers

    @cached_property
    def upfront(self) -> Floats:
        """What it costs besides those completes. Latecomers are owed a follow-up's raise."""
        prices = self.problem.per_complete
        raised_by = prices - prices[self.problem.follows]
        return self.problem.per_silence + self.latecomers * raised_by

    @cached_property
    def costs(self) -> Floats:
        """What it is expected to cost in all."""
        return self.upfront + self.yields * self.prices

    @cached_property
    def cheapest(self) -> Floats:
        """The chances of first offers that cost least: as expected or, under a cap, at most."""
        problem, is_first = self.problem, self.problem.follows < 0
        costs = self.costs if problem.risk > 0 else problem.most_cost + 0 * self.costs
        least = np.where(problem.menu & is_first, costs, np.inf).argmin(axis=2, keepdims=True)
        return np.where(problem.adapts, least == np.arange(len(is_first)), problem.floor) * is_first

    @property
    def least_plan(self) -> Floats:
        """The plan that makes the cheapest offer to the mandatory cases, and nothing else."""
        cases = self.intake.cases * self.intake.mandatory[:, None]
        cases = np.concatenate([cases, 0 * cases[:, :1]], axis=1)
        return cases[..., None] * self.cheapest[:, None]

    def cost(self, plan: Floats) -> Floats:
        """What a plan is expected to cost."""
        return np.asarray(inner(plan.sum(axis=1), self.costs))

    def left_silent(self, yields: Floats) -> Floats:
        """Of those who get each first offer, the share that a follow-up could reach.

        `yields` is (table, group, offer), and the result has no offers if there are no follow-ups.
        """
        follow_up = self.problem.choice_sets[1:, 0]  # any one of each first offer's
        firsts = slice(len(follow_up))
        never = (self.eligible[:, None, :, firsts] - yields[..., firsts]).clip(0)
        return np.asarray(never * ((follow_up >= 0) / (1 - self.latecomers[:, None, :, follow_up])))
