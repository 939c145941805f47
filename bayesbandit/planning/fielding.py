"""Field a design on a possible wave, through the same decision that real batches get."""

from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.allocation.solver import hulls_of, solve
from bayesbandit.numerics.jit import Floats, kernel
from bayesbandit.numerics.streams import Stream, uniform


class Wave(NamedTuple):
    """The truth that a design is fielded in."""

    cases: Floats  # (group,)
    rates: Floats  # (batch, group, offer)
    delays: Floats  # (offer, day): the share of completes that come before each day


class Fielded(NamedTuple):
    """A whole study. Each table is (batch, group, offer)."""

    offers: Floats
    completes: Floats
    probabilities: Floats


@kernel
def field_wave(problem: Problem, wave: Wave, stream: Stream) -> Fielded:
    """Run one study. Outcomes are recorded before each batch."""
    batches, groups, offers = shape = wave.rates.shape
    study = Fielded(np.zeros(shape), np.zeros(shape), np.zeros(shape))
    heard, nobody, age = np.zeros(shape), np.zeros(shape), np.zeros(batches, np.int64)
    lags = np.zeros((batches, offers, len(problem.delays.edges) - 1))
    on_their_way = [(0, 0, 0, 0)][:0]  # completes not yet heard of: batch, group, offer, lag
    uninvited, risk_taken = wave.cases.copy(), 0.0
    for now in range(batches):
        for batch in range(now):
            age[batch] += problem.days_between_batches
        for batch, group, offer, lag in on_their_way:
            if lag < age[batch]:
                heard[batch, group, offer] += 1
                lags[batch, offer, np.searchsorted(problem.delays.edges, lag, "right") - 1] += 1
        on_their_way = [each for each in on_their_way if each[3] >= age[each[0]]]

        so_far = heard[:now]
        history = History(
            uninvited,
            study.offers[:now],
            nobody[:now],
            so_far,
            so_far,
            age[:now],
            lags[:now],
            risk_taken,
        )
        decision = decide(problem, history, stream)
        risk_taken += decision.risk
        for group in range(groups):
            for offer in range(offers):
                cell, invited = (now, group, offer), decision.offers[group, offer]
                study.offers[cell] = invited
                study.probabilities[cell] = decision.probabilities[group, offer]
                uninvited[group] -= invited
                delays = wave.delays[offer]
                for _ in range(int(invited)):
                    if uniform(stream) < wave.rates[cell]:
                        study.completes[cell] += 1
                        lag = int(np.searchsorted(delays, uniform(stream), "right")) - 1
                        on_their_way.append((now, group, offer, lag))
    return study


def best_offers(problem: Problem, cases: Floats, rates: Floats) -> Floats:
    """The invitations (group, offer) that are best in expectation when the rates are known."""
    hulls = hulls_of(problem, problem.floor, rates[None])
    return solve(hulls, cases, np.zeros(len(cases)), problem.budget)[0]
