"""At given rates, the offers that minimise Σ weight² / completes for the money.

Each tranche of cases has a chosen first offer, and each first offer a chosen follow-up. These are
a group's "choices", and a chosen offer gets all the chance that the floor leaves. Starting from the
least that must be done, a "step" changes one choice, always the one whose extra completes cost
least. The steps trace the lower convex hull of the group's (completes, cost).

At the optimum a last unit of money gains the same everywhere. So on a step where a complete costs
`price`, a group wants multiplier × weight / √price completes, for the one multiplier that uses
the money up. The loops are compiled, in solver_loops.py.
"""

import numpy as np

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit.allocation.optimise import solver_loops
from bayesbandit.allocation.optimise.supply import Supply


class Hulls:
    """Each group's hull under a floor, for tables of yields (study, table, group, offer).

    Without `yields`, there is one table: those expected.
    """

    def __init__(self, supply: Supply, floor: Floats, yields: Floats | None = None) -> None:
        problem, intake = supply.problem, supply.intake
        yields = supply.yields[:, None] if yields is None else yields
        studies, _, groups, offers = yields.shape
        follow_ups, tranches = len(problem.choice_sets) - 1, len(intake.mandatory)
        choice_set = np.append(np.zeros(tranches, np.int64), 1 + np.arange(follow_ups))
        floor = np.zeros((studies, groups, offers)) + floor
        free = (1 - floor @ problem.in_set)[..., choice_set]
        free[free < 1e-9] = 0
        cases = np.concatenate([intake.cases.mT, supply.silent[..., :follow_ups]], axis=2)
        # Arrays are passed in C order, since the loops would be compiled again for any other.
        self._choices = (
            problem.choice_sets[choice_set],
            intake.followable,
            np.ascontiguousarray(cases),
            floor,
            np.ascontiguousarray(free),
            np.ascontiguousarray(supply.left_silent(yields)),
        )

        # A first offer can be chosen again whenever its follow-up has changed.
        most_steps = offers * (intake.cases.any(axis=(0, 2)).sum() + 1) - problem.first_offers
        shape = (*yields.shape[:3], most_steps + 1 + tranches)
        self._steps, self._moves = np.empty((*shape, 2)), np.empty((*shape, 2), np.int16)
        self._start = np.zeros((*shape[:3], 2))
        solver_loops.trace_hulls(
            *self._choices,
            intake.mandatory,
            np.ascontiguousarray(problem.menu),
            np.ascontiguousarray(yields),
            np.ascontiguousarray(supply.upfront[:, None] + yields * supply.prices[:, None]),
            self._start,
            self._steps,
            self._moves,
            np.empty((2, 2, offers)),
            np.empty((2, len(choice_set))),
            np.empty((2, len(choice_set)), np.int64),
        )
        self.least_cost: Floats = self._start[..., 1].sum(axis=2).mean(axis=1)  # with the floor
        self._start[..., 0] += supply.in_hand[:, None]

    def solve(
        self, weights: Floats, money: Floats, where: Mask | None = None
    ) -> tuple[Floats, Floats]:
        """The best plan, averaged over the tables; and the last table's multiplier.

        What is mandatory is in it even if that costs more than `money`. Studies that are not
        marked in `where` get an empty plan.
        """
        _, followable, _, floor, *_ = self._choices
        studies, groups, offers = floor.shape
        plan, multiplier = (
            np.zeros((studies, len(followable) + 1, groups, offers)),
            np.zeros(studies),
        )
        solver_loops.solve(
            *self._choices,
            self._start,
            self._steps,
            self._moves,
            np.zeros((studies, groups)) + weights,
            np.ascontiguousarray(money),
            np.arange(studies) if where is None else np.flatnonzero(where),
            plan,
            multiplier,
            np.empty(self._steps.shape[2:4]),
            np.empty(len(self._choices[0]), np.int64),
        )
        return plan, multiplier
