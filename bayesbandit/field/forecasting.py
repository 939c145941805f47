"""Hand a study's state to the allocator. Importing this loads numba, which takes a moment."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Mask, Places
from bayesbandit._util.money import in_units
from bayesbandit.allocation.history import History, Roll, history_of, no_homes
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import Problem, problem_of
from bayesbandit.allocation.risk import risk_of
from bayesbandit.allocation.situation import Situation, situation_of
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.state import StudyState

NEARLY_ALL_IN = 0.9


def inputs_of(state: StudyState, ages: Places | None = None) -> tuple[Problem, History]:
    """The problem and the history, with batches at some ages: by default, as far as is heard."""
    study = replace(state.study, pay_late=state.takes_late_completes)
    problem = problem_of(study, state.prior, state.frame)
    set_aside = in_units(accounts.lost(state) + accounts.held(state))
    problem = problem._replace(budget=problem.budget - set_aside)
    ages = state.ages if ages is None else ages
    uninvited = np.bincount(state.case_groups, state.uninvited, len(state.groups)).astype(float)
    return problem, history_of(problem, _roll(state), uninvited, ages, state.risk_taken, no_homes())


def standing_of(state: StudyState) -> tuple[Problem, Situation]:
    """The problem, and all that follows from the history as far as it is heard."""
    problem, history = inputs_of(state)
    return problem, situation_of(problem, history)


def _roll(state: StudyState) -> Roll:
    made, invited = state.offers, len(state.invitations.case)
    followable, followed_after = np.zeros(len(made.case), bool), np.full(len(made.case), -1)
    followable[:invited] = state.followable
    second = invited + np.flatnonzero(~state.wasted[invited:])
    first = made.invitation[second]
    days = state.batch_days[made.batch[second]] - state.batch_days[made.batch[first]]
    followed_after[first] = days.astype(np.int64)
    return Roll(
        made.batch, made.group, made.offer, state.lags, state.wasted, followed_after, followable
    )


def risk_now(problem: Problem, now: Situation) -> float:
    """The chance that the offers already made pass the budget."""
    no_more_releases = now._replace(supply=now.supply._replace(released_later=0.0))
    return risk_of(problem, no_more_releases, np.zeros(problem.menu.shape), 0.0)


def finished_batches(state: StudyState, outlook: Outlook | None = None) -> Mask:
    """The batches that show a rate: the window has closed, and few late completes are to come."""
    if not state.takes_late_completes:
        return state.window_closed
    outlook = outlook or standing_of(state)[1].outlook
    beliefs = outlook.beliefs
    arrived = outlook.delays.arrived[beliefs.scenario].mean(axis=2)  # (component, batch)
    probably = beliefs.weights @ (arrived >= NEARLY_ALL_IN) > 0.5
    return np.asarray(state.window_closed & probably)
