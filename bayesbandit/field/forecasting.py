"""Hand a study's state to the allocator. Importing this loads numba, which takes a moment."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Mask, Places
from bayesbandit._util.money import in_units
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.history import History, OfferLog
from bayesbandit.allocation.problem import Problem
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.state import StudyState

NEARLY_ALL_IN = 0.9


def decision_inputs(state: StudyState, ages: Places | None = None) -> tuple[Problem, History]:
    """The problem and the history, with batches at some ages: by default, as far as is heard."""
    study = replace(state.study, pay_late=state.takes_late_completes)
    problem = Problem.from_study(study, state.prior, state.frame)
    set_aside = in_units(accounts.lost(state) + accounts.held(state))
    history = History.from_log(
        _offer_log(state),
        np.bincount(state.case_groups, state.uninvited, len(state.groups)).astype(float),
        state.risk_taken,
        state.ages if ages is None else ages,
        len(study.all_offers),
        problem.delays.edges,
    )
    return replace(problem, budget=problem.budget - set_aside), history


def _offer_log(state: StudyState) -> OfferLog:
    made, invited = state.offers, len(state.invitations.case)
    followable, followed_after = np.zeros(len(made.case), bool), np.full(len(made.case), -1)
    followable[:invited] = state.followable
    second = invited + np.flatnonzero(~state.wasted[invited:])
    first = made.invitation[second]
    days = state.batch_days[made.batch[second]] - state.batch_days[made.batch[first]]
    followed_after[first] = days.astype(np.int64)
    return OfferLog(
        made.batch, made.group, made.offer, state.lags, state.wasted, followed_after, followable
    )


def finished_batches(state: StudyState, forecast: Forecast | None = None) -> Mask:
    """The batches that show a rate: the window has closed, and few late completes are to come."""
    if not state.takes_late_completes:
        return state.window_closed
    forecast = forecast or Forecast.from_history(*decision_inputs(state))
    arrived = forecast.posterior.by_component(forecast.delays.arrived.mean(axis=3))
    probably = forecast.posterior.average(arrived >= NEARLY_ALL_IN)[0] > 0.5
    return np.asarray(state.window_closed & probably)
