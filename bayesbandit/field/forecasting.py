"""Hand a study's state to the allocator. Importing this loads numba, which takes a moment."""

from dataclasses import replace

import numpy as np

from bayesbandit.allocation.outlook import Outlook, outlook_of
from bayesbandit.allocation.problem import History, Problem, problem_of
from bayesbandit.allocation.risk import cannot_overspend, overspend_chance
from bayesbandit.field.state import Mask, Places, StudyState
from bayesbandit.money import in_units

NEARLY_ALL_IN = 0.9


def inputs_of(state: StudyState, ages: Places | None = None) -> tuple[Problem, History]:
    """The problem and the history, with batches at some ages: by default, as far as is heard."""
    problem = problem_of(replace(state.study, pay_late=state.takes_late_completes), state.prior)
    problem = problem._replace(budget=problem.budget - in_units(state.lost() + state.held()))
    ages, edges = state.ages if ages is None else ages, problem.delays.edges

    made, lag = state.invitations, np.minimum(state.lags, edges[-1] - 1)
    heard = state.counted & (lag < ages[made.batch])
    lags = np.zeros((len(ages), len(state.offer_names), len(edges) - 1))
    span = np.searchsorted(edges, lag[heard], "right") - 1
    np.add.at(lags, (made.batch[heard], made.offer[heard], span), 1)
    invited = state.count()
    return problem, History(
        uninvited=np.bincount(state.case_groups, state.uninvited, len(state.groups)).astype(float),
        offers=invited,
        ineligible=invited - state.eligible(),
        completes=state.count(state.counted),
        heard=state.count(heard),
        age=ages,
        lags=lags,
        risk_taken=state.risk_taken,
    )


def risk_now(problem: Problem, outlook: Outlook) -> float:
    """The chance that the offers already made pass the budget."""
    no_more = np.zeros(problem.menu.shape)
    if cannot_overspend(problem, outlook, no_more):
        return 0.0
    return overspend_chance(problem, outlook, no_more)


def finished_batches(state: StudyState, outlook: Outlook | None = None) -> Mask:
    """The batches that show a rate: the window has closed, and few late completes are to come."""
    if not state.takes_late_completes:
        return state.window_closed
    outlook = outlook or outlook_of(*inputs_of(state))
    beliefs = outlook.beliefs
    arrived = outlook.delays.arrived[beliefs.scenario].mean(axis=2)  # (component, batch)
    probably = beliefs.weights @ (arrived >= NEARLY_ALL_IN) > 0.5
    return np.asarray(state.window_closed & probably)
