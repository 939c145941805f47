"""From tables of rates to the offers of one batch: plan the rest of the study, and pace it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.exploration import exploration_floor
from bayesbandit.allocation.optimise.pacing import due_now, usable_money
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.optimise.supply import Supply
from bayesbandit.allocation.stacked import Stacked, ratio
from bayesbandit.allocation.state import DecisionState


@dataclass(frozen=True)
class Planner(Stacked):
    """Plans for a sum of money, toward the objective and above the floor that the sum allows."""

    supply: Supply
    weights: Floats  # (group,): the objective's
    money: Floats
    floor: Floats  # (group, offer)
    is_first_batch: bool

    @classmethod
    def from_state(cls, state: DecisionState) -> Self:
        weights = state.objective_weights()
        money = usable_money(state, weights)
        floor = exploration_floor(state.supply, weights, money)
        return cls(state.supply, weights, money, floor, not len(state.history.age))

    def with_less_money(self, part: Floats) -> Self:
        """The same with only a part of the money, beyond what the mandatory cases need."""
        least = self.supply.cost(self.supply.least_plan)
        money = least + part * (self.money - least)
        return replace(self, money=money, floor=exploration_floor(self.supply, self.weights, money))

    def batch(self, rates: Floats | None = None) -> Floats:
        """The offers (group, offer) that are due now, in fractions.

        The study is planned at each table of `rates` (table, group, offer), and the plans are
        averaged. Without them it is planned at the expected rates.
        """
        return due_now(self.supply, self._plan(rates), self.is_first_batch)

    def _plan(self, rates: Floats | None) -> Floats:
        """A plan made at other rates than those expected is resized, to cost `money` at those."""
        supply, money, asked = self.supply, self.money, self.money.copy()
        if rates is not None:
            rates = rates * supply.eligible[:, None] - supply.latecomers[:, None]
        hulls = Hulls(supply, self.floor, rates)
        plan = hulls.solve(self.weights, asked)[0]
        cost = supply.cost(plan)
        for _ in range(0 if rates is None else 3):
            is_off = (cost > 0) & (abs(cost - money) >= 0.005 * money)
            if not is_off.any():
                break
            asked *= ratio(money, cost)
            plan[is_off] = hulls.solve(self.weights, asked, is_off)[0][is_off]
            cost = supply.cost(plan)

        least = supply.least_plan
        least_cost = supply.cost(least)
        affordable = (money - least_cost).clip(0) / np.maximum(cost - least_cost, 1)
        too_dear = (cost > np.maximum(money, 1)) & (affordable < 1)
        shrunk = least + (plan - least) * affordable[:, None, None, None]
        return np.where(too_dear[:, None, None, None], shrunk, plan)
