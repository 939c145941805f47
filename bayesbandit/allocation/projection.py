"""Where a study will end, if the batches still to come turn out as expected."""

from typing import Any

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.allocation.decide import Batch, decide
from bayesbandit.allocation.history import History, no_homes
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.situation import situation_of
from bayesbandit.bandits.streams import new_streams


def offers_to_come(problem: Problem, history: History, outlook: Outlook) -> Floats:
    """The offers (group, offer) of all the batches left.

    Deciding each batch in turn keeps the money held back for risk in view.
    """
    curve = outlook.beliefs.weights @ outlook.delays.curves[outlook.beliefs.scenario]
    stream, total = new_streams(0), np.zeros(problem.menu.shape)
    history = history._replace(homes=no_homes())  # they hardly change the sums
    for done in range(len(history.age), problem.batches):
        ages = np.maximum(history.age, problem.days_between_batches * np.arange(done, 0, -1))
        history = _aged(history, ages, problem.delays.edges, curve, outlook.beliefs.mean)
        batch = decide(problem, history, stream)
        history = _with_follow_ups(problem, history, batch.offers)
        history = _with_batch(problem, history, batch.offers, batch.risk, outlook.eligible)
        total += batch.offers
    return total


def never_invited(problem: Problem, history: History, batch: Batch) -> int:
    """How many cases will be left at the end, if `batch` goes out now."""
    outlook = situation_of(problem, history).outlook
    history = _with_follow_ups(problem, history, batch.offers)
    history = _with_batch(problem, history, batch.offers, batch.risk, outlook.eligible)
    later = offers_to_come(problem, history, outlook)[:, : problem.first_offers]
    return int(history.uninvited.sum() - later.sum())


def _aged(history: History, ages: Ints, edges: Ints, curve: Floats, rates: Floats) -> History:
    """The history at later ages, with the completes that are expected by then."""
    was_in, will_be_in = (np.interp(days, edges, curve)[:, None] for days in (history.age, ages))
    by_span = np.diff(np.clip(curve, was_in, will_be_in), axis=1)  # (batch, span)
    per_case = rates / (1 - rates * was_in[..., None])  # (batch, group, offer), per share arriving
    silent = history.offers - history.ineligible - history.completes - history.followed
    silent, answering = silent.clip(0), per_case * by_span.sum(axis=1)[:, None, None]
    completes = history.completes + silent * answering
    return history._replace(
        completes=completes,
        heard=np.where((ages > history.age)[:, None, None], completes, history.heard),
        followable=(history.followable * (1 - answering)).round(),
        age=ages,
        lags=history.lags + (silent * per_case).sum(axis=1)[:, :, None] * by_span[:, None, :],
    )


def _with_follow_ups(problem: Problem, history: History, offers: Floats) -> History:
    """Take the cases that are followed up out of their first batches, evenly."""
    ready = history.followable * (history.age >= problem.window)[:, None, None]
    wanted = offers @ (problem.follows[:, None] == np.arange(offers.shape[1]))
    leaving = ready * wanted / np.maximum(ready.sum(axis=0), 1)
    before, more = history.followed.sum(axis=1), leaving.sum(axis=1)
    days = before * history.followed_after + more * history.age[:, None]
    return history._replace(
        followable=history.followable - leaving,
        followed=history.followed + leaving,
        followed_after=days / np.maximum(before + more, 1e-9),
    )


def _with_batch(
    problem: Problem, history: History, offers: Floats, risk: float, eligible: Floats
) -> History:
    def extended(array: np.ndarray, row: object = 0) -> np.ndarray:
        return np.concatenate([array, np.full((1, *array.shape[1:]), row, array.dtype)])

    first_offers = offers * (problem.follows < 0)
    nothing_yet = ("completes", "heard", "followed", "followed_after", "age", "lags")
    empty_rows: Any = {name: extended(getattr(history, name)) for name in nothing_yet}
    return history._replace(
        uninvited=history.uninvited - first_offers.sum(axis=1),
        offers=extended(history.offers, offers),
        ineligible=extended(history.ineligible, offers * (1 - eligible)),
        followable=extended(history.followable, first_offers * eligible),
        risk_taken=history.risk_taken + risk,
        **empty_rows,
    )
