"""Share a batch among households, whose members get the same offer on the same day.

A case that lives alone is a household of one. Households with the same members by group, who face
the same choice set, are of one "kind" and have the same chances: the mean of their members' groups'
chances, over the offers that all of them may get.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.rounding import WHOLE
from bayesbandit.allocation.sources.frame import least_cost_per_case
from bayesbandit.allocation.stacked import Stacked, ratio


def waiting_cases(problem: Problem, history: History) -> Floats:
    """The cases (group, choice set) that could get an offer in the next batch."""
    ready = history.ready(problem.schedule.window)[..., : len(problem.choice_sets) - 1]
    return np.concatenate([history.uninvited[..., None], ready], axis=2)


def find_kinds(cell: Ints, household: Ints, cells: int) -> tuple[Any, Ints]:
    """Sort households, numbered from 0, by the cells that their members are in.

    Returns a sparse table of each kind's members (kind, cell), and each household's kind.
    """
    size, cell = np.bincount(household), cell[np.lexsort([cell, household])]
    starts, kind = size.cumsum() - size, np.zeros(len(size), np.int64)
    for member in range(size.max(initial=0)):  # each further member tells more kinds apart
        larger = np.flatnonzero(size > member)
        key = kind[larger] * cells + cell[starts[larger] + member]
        kind[larger] = kind.max() + 1 + np.unique(key, return_inverse=True)[1]
    _, example, kind = np.unique(kind, return_index=True, return_inverse=True)
    members = sparse.csr_array(
        (np.ones(len(cell)), cell, np.append(starts, len(cell))), (len(size), cells)
    )
    return members[example], kind


def apply(matrix: Any, table: Floats) -> Floats:
    """The product of a sparse matrix with each study's table (study, row, column)."""
    studies, rows, columns = table.shape
    product = matrix @ table.swapaxes(0, 1).reshape(rows, studies * columns)
    return np.ascontiguousarray(product.reshape(-1, studies, columns).swapaxes(0, 1))


@dataclass(frozen=True)
class Households(Stacked):
    """Those that could get an offer now. Options are as in `Problem.choice_sets`."""

    SHARED = ("size", "offers", "allowed", "most_cost", "order")

    problem: Problem
    count: Floats  # (kind,)
    members: Any  # sparse (kind, cell), where a cell is a group and a choice set
    size: Floats  # (kind,)
    offers: Ints  # (kind, option): those of its choice set, and then −1s
    allowed: Mask  # (kind, option): every member may get it
    most_cost: Floats  # (kind, option): for all members. It never falls from option to option
    order: Ints  # (kind,): by choice set, and then by the least that they cost

    @classmethod
    def from_members(cls, problem: Problem, members: Any, count: Floats) -> Self:
        sets, firsts = problem.choice_sets, slice(problem.first_offers)
        choice_set = members.indices[members.indptr[:-1]] % len(sets)
        barred = ~(problem.menu[:, sets] & (sets >= 0)).reshape(-1, sets.shape[1])
        costs = np.maximum.accumulate(problem.most_cost[sets] * (sets >= 0), axis=1)
        fixed = problem.floor * ~problem.adapts
        least = least_cost_per_case(
            problem.menu[:, firsts], fixed[:, firsts], problem.most_cost[firsts]
        )
        size = members.sum(axis=1)
        return cls(
            problem=problem,
            count=count,
            members=members,
            size=size,
            offers=sets[choice_set],
            allowed=members @ barred == 0,
            most_cost=size[:, None] * costs[choice_set],
            order=np.lexsort([members @ least.repeat(len(sets)), choice_set]),
        )

    @classmethod
    def alone(cls, problem: Problem, history: History) -> Self:
        """Every waiting case is a household."""
        count = waiting_cases(problem, history).reshape(len(history.uninvited), -1)
        return cls.from_members(problem, sparse.eye_array(count.shape[1], format="csr"), count)

    def chances(self, per_case: Floats) -> tuple[Floats, Floats]:
        """A household's chance (kind,) of any offer, and then of each (kind, option).

        `per_case` (group, offer) is the chance that a waiting case would have by itself.
        """
        sets = self.problem.choice_sets
        by_cell = (per_case[..., sets] * (sets >= 0)).reshape(len(per_case), -1, sets.shape[1])
        sums = apply(self.members, by_cell)
        selection = np.einsum("skp->sk", sums) / self.size * self.allowed.any(axis=1)
        sums *= self.allowed
        cheapest = self.allowed & (self.allowed.cumsum(axis=1) == 1)
        mix = ratio(sums, np.einsum("skp->sk", sums)[..., None], cheapest)
        return np.where(selection > 1 - WHOLE, 1, selection), mix

    def selected(self, selection: Floats, start: Floats) -> Floats:
        """How many of each kind get an offer, in whole numbers.

        Remainders are carried from kind to kind, from a random `start` between 0 and 1. So rare
        kinds do not all round alike, and each has its planned number on average.
        """
        so_far = (self.count * selection)[:, self.order].cumsum(axis=1)
        whole = np.empty(self.count.shape)
        whole[:, self.order] = np.diff(np.floor(so_far + start[:, None]), prepend=0)
        return np.minimum(whole, self.count)

    def offers_by_group(self, counts: Floats) -> Floats:
        """The offers (group, offer) that some households' offers (kind, option) come to."""
        sets = self.problem.choice_sets
        by_cell = apply(self.members.T, counts).reshape(len(counts), -1, sets.size)
        return by_cell[..., sets.argsort(axis=None)[(sets < 0).sum() :]]
