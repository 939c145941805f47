"""Decide a table of chances for arrivals. The field, its status and plans all call exactly this.

The rest of the study is planned as for a frame, with the forecast arrivals as its cases. No batch
is cut back for safety, because each offer's money is held as it is made.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.money import in_units
from bayesbandit.allocation.arrivals.flow import Flow, forecast_flow
from bayesbandit.allocation.history import History
from bayesbandit.allocation.objectives.effective_sample import EffectiveSample
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.optimise.supply import Supply
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.rules import RULES
from bayesbandit.allocation.sources.arrivals import ArrivalSource
from bayesbandit.allocation.stacked import Stacked, inner, ratio
from bayesbandit.allocation.state import DecisionState
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

_GOLDEN = (np.sqrt(5) - 1) / 2
_SECTIONS = 9  # which finds the best number of clicks to about 1%
_FEWEST = 1e-3  # arrivals to come in a group, so that each has chances even at the very end


@dataclass(frozen=True)
class ArrivalProblem:
    """What all the studies of one design with arrivals share."""

    offers: Problem  # whose costs leave the clicks out, and whose days are parts of a hold
    guess: Floats  # (group,): how many would come in all
    days: float
    hold: float  # in days
    click: float

    @classmethod
    def from_study(
        cls, study: Study, prior: Prior, guessed: Frame, tuning: Tuning | None = None
    ) -> Self:
        assert study.arrivals
        tuning = tuning or Tuning()
        in_batches = replace(
            study,
            arrivals=None,
            entry_page=None,
            batches=round(1 / tuning.table_share),
            response_window_days=tuning.ticks_in_a_hold,
            pay_late=False,
            overspend_risk=0,
        )
        problem = Problem.from_study(in_batches, prior, guessed, tuning)
        problem = replace(problem, per_invitation=0 * problem.per_invitation)
        days, hold = study.arrivals.days, study.arrivals.hold_minutes / 1440
        return cls(problem, guessed.cases, days, hold, in_units(study.contact_cost))

    def with_budget(self, budget: float) -> Self:
        return replace(self, offers=replace(self.offers, budget=budget))

    def at_the_start(self) -> "Outlook":
        """Where one study stands before anyone has come."""
        nobody = Flow(np.zeros((1, 1)), np.zeros((1, 0, len(self.guess))))
        return Outlook.from_history(self, self.offers.before_any_batch(self.guess), nobody)


@dataclass(frozen=True)
class Outlook(Stacked):
    """Where some studies stand. The cases left in `state` are the arrivals worth their clicks."""

    state: DecisionState
    seen: Floats  # (group,)
    to_come: Flow  # if recruiting goes on to the last day

    @classmethod
    def from_history(cls, problem: ArrivalProblem, history: History, past: Flow) -> Self:
        to_come = forecast_flow(past, problem.guess, problem.days, problem.offers.tuning)
        seen, source = past.total, ArrivalSource(past.total, problem.click)
        state = DecisionState.from_history(replace(problem.offers, source=source), history)
        return cls.from_state(state, seen, to_come, problem)

    @classmethod
    def from_state(
        cls, state: DecisionState, seen: Floats, to_come: Flow, problem: ArrivalProblem
    ) -> Self:
        if not problem.click:
            return cls(_with_cases(state, seen, to_come, problem.hold), seen, to_come)
        return cls(_with_best_stop(state, seen, to_come, problem), seen, to_come)

    @property
    def wanted(self) -> Floats:
        """The arrivals (group,) that the plan counts on."""
        return self.state.history.uninvited

    @property
    def table_size(self) -> Floats:
        """For how many arrivals a table of chances that is decided now should serve."""
        tuning, seen, rest = self.state.problem.tuning, self.seen.sum(1), self.wanted.sum(1)
        size = np.minimum(tuning.table_share_of_past * seen, tuning.table_share_of_rest * rest)
        return np.minimum(size, tuning.table_share * (seen + rest)).clip(tuning.least_table)

    @property
    def offers_to_come(self) -> Floats:
        """The plan (group, offer) at the expected rates."""
        return Planner.from_state(self.state).batch() * self.state.problem.schedule.batches

    def chances(self, rng: np.random.Generator | None = None) -> Floats:
        """An arrival's chance (group, offer) of each offer. With the rest, it is turned away.

        Without `rng` they are those at the expected rates, whatever the study's rule.
        """
        state, problem = self.state, self.state.problem
        planner = Planner.from_state(state)
        batch = RULES[problem.rule].propose(state, planner, rng) if rng else planner.batch()
        offers = batch * problem.schedule.batches
        average = offers.sum(axis=(1, 2)) / self.wanted.sum(axis=1)
        # If the plan has no money, what comes free after all goes to whoever comes.
        least = np.where(average > 0, problem.tuning.least_selection * average, 1)
        chances = offers / self.wanted[..., None]
        chances /= np.maximum(chances.sum(axis=2, keepdims=True), 1 / problem.tuning.early_intake)
        missing = (least[:, None, None] - chances.sum(axis=2, keepdims=True)).clip(0)
        free = (1 - planner.floor.sum(axis=2, keepdims=True)).clip(0)
        return np.asarray(chances + missing * (planner.floor + free * state.supply.cheapest))


def export_gap(outlook: Outlook, chances: Floats) -> Floats:
    """The days between exports at which open offers would hold too much of the free money.

    It is infinite if all that are still to be made would hold less.
    """
    state, flow = outlook.state, outlook.to_come
    held = np.einsum("spg,sgo,o->sp", flow.counts, chances, state.problem.per_complete)
    most = state.free_money.clip(0) * state.problem.tuning.held_between_exports
    so_far, days = np.pad(held.cumsum(axis=1), [(0, 0), (1, 0)]), flow.edges - flow.edges[:, :1]
    return np.array(
        [np.interp(*study, right=np.inf) for study in zip(most, so_far, days, strict=True)]
    )


def _with_cases(state: DecisionState, seen: Floats, flow: Flow, hold: float) -> DecisionState:
    """The same state with other arrivals to come. Raking starts from all who will have come."""
    history, problem = replace(state.history, uninvited=flow.total.clip(_FEWEST)), state.problem
    targets = replace(problem.targets, size=seen + history.uninvited)
    problem = replace(problem, targets=targets, objective=EffectiveSample(targets, problem.tuning))
    supply = Supply.from_forecast(problem, history, state.forecast)
    state = DecisionState(problem, history, state.forecast, supply)
    overhead = supply.intake.overhead + state.free_money.clip(0) * _share_held(supply, flow, hold)
    return replace(state, supply=replace(supply, intake=replace(supply.intake, overhead=overhead)))


def _share_held(supply: Supply, flow: Flow, hold: float) -> Floats:
    """The share of the money that a plan cannot count on, since silent offers will be holding it.

    It is small in a steady flow, and large when most people come within one hold.
    """
    counts, ends = flow.counts.sum(axis=2), flow.edges[:, 1:]
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    recent = ratio(ends[:, None] - ends[..., None] + hold, np.diff(flow.edges)[:, None]).clip(0, 1)
    still_open = np.vecdot(np.tril(recent), shares[:, None])  # at the end of each period
    offers = supply.intake.cases[:, 0, :, None] * supply.problem.menu
    rate = ratio(inner(offers, supply.yields), offers.sum(axis=(1, 2)), 1)[:, None]
    peak = (shares.cumsum(axis=1) + still_open * (1 - rate) / rate).max(axis=1)
    return np.asarray(1 - 1 / np.maximum(peak, 1))


def _with_best_stop(
    state: DecisionState, seen: Floats, flow: Flow, problem: ArrivalProblem
) -> DecisionState:
    """Weigh more clicks against more pay, by golden-section search for the number to buy."""

    def stopping_after(count: Floats) -> DecisionState:
        return _with_cases(state, seen, flow.first(count), problem.hold)

    def variance(count: Floats) -> Floats:
        trial = stopping_after(count)
        plan = Hulls(trial.supply, trial.problem.floor).solve(weights, trial.free_money)[0]
        completes = trial.supply.in_hand + np.vecdot(plan.sum(axis=1), trial.supply.yields)
        return np.asarray((weights**2 / np.maximum(completes, 1e-9)).sum(axis=1))

    affordable = stopping_after(np.zeros(len(seen))).free_money.clip(0) / problem.click
    near, far = 0 * affordable, np.minimum(flow.total.sum(axis=1), affordable)
    weights = stopping_after(far / 2).objective_weights()
    best = _GOLDEN * far  # always that part of the way from the near end to the far one
    least = variance(best)
    for _ in range(_SECTIONS):
        other = near + far - best
        its_variance = variance(other)
        is_better = its_variance < least
        near, far = np.where(is_better, near, far), np.where(is_better, best, other)
        best, least = np.where(is_better, other, best), np.minimum(its_variance, least)
    return stopping_after(best)
