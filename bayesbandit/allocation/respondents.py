"""Simulated respondents, for a plan's possible waves and a study's possible endings."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.decide import Batch
from bayesbandit.allocation.forecast.rates import still_to_come
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.households import Households, apply, find_kinds, waiting_cases
from bayesbandit.allocation.rollout import Respondents
from bayesbandit.allocation.stacked import ratio
from bayesbandit.study.frame_summary import Frame

HOUSEHOLD_CORRELATION = 0.5  # of two members' answers, at the same rate


class SharedHouseholds(NamedTuple):
    """A frame's households of two or more, by kind."""

    members: Any  # sparse (kind, group)
    count: Floats  # type: ignore[assignment]  # (kind,)

    @classmethod
    def none(cls, groups: int) -> Self:
        return cls(sparse.csr_array((0, groups)), np.zeros(0))

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        if frame.members is None:
            return cls.none(len(frame.cases))
        members, kind = find_kinds(frame.members.group, frame.members.household, len(frame.cases))
        shared = members.sum(axis=1) > 1
        return cls(members[shared], np.bincount(kind)[shared].astype(float))


class SimulatedRespondents(Respondents):
    """Cases who answer at random. A follow-up's rate is for those who would never have completed.

    They are kept as counts, so a large frame takes no longer than a small one.
    """

    def __init__(
        self,
        problem: Problem,
        rates: Floats,
        curve: Floats,
        shared: SharedHouseholds,
        rng: np.random.Generator,
        export_lag: int = 0,
    ) -> None:
        shape = (len(rates), problem.schedule.batches, *problem.menu.shape)
        super().__init__(problem, np.broadcast_to(rates, shape).copy(), curve, 1.0, export_lag)
        self.shared, self.rng, sets = shared, rng, len(problem.choice_sets)
        # The kinds are each group's lone cases and then the shared households, in each choice set.
        members = sparse.vstack([sparse.eye_array(len(problem.menu)), shared.members])
        members = sparse.kron(members, sparse.eye_array(sets), format="csr")
        self.kinds = Households.from_members(problem, members, np.zeros(0))
        self.invited = np.zeros((len(rates), len(shared.count), problem.first_offers))

    def completes(self, silent: Floats, chance: Floats) -> Floats:
        return self.rng.binomial(silent.astype(np.int64), chance).astype(float)

    def by_span(self, completes: Floats, shares: Floats) -> Floats:
        return self.rng.multinomial(completes.astype(np.int64), shares.clip(0, 1)).astype(float)

    def households(self, problem: Problem, history: History) -> Households:
        """A household waits whole for a follow-up or, if a member has answered, as lone cases."""
        waiting, members = waiting_cases(problem, history), self.shared.members
        offered = history.offers.sum(axis=1)[..., : waiting.shape[2] - 1]
        ready = ratio(waiting[..., 1:], offered)[:, members.indices]
        all_ready = np.minimum.reduceat(ready, members.indptr[:-1], axis=1)
        uninvited = self.shared.count[:, None] - self.invited.sum(axis=2, keepdims=True)
        silent = np.floor(self.invited[..., : all_ready.shape[2]] * all_ready)
        shared = np.concatenate([uninvited, silent], axis=2)
        count = np.concatenate([waiting - apply(members.T, shared), shared], axis=1)
        return replace(self.kinds, count=count.reshape(len(count), -1))

    def receive(self, problem: Problem, history: History, batch: Batch, leaving: Floats) -> None:
        rates, firsts = self.rates[:, len(history.age)], problem.first_offers
        sets = len(problem.choice_sets)
        first_offers = batch.household_offers[:, len(problem.menu) * sets :: sets, :firsts]
        self.invited[..., problem.choice_sets[0, :firsts]] += first_offers
        if leaving.any():  # a follow-up also gets the completes that were on their way
            earlier, arrived = self.rates[:, : len(history.age)], self.arrived(history.age)
            late = (leaving * still_to_come(earlier, arrived[:, :, None])).sum(axis=1)
            late = ratio(late, leaving.sum(axis=1))[..., problem.follows[firsts:]]
            rates[..., firsts:] += (1 - rates[..., firsts:]) * late
        if problem.household_size > 1:
            # Members answer alike. A shock to the rates gives each offer's total that variance.
            excess = HOUSEHOLD_CORRELATION * (problem.household_size - 1)
            cases = batch.offers.sum(axis=1, keepdims=True)
            shock = self.rng.standard_normal(cases.shape) * np.sqrt(ratio(excess, cases))
            rates[:] = (rates + shock * np.sqrt(rates * (1 - rates))).clip(0, 1)
