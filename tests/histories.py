"""Priors, histories and waves for testing the allocator without a ledger. All are made up."""

import numpy as np

import bayesbandit as bb
from bayesbandit.allocation.forecast.delay_prior import horizon
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.respondents import SharedHouseholds
from bayesbandit.planning.simulator import Simulator
from bayesbandit.study.frame_summary import Frame

MEANS = np.array([[[0.1, 0.2, 0.4], [0.3, 0.35, 0.4]], [[0.2, 0.3, 0.5], [0.4, 0.5, 0.6]]])
PRIOR = bb.Prior(["young", "old"], [0, 2.5, 10], [0.6, 0.4], 60 * MEANS, 60 * (1 - MEANS))


def history(problem, offers=0.0, rates=0.0, ages=(7,), arrived=lambda days: days > 0, cases=200):
    """One study's batches of `offers` a cell, whose completes have come exactly as expected.

    `arrived` gives the share of completes that are in after some days, for all offers or each.
    """
    ages, edges = np.array(ages, dtype=np.int64), problem.delays.edges
    made = np.zeros((len(ages), *problem.menu.shape)) + offers
    by_edge = arrived(np.minimum(edges, ages[:, None])[:, None, :]) * np.ones((made.shape[2], 1))
    lags = (made * rates).sum(axis=1)[..., None] * np.diff(by_edge, axis=2)
    heard = made * rates * by_edge[:, None, :, -1]
    none, uninvited = 0 * made, np.full(made.shape[1], float(cases))
    silent = (made - heard).round() * (problem.follows < 0)
    tables = [table[None] for table in (made, none, heard, heard, silent, none, none.sum(1), lags)]
    is_ahead = ages[:, None] < problem.mailings.days
    to_remind = (made - heard).sum(axis=1) @ problem.mailings.follow * is_ahead
    return History(uninvited[None], np.zeros(1), ages, *tables, to_remind[None])


def exponential(mean):
    return lambda days: 1 - np.exp(-np.maximum(days, 0) / mean)


def simulator(design, waves, arrived=exponential(2), cases=200, frame=None):  # noqa: B008
    curve, frame = arrived(np.arange(horizon(design) + 1.0)), frame or Frame.from_counts(design)
    cases = frame.cases if frame.members else np.full(len(design.groups), float(cases))
    households = SharedHouseholds.from_frame(frame)
    return Simulator(cases, households, np.array(waves), curve[None] / curve[-1], seed=1)


def fielded(design, prior, waves, *delays, frame=None, **cases):
    """A whole study on each wave."""
    problem = Problem.from_study(design, prior, frame)
    return simulator(design, waves, *delays, frame=frame, **cases).studies(problem)


def bills(design, studies):
    """What each study cost, as a share of the budget."""
    sent = [float(offer.contact_cost + offer.sent) for offer in design.all_offers]
    fee = 1 + float(design.fee_percent or 0) / 100
    promised = [fee * float(offer.promised) for offer in design.all_offers]
    spent = (studies.offers * sent + studies.completes * promised).sum(axis=(1, 2, 3))
    spent += studies.reminded.sum(axis=1) @ [float(one.cost) for one in design.reminders or ()]
    return spent / float(design.budget)
