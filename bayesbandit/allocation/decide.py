"""Decide a batch. The field, its projections and plans all call exactly this."""

from dataclasses import dataclass

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.history import History
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.households import Households, waiting_cases
from bayesbandit.allocation.release.risk import batch_risk, standing_risk
from bayesbandit.allocation.release.rounding import WHOLE, rounded, rounding_margin
from bayesbandit.allocation.rules import RULES
from bayesbandit.allocation.stacked import Stacked, inner, ratio
from bayesbandit.allocation.state import DecisionState

_MOST_HALVINGS = 23
_NEAR_ENOUGH = 0.9


@dataclass(frozen=True)
class Batch(Stacked):
    """A decision. The households of a kind take its offers in random order."""

    offers: Floats  # (group, offer): whole numbers
    selection: Floats  # (group, choice set): a waiting case's chance of getting an offer
    probabilities: Floats  # (group, offer): and then its chance of each
    household_offers: Floats  # (kind, option): the households that get it
    household_probabilities: Floats  # (kind, option)
    risk: Floats  # the chance of overspending, should no more be done than must be
    added_risk: Floats  # the part of it that earlier offers did not bring


@dataclass(frozen=True)
class _Release(Stacked):
    """Shares proposals among households, always with the same rounding of their totals."""

    state: DecisionState
    households: Households
    waiting: Floats  # (group, offer): the cases that could get it
    start: Floats  # of the carried remainders

    def counts(self, proposal: Floats) -> tuple[Floats, Floats]:
        """The households (kind, option) expected to get each offer, and their chances of it."""
        selection, chances = self.households.chances(ratio(proposal, self.waiting))
        return self.households.selected(selection, self.start)[..., None] * chances, chances

    def risk(self, proposal: Floats) -> Floats:
        counts = self.counts(proposal)[0]
        margin = rounding_margin(counts, self.households.most_cost)
        return batch_risk(self.state, self.households.offers_by_group(counts), margin)


def decide(
    problem: Problem,
    history: History,
    rng: np.random.Generator,
    households: Households | None = None,
) -> Batch:
    """Plan the rest of each study, and release as much of that plan as is due and safe.

    Without `households`, every case lives alone.
    """
    state, waiting = DecisionState.from_history(problem, history), waiting_cases(problem, history)
    households = households or Households.alone(problem, history)
    start = rng.uniform(1e-6, 1 - 1e-6, len(waiting))
    release = _Release(state, households, waiting[..., problem.follows + 1], start)
    planner = Planner.from_state(state)
    proposal = RULES[problem.rule].propose(state, planner, rng)
    before = standing_risk(state)
    proposal, risk = _safe_part(release, planner, proposal, _allowed_risk(state, proposal, before))

    counts, household_probabilities = release.counts(proposal)
    counts = rounded(counts, households.most_cost, rng)
    offers = households.offers_by_group(counts)
    # A group with no waiting case shows the others' selection, and one with no offer even chances.
    planned = proposal @ problem.in_set
    overall = ratio(planned.sum(axis=1, keepdims=True), waiting.sum(axis=1, keepdims=True))
    selection = ratio(planned, waiting, overall)
    return Batch(
        offers=offers,
        selection=np.where(selection > 1 - WHOLE, 1, selection),
        probabilities=ratio(
            proposal, problem.set_totals(proposal), problem.set_shares(problem.menu)
        ),
        household_offers=counts,
        household_probabilities=household_probabilities,
        risk=risk * offers.any(axis=(1, 2)),
        added_risk=(risk - before).clip(0) * offers.any(axis=(1, 2)),
    )


def _safe_part(
    release: _Release, planner: Planner, proposal: Floats, allowed: Floats
) -> tuple[Floats, Floats]:
    """Bisect for the largest part of a proposal that is safe; and give its risk.

    Mandatory cases get their cheapest offers even if nothing is safe.
    """
    problem = release.state.problem
    best, risk = proposal.copy(), release.risk(proposal)
    left = np.flatnonzero(risk > allowed)
    if not len(left):
        return best, risk
    release, planner = release[left], planner[left]
    best[left] = release.state.least_batch
    risk[left] = release.risk(best[left])

    safe, unsafe = np.zeros(len(best)), np.ones(len(best))
    goes_on = risk[left] <= problem.tuning.certain_overspend
    for _ in range(_MOST_HALVINGS):
        if not goes_on.any():
            break
        if not goes_on.all():
            left, release, planner = left[goes_on], release[goes_on], planner[goes_on]
        part = (safe + unsafe)[left] / 2
        batch = RULES[problem.rule].cheaper(planner, proposal[left], part)
        its_risk = release.risk(batch)
        is_safe = its_risk <= allowed[left]
        found = left[is_safe]
        best[found], risk[found], safe[found] = batch[is_safe], its_risk[is_safe], part[is_safe]
        unsafe[left[~is_safe]] = part[~is_safe]
        # Near the allowed risk, the rest of it would buy next to nothing.
        goes_on = ((unsafe - safe >= 1e-3 * unsafe) & (risk <= _NEAR_ENOUGH * allowed))[left]
    return best, risk


def _allowed_risk(state: DecisionState, proposal: Floats, before: Floats) -> Floats:
    """What the batches add to the risk sums to the study's. Most is kept for the last.

    The risk `before` a batch was charged to earlier ones. While little is known it may be more
    than an early batch's share, and is no reason to send nothing.
    """
    unused = (state.problem.risk - state.history.risk_taken).clip(0)
    if not state.batches_after:
        return unused
    share = state.problem.tuning.early_risk_share / state.batches_after
    if state.supply.intake.mandatory_now > 0:
        # A release cannot be put off, so one that takes much of the money gets more of the risk.
        of_the_money = ratio(inner(proposal, state.supply.costs), state.free_money)
        share = np.maximum(share, np.minimum(of_the_money, 1) ** 2 / 2)
    return np.asarray(np.minimum(before + unused * share, unused))
