"""Everything that one decision works from."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.history import History
from bayesbandit.allocation.objectives.base import Ending
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.optimise.supply import Supply
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.stacked import Stacked


@dataclass(frozen=True)
class DecisionState(Stacked):
    """Some studies of one design, on the day of a batch."""

    problem: Problem
    history: History
    forecast: Forecast
    supply: Supply

    @classmethod
    def from_history(cls, problem: Problem, history: History) -> Self:
        forecast = Forecast.from_history(problem, history)
        return cls(problem, history, forecast, Supply.from_forecast(problem, history, forecast))

    @property
    def free_money(self) -> Floats:
        """What is neither spent, nor expected to be, nor held for an undeclared reminder."""
        liability, overhead = self.forecast.liability, self.supply.intake.overhead
        held = self.problem.reserve * liability.on_all_completes
        return self.problem.budget - liability.spent - liability.expected - held - overhead

    @property
    def batches_after(self) -> int:
        """How many batches after this one could hold any offer."""
        return self.supply.intake.batches_left - 1

    @property
    def least_batch(self) -> Floats:
        """The cheapest offers (group, offer) for the cases that this batch must invite."""
        cases = self.supply.intake.mandatory_now * self.history.uninvited
        return cases[..., None] * self.supply.cheapest

    def objective_weights(self) -> Floats:
        """The weights (study, group) that the objective wants the solver to use."""
        supply, firsts = self.supply, slice(self.problem.first_offers)
        hulls = cache(lambda: Hulls(supply, self.problem.floor))

        def ending_at(weights: Floats) -> Ending:
            offers = hulls().solve(weights, self.free_money)[0].sum(axis=1)
            offers += supply.cheapest  # one imagined case stands in where nobody is invited
            invited = np.einsum("sbgo->sg", self.history.offers[..., firsts])
            completes = supply.in_hand + np.vecdot(offers, supply.yields)
            return Ending(completes, invited + offers[..., firsts].sum(axis=2))

        return np.broadcast_to(self.problem.objective.weights(ending_at), supply.in_hand.shape)
