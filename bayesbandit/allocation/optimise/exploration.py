"""Give every offer some chance, at a known price.

The report can compare only offers that had a chance. Each case that gets an offer other than its
group's best loses a little effective sample: its regret. For a given total loss, comparisons are
most precise when each offer's chance goes as 1 / √regret, so dear offers get small chances.
"""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.optimise.supply import Supply
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.stacked import inner, ratio


class _Valued(NamedTuple):
    """A plan at the expected rates. Values are in terms of Σ weight² / completes."""

    plan: Floats
    variance: Floats  # that sum, which the plan minimises
    per_complete: Floats  # (group,): the marginal value of one more
    per_money: Floats
    new_completes: Floats  # the value of all that the plan adds, at the margin


def exploration_floor(supply: Supply, weights: Floats, money: Floats) -> Floats:
    """The least chances (study, group, offer) for a plan that spends `money` on the cases left."""
    problem = supply.problem
    floor = np.tile(problem.floor, (len(money), 1, 1))
    if problem.exploration_cost == 0:
        return floor
    best = _valued(supply, weights, floor, money)
    root_regret, cases = _regrets(supply, best, money)
    allowed = problem.exploration_cost * best.new_completes
    loss_per_scale = inner(problem.menu * cases, root_regret)  # were no chance capped
    scale = ratio(allowed, loss_per_scale)

    # Regrets hold only at the margin: money that seems spare gets dear once exploring has used
    # it up. So plan again with the floor, and rescale it until the true loss is right.
    too_low, too_high = np.zeros(len(money)), np.full(len(money), np.inf)
    left = np.flatnonzero((money > 0) & (scale > 0))
    for _ in range(14):
        if not len(left):
            return floor
        floor[left] = _floor_at(problem, root_regret[left], scale[left])
        variance = _valued(supply[left], weights[left], floor[left], money[left]).variance
        loss = (variance - best.variance[left]) / allowed[left]
        too_high[left[loss > 1]], too_low[left[loss <= 1]] = (
            scale[left[loss > 1]],
            scale[left[loss <= 1]],
        )
        scale[left] /= np.maximum(loss, 0.25)
        unchanged = _floor_at(problem, root_regret[left], scale[left]) == floor[left]
        all_capped = np.isinf(too_high[left]) & unchanged.all(axis=(1, 2))
        left = left[(abs(loss - 1) >= 0.05) & ~all_capped]
        scale = np.where((too_low < scale) & (scale < too_high), scale, (too_low + too_high) / 2)
    floor[left] = _floor_at(problem, root_regret[left], too_low[left])
    return floor


def _floor_at(problem: Problem, root_regret: Floats, scale: Floats) -> Floats:
    cap = problem.tuning.most_of_even * problem.set_shares(problem.menu)
    floor = np.minimum(ratio(scale[:, None, None], root_regret, 1), cap)
    return np.where(problem.adapts & problem.menu, floor, problem.floor)


def _valued(supply: Supply, weights: Floats, floor: Floats, money: Floats) -> _Valued:
    hulls = Hulls(supply, floor)
    plan, multiplier = hulls.solve(weights, money)
    added = np.einsum("srgo,sgo->sg", plan, supply.yields)
    completes = np.maximum(supply.in_hand + added, 1e-9)
    per_complete = (weights / completes) ** 2
    raised = (floor > supply.problem.floor).any(axis=(1, 2))
    penalty = np.where(raised & (hulls.least_cost > money), 2, 1)  # the floor cannot be paid for
    per_money = 1 / np.maximum(multiplier, 1e-9) ** 2  # nothing, if there is more than can be used
    variance = penalty * np.vecdot(per_complete, completes)
    return _Valued(plan, variance, per_complete, per_money, np.vecdot(per_complete, added))


def _regrets(supply: Supply, best: _Valued, money: Floats) -> tuple[Floats, Floats]:
    """The root of each offer's regret for one case; and the cases that could get that offer."""
    problem, intake, firsts = supply.problem, supply.intake, supply.problem.first_offers
    net = best.per_complete[..., None] * supply.yields
    net -= best.per_money[:, None, None] * supply.costs

    def best_in_set() -> Floats:
        sets = problem.choice_sets
        return np.asarray(
            np.where(problem.menu[:, sets] & (sets >= 0), net[..., sets], -np.inf).max(3)
        )

    cases = np.einsum("srgo->sg", best.plan[..., :firsts])[..., None]  # (group, choice set)
    if problem.schedule.has_follow_ups:
        silent = supply.left_silent(supply.yields[:, None])[:, 0]
        will_follow = intake.cases[:, intake.followable].any(axis=(1, 2))[:, None, None]
        net[..., :firsts] += will_follow * silent * best_in_set()[..., 1:].clip(0)
        in_time = best.plan[:, :-1][:, intake.followable, :, :firsts].sum(axis=1)
        cases = np.concatenate([cases, supply.silent[..., :firsts] + in_time * silent], axis=2)
    best_net = best_in_set()
    best_net[..., 1:] = best_net[..., 1:].clip(0)  # a follow-up need not be sent
    regret = (best_net[..., problem.follows + 1] - net).clip(0)

    cost_per_case = money / np.maximum(best.plan.sum(axis=(1, 2, 3)), 1)
    least = problem.tuning.least_regret * ratio(best.new_completes, money)
    regret += least[:, None, None] * (supply.costs + cost_per_case[:, None, None])
    return np.sqrt(regret.clip(0)), cases[..., problem.follows + 1]
