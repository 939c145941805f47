"""How long do completes take? Learned from the days on which they have come so far.

Of the completes that came by the end of some span of days, the share that came within that span
does not depend on the response rate. So every batch that is old enough gives a binomial count
for that share, and these counts weigh the prior's curves. (This is the reverse-time hazard, the
usual way to learn delays that are cut off by the present.)
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.allocation.forecast.evidence import log_evidence
from bayesbandit.allocation.history import History
from bayesbandit.allocation.mailings import own_share
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.stacked import Stacked, inner, ratio


@dataclass(frozen=True)
class Delays(Stacked):
    """What is believed about delays now, as a few scenarios from quick to slow."""

    chances: Floats  # (scenario,): going by the completes' dates alone
    curves: Floats  # (scenario, edge): the share of completes that come before each edge
    arrived: Floats  # (scenario, batch, offer): the share of completes that are in
    until_followed: Floats  # the same, on the day that a follow-up took the offer's place
    relative_error: Floats  # of that share, within a scenario
    before_reminder: Floats  # (scenario, offer, reminder): the share of completes that save it
    reminder_error: Floats  # of that share, within a scenario


class _SpanCounts(NamedTuple):
    """Completes (batch, offer, span), in the spans that their batch has lived through."""

    within: Floats
    before: Floats


class _Curves(NamedTuple):
    """Each of the prior's curves, fitted to the days seen, with each size of surge to come.

    A curve is (fitted + added × surge) / total. They are too many to be worth writing out.
    """

    chances: Floats  # (size, curve)
    fitted: Floats  # (edge, curve)
    surge: Floats  # (edge, curve): the share of a surge that comes between now and each edge
    added: Floats  # (size, curve), for all studies
    total: Floats  # (size, curve)
    is_odd: Floats  # (span,): the chance that each span seen, after the first, ignores the curve

    def at(self, weights: Floats) -> Floats:
        """Each curve's sum (size, curve) over its edges, with some weights (edge,)."""
        fitted, surge = (weights[:, None] @ part for part in (self.fitted, self.surge))
        return np.asarray((fitted + self.added * surge) / self.total)

    def mixed(self, weights: Floats) -> Floats:
        """Sums (mix, edge) of the curves, with some weights (mix, size, curve)."""
        fitted = np.einsum("smzc,szc->smc", weights, 1 / self.total)
        surge = np.einsum("smzc,szc->smc", weights, self.added / self.total)
        return np.asarray(fitted @ self.fitted.mT + surge @ self.surge.mT)


def edge_weights(edges: Ints, ages: ArrayLike) -> Floats:
    """Weights (..., edge) that interpolate a curve at some ages in days."""
    passed = ((np.asarray(ages)[..., None] - edges[:-1]) / np.diff(edges)).clip(0, 1)
    return np.asarray(-np.diff(passed, prepend=1, append=0))


def forecast_delays(problem: Problem, history: History) -> Delays:
    """Sum up the possible curves by what matters: how many of the completes are in."""
    prior, (studies, batches, _, offers) = problem.delays, history.offers.shape
    is_over, mailings = history.age >= prior.edges[-1], problem.mailings
    is_unheard = (history.age == 0) & (problem.risk == 0 and not history.lags.any())
    if (is_over | is_unheard).all() and not len(mailings.days):  # the delays decide nothing
        arrived = np.zeros((studies, 1, batches, offers)) + is_over[:, None]
        mean = np.tile(prior.curves @ prior.chances, (studies, 1, 1))
        exact, no_reminders = np.zeros(studies), np.zeros((studies, 1, offers, 0))
        return Delays(np.ones((studies, 1)), mean, arrived, arrived, exact, no_reminders, exact)

    counts = _span_counts(problem, history)
    curves = _possible_curves(problem, counts)
    sizes = history.offers.sum(axis=(2, 3))
    sizes /= np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    at_age = edge_weights(prior.edges, history.age)
    log_arrived = np.log(np.maximum(curves.at(sizes @ at_age), 1e-12))

    weights = _by_scenario(problem, curves.chances, log_arrived)
    totals = weights.sum(axis=(2, 3))
    merged = ratio(curves.mixed(weights), totals[..., None], 1.0)
    merged[..., -1] = 1  # exactly, so that a closed offer is known as one

    def variance_within(values: Floats) -> Floats:
        sums, squares = (inner(weights, values[:, None] ** power) for power in (1, 2))
        return np.asarray((squares - ratio(sums**2, totals)).sum(axis=1).clip(0))

    def by_offer(shares: Floats) -> Floats:
        """Shares (scenario, any, offer) of the common curve, as those of each offer's own."""
        if mailings.all_alike:
            return shares.clip(0, 1)
        at_parting = merged @ edge_weights(prior.edges, mailings.parting_days).T
        unprompted = weights.sum(axis=2) @ prior.unprompted[mailings.counts].T
        unprompted = ratio(unprompted, totals[..., None], 1.0)
        return own_share(shares.clip(0, 1), at_parting[:, :, None], unprompted[:, :, None])

    exponent = _delay_exponent(problem, history, counts)[:, None]
    arrived = by_offer((merged @ at_age.T)[..., None]) ** exponent
    until_followed = arrived
    if history.followed.any():
        days = np.minimum(history.followed_after, history.age[:, None])
        by_then = np.einsum("sce,sboe->scbo", merged, edge_weights(prior.edges, days))
        until_followed = by_offer(by_then) ** exponent
    at_list = edge_weights(prior.edges, mailings.days - mailings.export_lag)
    by_price = ratio(mailings.prices, mailings.prices.sum()) @ at_list
    return Delays(
        chances=totals / totals.sum(axis=1, keepdims=True),
        curves=merged,
        arrived=arrived,
        until_followed=until_followed,
        relative_error=np.sqrt(
            variance_within(log_arrived)
            + _counting_variance(problem, history, counts, sizes, curves.is_odd)
        ),
        before_reminder=by_offer((merged @ at_list.T)[..., None]).mT * mailings.follow,
        reminder_error=np.sqrt(variance_within(curves.at(by_price[None])))
        if by_price.any()
        else np.zeros(studies),
    )


def silence_chance(problem: Problem, history: History, later_ages: Ints) -> Floats:
    """The chance of no complete at all while the batches grow from their ages to `later_ages`.

    Under each delay curve the count is Poisson, at a multiple of the prior's forecast. That
    multiple has a gamma prior, which the completes so far update. A single day can also stray from
    any curve, which widens the gamma.
    """
    prior, edges = problem.prior, problem.delays.edges
    history, prior_size = (
        history.as_evidence(problem.household_size),
        problem.tuning.level_prior_size,
    )
    rates = np.tensordot(prior.weights, prior.alpha / (prior.alpha + prior.beta), 1)
    forecast = (history.pending * rates).sum(axis=(2, 3))
    # The next few days are no far tail, so every day seen has its say.
    problem = replace(problem, tuning=replace(problem.tuning, ignored_start=0))
    curves = _possible_curves(problem, _span_counts(problem, history))
    so_far, by_then = (
        prior_size + curves.at(forecast @ edge_weights(edges, ages))
        for ages in (history.age, later_ages)
    )
    known = prior_size + history.observed.sum(axis=(1, 2, 3))[:, None, None]
    is_one_day = (later_ages - history.age).max(initial=0) <= 1
    shape = 1 / (1 / known + problem.tuning.day_roughness**2 * is_one_day)
    expected = known * (by_then / so_far - 1)
    # Far fewer completes than forecast speak for a slow curve, under which more were due.
    fit = (known - prior_size) * np.log((so_far - prior_size).clip(1e-9)) - known * np.log(so_far)
    chances = softmax(np.log(curves.chances + 1e-300) + fit, axis=(1, 2))
    return np.asarray(inner(chances, (1 + expected / shape) ** -shape))


def _span_counts(problem: Problem, history: History) -> _SpanCounts:
    """An offer with fewer reminders tells of the common curve only until it parts from it."""
    edges = problem.delays.edges
    lived = edges[1:] <= np.minimum(history.age[:, None], problem.mailings.parting_days)[..., None]
    spans = int(lived.any(axis=(0, 1)).sum())
    within, lived = history.lags[..., :spans], lived[..., :spans]
    before = within.cumsum(axis=3) - within
    if history.followed.any():
        # After a follow-up, completes come only from the cases that got none. So the earlier
        # completes are scaled to them.
        silent = (history.offers - history.ineligible - history.observed).sum(axis=2)
        gone = np.minimum(ratio(history.followed.sum(axis=2), silent), 1)
        later = edges[:spans] >= history.followed_after[..., None]
        before -= later * (gone * (within * ~later).sum(axis=3))[..., None]
    return _SpanCounts(within * lived, before * lived)


def _concentration(problem: Problem, spans: int) -> Floats:
    """One over each span's relative variance about a curve. Up to a week of days even out."""
    concentration = np.minimum(np.diff(problem.delays.edges), 7) / problem.tuning.day_roughness**2
    concentration[-1] = 1 / problem.tuning.deadline_roughness**2
    return np.asarray(concentration[:spans])


def _possible_curves(problem: Problem, counts: _SpanCounts) -> _Curves:
    prior, tuning, seen = problem.delays, problem.tuning, counts.within.shape[3]
    studies, last = len(counts.within), max(seen, 1)  # before any day is seen, the first stands in
    hazards, is_odd, evidence, recent_bump = _update_hazards(problem, counts)
    fitted = np.tile(prior.curves, (studies, 1, 1))
    for edge in range(last - 1, 0, -1):
        fitted[:, edge] = fitted[:, edge + 1] * (1 - hazards[:, edge - 1])

    # A survey that has just had a bump may well have another like it, whatever the prior says.
    soon = np.minimum((prior.edges[seen:] - prior.edges[seen]) / tuning.reminder_gap_days, 1)
    repeated = prior.bumps_repeat * recent_bump[:, None] * soon[:, None] / max(tuning.surge_sizes)
    surge = np.zeros(fitted.shape)
    surge[:, seen:] = np.maximum(
        (prior.surges[:, seen:] - prior.surges[:, [seen]]).max(0), repeated
    )
    added = np.outer(tuning.surge_sizes, prior.curves[last])
    chances = softmax(evidence + np.log(prior.chances), axis=1)[:, None]
    is_odd = np.vecdot(is_odd, chances)
    chances = chances * np.array(tuning.surge_chances)[:, None]
    return _Curves(chances, fitted, surge, added, 1 + added * surge[:, -1:], is_odd)


def _update_hazards(problem: Problem, counts: _SpanCounts) -> tuple[Floats, ...]:
    """Weigh the counts of each span after the first against each smooth curve's hazard.

    Returns the hazards now believed and the chance that each is odd, both (span, curve); and by
    curve the log evidence and the largest bump of recent days.
    """
    prior, tuning, seen = problem.delays, problem.tuning, counts.within.shape[3]
    within, before = (table.sum(axis=(1, 2))[:, 1:, None] for table in counts)
    smooth = 1 - ratio(prior.curves[1:seen], prior.curves[2 : seen + 1])
    smooth, concentration = smooth.clip(1e-7, 1 - 1e-7), _concentration(problem, seen)[1:, None]
    alpha, beta = concentration / (1 - smooth), concentration / smooth
    odd_alpha, odd_beta = tuning.odd_span_beta
    log_ratio = log_evidence(alpha, beta, within, before)
    log_ratio -= log_evidence(odd_alpha, odd_beta, within, before)
    total = (1 - tuning.odd_span_chance) * np.exp(log_ratio.clip(-50, 500)) + tuning.odd_span_chance
    is_odd = tuning.odd_span_chance / total
    usual = (alpha + within) / (alpha + beta + (within + before))
    odd = (odd_alpha + within) / (odd_alpha + odd_beta + within + before)
    hazards = usual + is_odd * (odd - usual)

    since = max(int(prior.edges[seen]) - tuning.reminder_gap_days, tuning.first_reminder_day)
    recent = slice(np.searchsorted(prior.edges[1:seen], since), None)
    bumps = is_odd[:, recent] * (hazards[:, recent] - smooth[recent])
    has_a_say = prior.edges[1:seen] >= tuning.ignored_start * prior.edges[seen]
    return hazards, is_odd, has_a_say @ np.log(total), bumps.max(axis=1, initial=0)


def _by_scenario(problem: Problem, chances: Floats, log_arrived: Floats) -> Floats:
    """The curves' chances (scenario, size, curve), in even bands of `log_arrived`."""
    tuning = problem.tuning
    counts = chances > tuning.negligible_curve
    high = np.where(counts, log_arrived, -np.inf).max(axis=(1, 2), keepdims=True)
    low = np.where(counts, log_arrived, np.inf).min(axis=(1, 2), keepdims=True)
    width = np.maximum((high - low) / (tuning.delay_scenarios - 1e-9), tuning.finest_scenario)
    band = np.where(counts, (high - log_arrived) / width, -1).astype(np.int64)
    return np.asarray(
        chances[:, None] * (band[:, None] == np.arange(band.max() + 1)[:, None, None])
    )


def _delay_exponent(problem: Problem, history: History, counts: _SpanCounts) -> Floats:
    """An offer's share arrived is the common one to this power, (batch, offer).

    It is under 1 for an offer that brings completes sooner. As in a log-rank test, it is the
    offer's completes in the spans that the batch has yet to live through, over those that its
    earlier completes would lead one to expect. An old batch looks back at its second half too.
    """
    edges, seen = problem.delays.edges, counts.within.shape[3]
    found, before = (table.sum(axis=1)[..., 1:] for table in counts)  # (offer, span)
    at_risk = before + found / 2
    expected = at_risk * ratio(found.sum(axis=1), at_risk.sum(axis=1))[:, None]
    ahead = edges[2 : seen + 1] > np.minimum(history.age, edges[seen] / 2)[:, None]  # (batch, span)
    prior_size = problem.tuning.equal_speed_prior_size
    return np.asarray((prior_size + ahead @ found.mT) / (prior_size + ahead @ expected.mT))


def _counting_variance(
    problem: Problem, history: History, counts: _SpanCounts, sizes: Floats, is_odd: Floats
) -> Floats:
    """The error in the log share arrived that comes from judging young batches by few old ones."""
    seen, age = counts.within.shape[3], history.age[:, None]
    within, before = (table.sum(axis=(1, 2))[:, 1:] for table in counts)
    younger = sizes @ ((age > 0) & (age <= problem.delays.edges[1:seen]))
    hazard = (within + 0.5) / (within + before + 1)
    from_curve = (1 - is_odd) * _concentration(problem, seen)[1:] / (hazard * (1 - hazard))
    trials = within + before + from_curve
    return np.asarray((younger**2 * hazard / ((1 - hazard) * trials)).sum(axis=1))
