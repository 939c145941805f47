"""Hand a study's state to the allocator. Importing this loads numba, which takes a moment."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Mask, Places
from bayesbandit._util.money import in_units
from bayesbandit.allocation.arrivals.decide import ArrivalProblem, Outlook
from bayesbandit.allocation.arrivals.flow import Flow
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.history import History, OfferLog
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.risk import standing_risk
from bayesbandit.allocation.state import DecisionState
from bayesbandit.field.ledger import accounts, reminders
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import DAY, NO_OFFER, Book
from bayesbandit.field.ledger.dispositions import INELIGIBLE, REJECTED, UNFUNDED
from bayesbandit.field.ledger.state import StudyState

NEARLY_ALL_IN = 0.9
_PERIODS = 24  # into which the time so far is cut, to forecast the flow


def decision_inputs(state: StudyState, ages: Places | None = None) -> tuple[Problem, History]:
    """The problem and the history, with batches at some ages: by default, as far as is heard."""
    if isinstance(state, ArrivalState):
        now = arrivals_outlook(state).state
        return now.problem, now.history
    study = state.study
    if study.pay_late and not state.takes_late_completes:
        in_window = [one for one in study.reminders or () if one.day < study.response_window_days]
        study = replace(study, pay_late=False, reminders=study.reminders and tuple(in_window))
    problem = Problem.from_study(study, state.prior, state.frame)
    set_aside = in_units(accounts.lost(state) + accounts.held(state) + state.reminders.cost)
    history = History.from_log(
        _offer_log(state),
        np.bincount(state.case_groups, state.uninvited, len(state.groups)).astype(float),
        state.risk_taken,
        reminders.ages_as_reminded(state, state.ages if ages is None else ages),
        len(study.all_offers),
        problem.delays.edges,
    )
    to_remind = reminders.unsent_by_batch(state)[None, :, : len(problem.mailings.days)]
    history = replace(history, to_remind=to_remind.astype(float))
    if len(sent := state.reminders.mailings):  # later lists will be as far behind as these were
        lag = np.average(sent.export_lag, weights=sent.cases)
        problem = replace(problem, mailings=problem.mailings._replace(export_lag=lag))
    return replace(problem, budget=problem.budget - set_aside), history


def chance_of_overspending(state: StudyState) -> float:
    """That of the offers made so far."""
    now = DecisionState.from_history(*decision_inputs(state))
    return float(standing_risk(now)[0])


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


def arrivals_outlook(
    state: ArrivalState, book: Book | None = None, problem: ArrivalProblem | None = None
) -> Outlook:
    """Where a study of arrivals stands by a book, which may have moved on from the state."""
    book = book or state.book
    problem = problem or ArrivalProblem.from_study(state.study, state.prior, state.guessed)
    problem = problem.with_budget(book.budget - book.set_aside)
    if not book.arrivals:
        return problem.at_the_start()
    times = np.array([arrival.time for arrival in book.arrivals])
    groups = np.array([arrival.group for arrival in book.arrivals])
    now = max(state.days_recruiting(np.array([book.clock]))[0], 1e-9)
    if len(times) < problem.offers.tuning.least_table:  # the first few say nothing of the pace
        now = max(now, min(len(times) / problem.guess.sum(), 0.01) * problem.days)
    edges = np.linspace(0, now, min(_PERIODS, 1 + len(times) // 10) + 1)
    bins = [edges, np.arange(len(state.groups) + 1)]
    counts = np.histogram2d(state.days_recruiting(times).clip(0, now), groups, bins)[0]
    problem = replace(problem, days=now + max(state.ends_at - book.clock, 0) / DAY)
    flow = Flow(edges[None], counts[None])
    return Outlook.from_history(problem, _by_age(book, problem.offers), flow)


def _by_age(book: Book, problem: Problem) -> History:
    """A book's offers, in a batch for each part of a hold that they have been open for."""
    edges, (groups, offers) = problem.delays.edges, problem.menu.shape
    ticks, tick = int(edges[-1]), book.hold / edges[-1]
    rows = [
        (
            index,
            one.group,
            one.offer,
            one.time,
            (one.finished or one.time + book.hold) - one.time,
            one.counts or one.code == UNFUNDED,
            one.outcome == INELIGIBLE or one.code == REJECTED,
        )
        for index, one in enumerate(book.arrivals)
        if one.offer != NO_OFFER
    ]
    index, group, offer, time, delay, won, wasted = np.array(rows).reshape(-1, 7).T
    # Until an export has covered an offer, its silence says nothing.
    age = ((book.clock - time) // tick).clip(0, ticks - 1) * (not book.by_export)
    age = np.where(index < book.settled, ticks, age).astype(int)
    lag = np.where(won, (delay // tick).clip(0, ticks - 1), -1).astype(int)
    ages, batch = np.unique(age, return_inverse=True)
    none = np.zeros(len(age), int)
    log = OfferLog(batch, group.astype(int), offer.astype(int), lag, wasted > 0, none - 1, none > 0)
    return History.from_log(log, np.zeros(groups), 0, ages, offers, edges)


def finished_batches(state: StudyState, forecast: Forecast | None = None) -> Mask:
    """The batches that show a rate: the window has closed, and few late completes are to come."""
    if not state.takes_late_completes:
        return state.window_closed
    forecast = forecast or Forecast.from_history(*decision_inputs(state))
    arrived = forecast.posterior.by_component(forecast.delays.arrived.mean(axis=3))
    probably = forecast.posterior.average(arrived >= NEARLY_ALL_IN)[0] > 0.5
    return np.asarray(state.window_closed & probably)
