"""How many of each group are still to arrive, from a guess and the arrivals so far.

The total follows one of several curves, from a steady flow to a burst that is over in minutes. The
log of each period's count strays from its curve as a Gaussian process, which holds the error of the
guess, the hour of the day and slow changes. Each group's share of the flow then has a trend.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.stacked import Stacked, ratio
from bayesbandit.allocation.tuning import Tuning

_BURST_WAITS = 17
_AHEAD = np.append(0, np.geomspace(1e-4, 1, 16))  # cuts the time left into periods
_SHORTEST = 1e-5  # in days: about a second


@dataclass(frozen=True)
class Flow(Stacked):
    """Arrivals by period. Time is in days of recruiting, from the first arrival."""

    edges: Floats  # (period + 1,)
    counts: Floats  # (period, group)

    @property
    def total(self) -> Floats:
        """(group,)"""
        return np.asarray(self.counts.sum(axis=1))

    def first(self, count: Floats) -> "Flow":
        """The same flow, stopped after a `count` (study,) of arrivals."""
        totals = self.counts.sum(axis=2)
        taken = ratio(count[:, None] - (totals.cumsum(axis=1) - totals), totals).clip(0, 1)
        lengths = np.column_stack([self.edges[:, 0], taken * np.diff(self.edges)])
        return Flow(lengths.cumsum(axis=1), taken[..., None] * self.counts)


def possible_curves(tuning: Tuning) -> tuple[Floats, Floats, Floats]:
    """Each curve's share in a burst, that burst's mean wait, and the curve's chance."""
    waits = np.geomspace(*tuning.burst_waits, _BURST_WAITS)
    share, wait = (grid.ravel() for grid in np.meshgrid(tuning.burst_shares, waits))
    chance = (1 - tuning.steady_chance) * np.sqrt(wait) / np.sqrt(wait).sum()
    return np.append(share, 0), np.append(wait, 1), np.append(chance, tuning.steady_chance)


def share_arrived(time: Floats, burst_share: Floats, wait: Floats) -> Floats:
    """A curve at some times, which like the wait are in parts of the whole study."""
    burst = np.expm1(-time / wait) / np.expm1(-1 / wait)
    return np.asarray(burst_share * burst + (1 - burst_share) * time)


def lateness_at(share_done: Floats) -> Floats:
    """The scale of a group's trend. It stays finite, so that the last few do not decide one."""
    return -np.log1p(-0.95 * share_done)


def forecast_flow(past: Flow, guess: Floats, days: float, tuning: Tuning) -> Flow:
    """The arrivals from the end of the `past` to that of the study. `guess` is by group."""
    now = past.edges[:, -1:]
    edges = now + (days - now).clip(0) * _AHEAD
    totals = _totals(past, edges, guess.sum(), days, tuning)
    return Flow(edges, totals[..., None] * _group_shares(past, totals, guess, tuning))


def _totals(past: Flow, ahead: Floats, guess: float, days: float, tuning: Tuning) -> Floats:
    """The arrivals (study, period) between the edges `ahead`."""
    known, edges = past.counts.shape[1], np.concatenate([past.edges, ahead[:, 1:]], axis=1)
    start, width = edges[:, :-1], np.maximum(np.diff(edges), _SHORTEST)
    burst_share, wait, chance = possible_curves(tuning)
    before, after = (
        share_arrived(time[..., None] / days, burst_share, wait) for time in (start, start + width)
    )
    log_expected = np.log(guess * (after - before))  # (study, period, curve)

    middle, of_cycle = start + width / 2, np.sinc(width)  # whole days average the hours out
    apart = abs(middle[:, :, None] - middle[:, None, :known])
    daily = np.cos(2 * np.pi * apart) * of_cycle[:, :, None] * of_cycle[:, None, :known]
    covariance = tuning.guess_sigma**2 + tuning.daily_sigma**2 * daily
    covariance += tuning.drift_sigma**2 * np.exp(-apart / (tuning.drift_span * days))

    counts = past.counts.sum(axis=2)[..., None] + 0.5
    noise = np.eye(known) * (tuning.period_sigma**2 + 1 / counts)
    residuals = np.log(counts) - log_expected[:, :known]
    solved = np.linalg.solve(covariance[:, :known] + noise, residuals)
    weights = softmax(np.log(chance) - (residuals * solved).sum(axis=1) / 2, axis=1)
    by_curve = np.exp(log_expected[:, known:] + covariance[:, known:] @ solved)

    # Curves are averaged on the log scale, so that one unlikely flood cannot set the forecast.
    in_all = by_curve.sum(axis=1, keepdims=True)
    typical = np.exp(np.vecdot(weights, np.log(in_all[:, 0])))
    timing = np.vecdot(weights[:, None], by_curve / in_all)
    return np.asarray(typical[:, None] * timing * (ahead[:, -1:] > ahead[:, :1]))


def _group_shares(past: Flow, ahead: Floats, guess: Floats, tuning: Tuning) -> Floats:
    """(study, period, group): log-linear in how far the flow has run out, by one Newton step."""
    known, counts = past.counts.shape[1], past.counts.sum(axis=2)
    totals = np.concatenate([counts, ahead], axis=1)
    done = ratio(totals.cumsum(axis=1) - totals / 2, totals.sum(axis=1, keepdims=True))
    lateness = lateness_at(done)
    weights = ratio(counts, counts.sum(axis=1, keepdims=True))
    lateness -= np.vecdot(weights, lateness[:, :known])[:, None]

    information = past.total * np.vecdot(weights, lateness[:, :known] ** 2)[:, None]
    score = np.einsum("spg,sp->sg", past.counts, lateness[:, :known])
    trend = score / (information + tuning.lateness_sigma**-2)
    level = np.log(past.total + tuning.mix_prior_size * len(guess) * guess / guess.sum())
    return np.asarray(softmax(level[:, None] + trend[:, None] * lateness[:, known:, None], axis=2))
