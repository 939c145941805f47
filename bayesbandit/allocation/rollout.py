"""Carry studies on to their last batch: as expected for a projection, or at random for a plan."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.allocation.decide import Batch, decide
from bayesbandit.allocation.history import History
from bayesbandit.allocation.mailings import own_share
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.households import Households
from bayesbandit.allocation.stacked import ratio
from bayesbandit.allocation.state import DecisionState


class Respondents:
    """The cases of some studies, who answer exactly as expected. A subclass may add chance.

    Attributes
    ----------
    rates : ndarray (study, batch, group, offer)
    curve : ndarray (study, day, offer)
        The share of completes that come before each day, up to the horizon. The last axis has
        length 1 if all offers get the same reminders.
    eligible : ndarray (study, group, offer), or a number
    export_lag : int
        The days before each batch of which no outcome is known yet.
    """

    def __init__(
        self,
        problem: Problem,
        rates: Floats,
        curve: Floats,
        eligible: Any = 1.0,
        export_lag: int = 0,
    ) -> None:
        """`curve` (study, day) is that of an offer with every reminder."""
        self.rates, self.curve = rates, own_curves(problem, curve)
        self.eligible, self.export_lag = eligible, export_lag

    def arrived(self, ages: Ints) -> Floats:
        """The share of completes (study, ..., offer) that are in at some ages."""
        return self.curve[:, np.minimum(ages, self.curve.shape[1] - 1)]

    def completes(self, silent: Floats, chance: Floats) -> Floats:
        return silent * chance

    def by_span(self, completes: Floats, shares: Floats) -> Floats:
        return completes[..., None] * shares

    def households(self, problem: Problem, history: History) -> Households:
        """Those that could get an offer now."""
        return Households.alone(problem, history)  # they hardly change the expected sums

    def receive(self, problem: Problem, history: History, batch: Batch, leaving: Floats) -> None:
        """Take note of a batch, whose follow-ups replace the first offers `leaving`."""


def own_curves(problem: Problem, curve: Floats) -> Floats:
    """Each offer's curve (study, day, offer), from that (study, day) with every reminder."""
    mailings, prior = problem.mailings, problem.delays
    if mailings.all_alike:
        return curve[..., None]
    at_parting = curve[:, np.minimum(mailings.parting_days, curve.shape[1] - 1).astype(int)]
    unprompted = prior.unprompted[mailings.counts] @ prior.chances
    return own_share(curve[..., None], at_parting[:, None], unprompted)


def roll_out(
    problem: Problem,
    history: History,
    respondents: Respondents,
    rng: np.random.Generator,
    first: Batch | None = None,
) -> tuple[History, list[Floats]]:
    """Decide and send each batch left, on schedule. The `first` may be decided already.

    Returns the history once all completes are in, and each batch's `probabilities`.
    """
    batch, probabilities = first, []
    for done in range(len(history.age), problem.schedule.batches):
        if batch is None:
            on_schedule = problem.schedule.gap * np.arange(done, 0, -1) - respondents.export_lag
            history = _wait(problem, history, respondents, np.maximum(history.age, on_schedule))
            batch = decide(problem, history, rng, respondents.households(problem, history))
        probabilities.append(batch.probabilities)
        history, batch = _send(problem, history, respondents, batch), None
    return _wait(
        problem, history, respondents, history.age + problem.delays.edges[-1]
    ), probabilities


def offers_to_come(state: DecisionState, first: Batch | None = None) -> Floats:
    """One study's offers (group, offer) in all the batches left, if they turn out as expected.

    Deciding each batch in turn keeps the money held back for risk in view.
    """
    problem, forecast, edges = state.problem, state.forecast, state.problem.delays.edges
    posterior = forecast.posterior
    at_edges = posterior.average(posterior.by_component(forecast.delays.curves))[0]
    curve = np.interp(np.arange(edges[-1] + 1), edges, at_edges)[None]
    rates = np.broadcast_to(posterior.mean, (1, problem.schedule.batches, *problem.menu.shape))
    expected, rng = Respondents(problem, rates, curve, forecast.eligible), np.random.default_rng(0)
    history = roll_out(problem, state.history, expected, rng, first)[0]
    return np.asarray(history.offers[0, len(state.history.age) :].sum(axis=0))


def _wait(problem: Problem, history: History, respondents: Respondents, ages: Ints) -> History:
    """The history at later ages, with the completes that have come by then."""
    edges, completes, lags = problem.delays.edges, history.completes.copy(), history.lags.copy()
    moving = np.flatnonzero(np.minimum(ages, edges[-1]) > history.age)
    days = np.clip(edges, history.age[moving, None], ages[moving, None])
    arrived = respondents.arrived(days)  # (batch, edge, offer)
    was_in, coming = arrived[:, :, :1], arrived[:, :, -1:] - arrived[:, :, :1]
    rates, silent = respondents.rates[:, moving], (history.pending - completes)[:, moving].clip(0)
    new = respondents.completes(silent, ratio(rates * coming, 1 - rates * was_in).clip(0, 1))

    completes[:, moving] += new
    by_span = respondents.by_span(new.sum(axis=2), ratio(np.diff(arrived, axis=2), coming).mT)
    lags[:, moving] += by_span
    mailings, to_remind = problem.mailings, history.to_remind.copy()
    in_time = by_span @ (edges[1:, None] <= mailings.days) * mailings.follow
    to_remind[:, moving] = (to_remind[:, moving] - in_time.sum(axis=2)).clip(0)
    followable = history.followable.copy()
    followable[:, moving] = (followable[:, moving] * (1 - ratio(new, silent))).round()
    observed = np.where((ages > history.age)[:, None, None], completes, history.observed)
    return replace(
        history,
        age=ages,
        completes=completes,
        observed=observed,
        followable=followable,
        lags=lags,
        to_remind=to_remind,
    )


def _send(problem: Problem, history: History, respondents: Respondents, batch: Batch) -> History:
    """The history on the day of a batch, with that batch in it."""
    # The cases that are followed up leave their first batches evenly, in whole numbers.
    ready = (history.followable * (history.age >= problem.schedule.window)[:, None, None]).cumsum(1)
    so_far = ratio(ready * problem.replaced(batch.offers)[:, None], ready[:, -1:]).round()
    leaving = np.diff(so_far, axis=1, prepend=0)
    respondents.receive(problem, history, batch, leaving)
    before, more = history.followed.sum(axis=2), leaving.sum(axis=2)
    days = before * history.followed_after + more * history.age[:, None]

    def extended(table: Floats, row: Any = 0) -> Floats:
        row = np.broadcast_to(row, (len(table), *table.shape[2:]))
        return np.concatenate([table, row[:, None]], axis=1)

    first_offers = batch.offers * (problem.follows < 0)
    return History(
        uninvited=history.uninvited - first_offers.sum(axis=2),
        risk_taken=history.risk_taken + batch.added_risk,
        age=np.append(history.age, 0),
        offers=extended(history.offers, batch.offers),
        ineligible=extended(history.ineligible, batch.offers * (1 - respondents.eligible)),
        completes=extended(history.completes),
        observed=extended(history.observed),
        followable=extended(history.followable - leaving, first_offers * respondents.eligible),
        followed=extended(history.followed + leaving),
        followed_after=extended(ratio(days, before + more)),
        lags=extended(history.lags),
        to_remind=extended(history.to_remind, batch.offers.sum(axis=1) @ problem.mailings.follow),
    )
