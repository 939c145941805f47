"""Priors, histories and waves for testing the allocator without a ledger. All are made up."""

import numpy as np

import bayesbandit as bb
from bayesbandit.allocation.delay_prior import horizon_of
from bayesbandit.allocation.history import History, no_homes
from bayesbandit.allocation.problem import problem_of
from bayesbandit.bandits.streams import new_streams
from bayesbandit.planning.fielding import Wave, field_wave, first_batch

MEANS = np.array([[[0.1, 0.2, 0.4], [0.3, 0.35, 0.4]], [[0.2, 0.3, 0.5], [0.4, 0.5, 0.6]]])
PRIOR = bb.Prior(["young", "old"], [0, 2.5, 10], [0.6, 0.4], 60 * MEANS, 60 * (1 - MEANS))


def history(problem, offers=0.0, rates=0.0, ages=(7,), arrived=lambda days: days > 0, cases=200):
    """Batches of `offers` a cell, whose completes have come exactly as expected.

    `arrived` gives the share of completes that are in after some days, for all offers or each.
    """
    ages, edges = np.array(ages, dtype=np.int64), problem.delays.edges
    made = np.zeros((len(ages), *problem.menu.shape)) + offers
    by_edge = arrived(np.minimum(edges, ages[:, None])[:, None, :]) * np.ones((made.shape[2], 1))
    lags = (made * rates).sum(axis=1)[..., None] * np.diff(by_edge, axis=2)
    heard = made * rates * by_edge[:, None, :, -1]
    none, uninvited = 0 * made, np.full(made.shape[1], float(cases))
    silent = (made - heard).round() * (problem.follows < 0)
    return History(
        uninvited,
        made,
        none,
        heard,
        heard,
        silent,
        none,
        none.sum(axis=1),
        ages,
        lags,
        0.0,
        no_homes(),
    )


def exponential(mean):
    return lambda days: 1 - np.exp(-np.maximum(days, 0) / mean)


def fielded(design, prior, waves, arrived=exponential(2), cases=200):  # noqa: B008
    """A whole study on each wave."""
    problem, curve = problem_of(design, prior), arrived(np.arange(horizon_of(design) + 1.0))
    curve /= curve[-1]  # of the completes that count
    delays = np.tile(curve, (len(design.all_offers), 1))
    frame = np.full(len(design.groups), float(cases))
    truths = [
        Wave(frame, np.tile(own, (design.batches, 1, 1)), delays, no_homes()) for own in waves
    ]
    streams = new_streams(1, len(waves))
    return [
        field_wave(problem, truth, first_batch(problem, frame, no_homes(), stream), stream)
        for truth, stream in zip(truths, streams, strict=True)
    ]


def bills(design, studies):
    """What each study cost, as a share of the budget."""
    sent = [float(offer.contact_cost + offer.sent) for offer in design.all_offers]
    promised = [float(offer.promised) for offer in design.all_offers]
    spent = [(study.offers * sent + study.completes * promised).sum() for study in studies]
    return np.array(spent) / float(design.budget)
