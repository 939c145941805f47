"""Where a study will end, if the batches still to come turn out as expected."""

import numpy as np

from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.numerics.jit import Floats, Ints
from bayesbandit.numerics.streams import new_streams


def offers_to_come(problem: Problem, history: History, outlook: Outlook) -> Floats:
    """The invitations (group, offer) of all the batches left.

    Deciding each batch in turn keeps the money held back for risk in view.
    """
    curve = outlook.beliefs.weights @ outlook.delays.curves[outlook.beliefs.scenario]
    stream, total = new_streams(0), np.zeros(problem.menu.shape)
    for done in range(len(history.age), problem.batches):
        ages = np.maximum(history.age, problem.days_between_batches * np.arange(done, 0, -1))
        history = _aged(history, ages, problem.delays.edges, curve, outlook.beliefs.mean)
        batch = decide(problem, history, stream)
        history = _with_batch(history, batch.offers, batch.risk, outlook.eligible)
        total += batch.offers
    return total


def _aged(history: History, ages: Ints, edges: Ints, curve: Floats, rates: Floats) -> History:
    """The history at later ages, with the completes that are expected by then."""
    was_in, will_be_in = (np.interp(days, edges, curve)[:, None] for days in (history.age, ages))
    by_span = np.diff(np.clip(curve, was_in, will_be_in), axis=1)  # (batch, span)
    silent = history.offers - history.ineligible - history.completes
    per_share = silent * rates / (1 - rates * was_in[..., None])  # (batch, group, offer)
    completes = history.completes + per_share * by_span.sum(axis=1)[:, None, None]
    heard = np.where((ages > history.age)[:, None, None], completes, history.heard)
    lags = history.lags + per_share.sum(axis=1)[:, :, None] * by_span[:, None, :]
    return history._replace(completes=completes, heard=heard, age=ages, lags=lags)


def _with_batch(history: History, offers: Floats, risk: float, eligible: Floats) -> History:
    def extended(array: np.ndarray, row: object = 0) -> np.ndarray:
        return np.concatenate([array, np.full((1, *array.shape[1:]), row, array.dtype)])

    return History(
        uninvited=history.uninvited - offers.sum(axis=1),
        offers=extended(history.offers, offers),
        ineligible=extended(history.ineligible, offers * (1 - eligible[:, None])),
        completes=extended(history.completes),
        heard=extended(history.heard),
        age=extended(history.age),
        lags=extended(history.lags),
        risk_taken=history.risk_taken + risk,
    )
