"""How long do completes take? Learned from the days on which they have come so far.

Of the completes that came by the end of some span of days, the share that came within that span
does not depend on the response rate. So every batch that is old enough gives a binomial count
for that share, and these counts weigh the prior's curves. (This is the reverse-time hazard, the
usual way to learn delays that are cut off by the present.)
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.delay_prior import (
    REMINDER_CHANCES,
    REMINDER_SIZES,
    DelayPrior,
)
from bayesbandit.allocation.history import History
from bayesbandit.bandits.mixture import log_evidence, normalise

_ROUGHNESS = 0.4  # how far a single day usually strays from a smooth curve: weekends, the post
_ODD_SPAN = 0.1  # the chance that a span ignores the curve, as when a reminder falls in it
_ODD_ALPHA, _ODD_BETA = 0.5, 1.5  # the Beta that its share then has
_FIRST_REMINDER_DAY = 3
_REPEAT_DAYS = 14  # the longest usual gap between reminders
_ALIKE_WORTH = 40.0  # completes' worth of belief that all offers are answered equally soon
_SCENARIOS = 8
_FINEST_SCENARIO = 0.02  # in the log of the share of completes that are in
_NEGLIGIBLE = 1e-5


class Delays(NamedTuple):
    """What is believed about delays now, as a few scenarios from quick to slow."""

    chances: Floats  # (scenario,): going by the completes' dates alone
    curves: Floats  # (scenario, span + 1): as in `DelayPrior`
    arrived: Floats  # (scenario, batch, offer): the share of completes that are in
    until_followed: Floats  # the same, on the day that a follow-up took the offer's place
    blur: float  # the relative error of that share within a scenario


@kernel
def delays_of(prior: DelayPrior, history: History) -> Delays:
    """Sum up the possible curves by what matters: how many of the completes are in."""
    batches, _, offers = history.offers.shape
    if batches == 0 or history.age.min() >= prior.edges[-1]:
        # No offer is open, so the delays decide nothing.
        all_in = np.ones((1, batches, offers))
        return Delays(np.ones(1), _mean_curve(prior), all_in, all_in, 0.0)

    chances, curves = possible_curves(prior, history)
    sizes = np.zeros(batches)
    for batch in range(batches):
        sizes[batch] = history.offers[batch].sum()
    log_arrived = np.log(np.maximum(arrived_overall(prior.edges, curves, history.age, sizes), 1e-9))
    log_arrived -= math.log(max(sizes.sum(), 1.0))
    scenario, count = _scenario_of_each(chances, log_arrived)

    totals, merged = np.zeros(count), np.zeros((count, len(prior.edges)))
    means, squares = np.zeros(count), 0.0
    for curve in range(len(chances)):
        own = scenario[curve]
        if own >= 0:
            totals[own] += chances[curve]
            means[own] += chances[curve] * log_arrived[curve]
            squares += chances[curve] * log_arrived[curve] ** 2
            for edge in range(len(prior.edges)):
                merged[own, edge] += chances[curve] * curves[curve, edge]

    power, arrived = _slowness(prior.edges, history), np.zeros((count, batches, offers))
    until_followed = np.zeros(arrived.shape)
    for own in range(count):
        squares -= means[own] ** 2 / totals[own]
        for edge in range(len(prior.edges)):
            merged[own, edge] /= totals[own]
        for batch in range(batches):
            share = share_by(prior.edges, merged[own], history.age[batch])
            for offer in range(offers):
                arrived[own, batch, offer] = share ** power[batch, offer]
                days = min(history.followed_after[batch, offer], history.age[batch])
                if days > 0:
                    by_then = share_by(prior.edges, merged[own], days)
                    until_followed[own, batch, offer] = by_then ** power[batch, offer]
    variance = max(squares, 0.0) + _counting_variance(prior.edges, history, sizes)
    return Delays(totals / totals.sum(), merged, arrived, until_followed, math.sqrt(variance))


@kernel
def possible_curves(prior: DelayPrior, history: History) -> tuple[Floats, Floats]:
    """Each of the prior's curves, bent to the days seen, with each size of reminder still to come.

    Returns their chances (curve,) and the curves (curve, span + 1).
    """
    within, before = _span_counts(prior.edges, history)
    seen, variants = len(within), len(REMINDER_SIZES)
    odd_evidence = np.zeros(seen)
    for span in range(1, seen):
        odd_evidence[span] = log_evidence(_ODD_ALPHA, _ODD_BETA, within[span], before[span])

    log_chances = np.zeros(len(prior.chances) * variants)
    curves = np.zeros((len(log_chances), len(prior.edges)))
    for smooth in range(len(prior.chances)):
        bent = prior.curves[smooth].copy()
        evidence, recent_bump = _bend(bent, prior.edges, within, before, odd_evidence)
        to_come = _reminders_to_come(prior.reminded[smooth], prior.edges, seen, recent_bump)
        so_far = bent[max(seen, 1)]  # before any day is seen, the first day stands in
        for variant in range(variants):
            curve, added = smooth * variants + variant, REMINDER_SIZES[variant] * so_far
            log_chances[curve] = evidence + math.log(
                prior.chances[smooth] * REMINDER_CHANCES[variant]
            )
            for edge in range(len(bent)):
                curves[curve, edge] = (bent[edge] + added * to_come[edge]) / (
                    1 + added * to_come[-1]
                )
    chances = np.zeros(len(log_chances))
    normalise(log_chances, chances)
    return chances, curves


@hot
def _bend(
    curve: Floats, edges: Ints, within: Floats, before: Floats, odd_evidence: Floats
) -> tuple[float, float]:
    """Change a smooth curve to follow the counts, working back from the last span seen.

    Returns the log of how well it foresaw them, and the largest bump of recent days.
    """
    seen = len(within)
    evidence, recent_bump, smooth_at_end = 0.0, 0.0, curve[seen]
    for span in range(seen - 1, 0, -1):
        expected, smooth_at_end = 1 - curve[span] / smooth_at_end, curve[span]
        share, odd_chance, foreseen = _span_share(
            expected, _firmness(edges, span), within[span], before[span], odd_evidence[span]
        )
        curve[span] = curve[span + 1] * (1 - share)
        evidence += foreseen
        if edges[span] >= max(edges[seen] - _REPEAT_DAYS, _FIRST_REMINDER_DAY):
            recent_bump = max(recent_bump, odd_chance * (share - expected))
    return evidence, recent_bump


@kernel
def _reminders_to_come(reminded: Floats, edges: Ints, seen: int, recent_bump: float) -> Floats:
    """The share of reminders that falls between now and each edge.

    A survey that has just had a bump may well have another like it, whatever the prior says.
    """
    to_come = np.zeros(len(edges))
    for edge in range(seen + 1, len(edges)):
        repeated = recent_bump * min((edges[edge] - edges[seen]) / _REPEAT_DAYS, 1.0)
        to_come[edge] = max(reminded[edge] - reminded[seen], repeated / REMINDER_SIZES[-1])
    return to_come


@hot
def share_by(edges: Ints, curve: Floats, age: float) -> float:
    """The share of completes that come within `age` days."""
    for span in range(len(edges) - 1):
        if age < edges[span + 1]:
            part = (age - edges[span]) / (edges[span + 1] - edges[span])
            share: float = curve[span] + part * (curve[span + 1] - curve[span])
            return min(share, 1.0)
    return 1.0


@kernel
def arrived_overall(edges: Ints, curves: Floats, ages: Ints, sizes: Floats) -> Floats:
    """Under each curve, the sum over batches of their size times the share that is in."""
    # `share_by` is linear in the curve, so each edge's part in the sum is worked out only once.
    parts, unit = np.zeros(len(edges)), np.zeros(len(edges))
    for edge in range(len(edges)):
        unit[edge] = 1.0
        for batch in range(len(ages)):
            if ages[batch] < edges[-1]:
                parts[edge] += sizes[batch] * share_by(edges, unit, ages[batch])
            elif edge == len(edges) - 1:
                parts[edge] += sizes[batch]
        unit[edge] = 0.0
    totals = np.zeros(len(curves))
    for curve in range(len(curves)):
        for edge in range(len(edges)):
            totals[curve] += parts[edge] * curves[curve, edge]
    return totals


@hot
def _firmness(edges: Ints, span: int) -> float:
    """One over a span's relative variance about a curve. Up to a week of days even out."""
    days: float = min(edges[span + 1] - edges[span], 7)
    return days / _ROUGHNESS**2


@hot
def _span_share(
    expected: float, firmness: float, within: float, before: float, odd_evidence: float
) -> tuple[float, float, float]:
    """Weigh a span's counts against the share that a curve expects of it.

    Returns the share now believed, the chance that the span is an odd one, and the log of how
    well the curve foresaw the counts.
    """
    expected = min(max(expected, 1e-7), 1 - 1e-7)
    alpha, beta = firmness / (1 - expected), firmness / expected
    surprise = min(log_evidence(alpha, beta, within, before) - odd_evidence, 500.0)
    usual = (1 - _ODD_SPAN) * math.exp(surprise)
    share = usual * (alpha + within) / (alpha + beta + within + before)
    share += _ODD_SPAN * (_ODD_ALPHA + within) / (_ODD_ALPHA + _ODD_BETA + within + before)
    total = usual + _ODD_SPAN
    return share / total, _ODD_SPAN / total, math.log(total)


@kernel
def _span_counts(edges: Ints, history: History) -> tuple[Floats, Floats]:
    """For each span that some batch has lived through: its completes in it, and before it."""
    oldest, seen = history.age.max() if len(history.age) else 0, 0
    while seen + 1 < len(edges) and edges[seen + 1] <= oldest:
        seen += 1
    within, before = np.zeros(seen), np.zeros(seen)
    for batch in range(len(history.age)):
        for offer in range(history.lags.shape[1]):
            so_far, stayed = 0.0, _share_not_followed(history, batch, offer)
            for span in range(seen):
                so_far *= _still_watched(edges, span, history.followed_after[batch, offer], stayed)
                if edges[span + 1] <= history.age[batch]:
                    within[span] += history.lags[batch, offer, span]
                    before[span] += so_far
                    so_far += history.lags[batch, offer, span]
    return within, before


@hot
def _share_not_followed(history: History, batch: int, offer: int) -> float:
    """Of the cases that let an offer pass, roughly those who have had no follow-up."""
    if history.followed_after[batch, offer] == 0:
        return 1.0
    silent = followed = 0.0
    for group in range(history.offers.shape[1]):
        cell = (batch, group, offer)
        silent += history.offers[cell] - history.ineligible[cell] - history.heard[cell]
        followed += history.followed[cell]
    return max(1 - followed / silent, 0.0)


@hot
def _still_watched(edges: Ints, span: int, followed_after: float, stayed: float) -> float:
    """Later completes come only from those who `stayed`, so the earlier ones are scaled to them."""
    return stayed if span > 0 and edges[span - 1] < followed_after <= edges[span] else 1.0


@kernel
def _slowness(edges: Ints, history: History) -> Floats:
    """An offer's share arrived is the common one to this power, (batch, offer).

    It is under 1 for an offer that brings completes sooner. As in a log-rank test, it is the
    offer's completes in the spans that the batch has yet to live through, over those that its
    earlier completes would lead one to expect. An old batch looks back at its second half too.
    """
    within, before = _span_counts(edges, history)
    batches, offers, _ = history.lags.shape
    found, expected = np.zeros((len(within), offers)), np.zeros((len(within), offers))
    for batch in range(batches):
        for offer in range(offers):
            so_far = history.lags[batch, offer, 0]
            stayed = _share_not_followed(history, batch, offer)
            for span in range(1, len(within)):
                so_far *= _still_watched(edges, span, history.followed_after[batch, offer], stayed)
                own = history.lags[batch, offer, span]
                if edges[span + 1] <= history.age[batch] and within[span] > 0:
                    hazard = within[span] / (before[span] + within[span] / 2)
                    found[span, offer] += own
                    expected[span, offer] += (so_far + own / 2) * hazard
                so_far += own
    power = np.ones((batches, offers))
    for batch in range(batches):
        from_day = min(history.age[batch], edges[len(within)] / 2)
        for offer in range(offers):
            found_later = expected_later = _ALIKE_WORTH
            for span in range(len(within)):
                if edges[span + 1] > from_day:
                    found_later += found[span, offer]
                    expected_later += expected[span, offer]
            power[batch, offer] = found_later / expected_later
    return power


@kernel
def _counting_variance(edges: Ints, history: History, sizes: Floats) -> float:
    """The error in the log share arrived that comes from judging young batches by few old ones."""
    within, before = _span_counts(edges, history)
    variance = 0.0
    for span in range(1, len(within)):
        younger = 0.0
        for batch in range(len(sizes)):
            younger += sizes[batch] * (0 < history.age[batch] <= edges[span])
        completes = within[span] + before[span]
        share = (within[span] + 0.5) / (completes + 1)
        worth = completes + _firmness(edges, span) / (share * (1 - share))
        variance += (younger / max(sizes.sum(), 1.0)) ** 2 * share / ((1 - share) * worth)
    return variance


@kernel
def _scenario_of_each(chances: Floats, log_arrived: Floats) -> tuple[Ints, int]:
    """Put curves into even bands of `log_arrived`, with −1 for a negligible one. Also the count."""
    low, high = math.inf, -math.inf
    for curve in range(len(chances)):
        if chances[curve] > _NEGLIGIBLE:
            low, high = min(low, log_arrived[curve]), max(high, log_arrived[curve])
    width = max((high - low) / (_SCENARIOS - 1e-9), _FINEST_SCENARIO)
    scenario, number_of_band = np.full(len(chances), -1), np.full(_SCENARIOS, -1)
    count = 0
    for curve in range(len(chances)):
        if chances[curve] > _NEGLIGIBLE:
            band = int((high - log_arrived[curve]) / width)
            if number_of_band[band] < 0:
                number_of_band[band] = count
                count += 1
            scenario[curve] = number_of_band[band]
    return scenario, count


@kernel
def _mean_curve(prior: DelayPrior) -> Floats:
    mean = np.zeros((1, len(prior.edges)))
    for curve in range(len(prior.chances)):
        for edge in range(len(prior.edges)):
            mean[0, edge] += prior.chances[curve] * prior.curves[curve, edge]
    return mean
