"""What is believed, before a study starts, about how long completes take.

The belief is a set of smooth curves, from a web survey that is over in an hour to a mail survey
that takes months, each with a chance. A reminder may add a bump to any of them.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.study.study import Study

LATE_DAYS = 120  # a complete later than this after the window is counted on the last such day

# Reminders that have not been seen yet: the completes that they add, as a share of those so far.
REMINDER_SIZES = (0.0, 0.3, 0.8)
REMINDER_CHANCES = (0.65, 0.25, 0.1)
_TRICKLE = 0.04

_MEDIANS = 24
# Medians slower than a postal survey's fade out, unless a long window or the guess suggests them.
_POSTAL_MEDIAN = 12.0
_SLOWEST = 3.0  # the slowest curve's median, in multiples of that
_FORGOTTEN = 5.0  # and the time by which most unanswered invitations have been thrown away
# A Weibull curve ends firmly, and a log-normal one trails off. Low shapes and high spreads start
# with a rush, as on the web; the others start slowly, as by post.
_WEIBULL_SHAPES = (0.6, 0.8, 1.0, 1.25, 1.55, 2.0)
_LOG_NORMAL_SPREADS = (1.8, 1.3, 0.9, 0.6)
_MEDIAN_ERROR = 0.35  # the standard deviation of the log median, about a guess at it
_GUESS_IS_WRONG = 0.05  # the chance that the guess says nothing at all
# Completes are counted in spans of days: short at first, and ending on whole weeks.
_EDGES = (0, 1, 2, 3, 4, 5, 7, 9, 11, 14, 17, 21, 24, 28, 35, 42, 49, 63, 84, 112, 168, 252, 392)


class DelayPrior(NamedTuple):
    """Possible delays of the completes that count."""

    edges: Ints  # (span + 1,): days since the offer; nothing counts after the last
    curves: Floats  # (curve, span + 1): the share of completes that come before each edge
    chances: Floats  # (curve,)
    reminded: Floats  # (curve, span + 1): the share of reminders that are sent before each edge


def delay_prior_of(study: Study) -> DelayPrior:
    window, horizon = study.response_window_days, horizon_of(study)
    edges = np.unique([day for day in (*_EDGES, window, horizon) if day <= horizon])
    curves, chances = daily_curves(study)
    reminded = daily_reminders(study, curves)
    return DelayPrior(
        edges.astype(np.int64), curves.take(edges, 1), chances, reminded.take(edges, 1)
    )


def daily_reminders(study: Study, curves: Floats) -> Floats:
    """For each of the `daily_curves`, the share of reminders that are sent before each day.

    They go out while the window is open or, if that is longer, until three times the median: a
    postal survey reminds later than a web survey does. That is two weeks at the least and five at
    the most. A trickle of stragglers, which any curve may miss, goes on to the horizon.
    """
    days, medians = np.arange(curves.shape[1]), (curves < 0.5).sum(axis=1, keepdims=True) - 0.5
    last_day = np.clip(np.maximum(study.response_window_days, 3 * medians), 14, 35)
    trickle = _TRICKLE * np.minimum(days / LATE_DAYS, 1)
    return np.asarray((1 - _TRICKLE) * np.minimum(days / last_day, 1) ** 2 + trickle)


def horizon_of(study: Study) -> int:
    """The days after an offer in which a complete can count."""
    return study.response_window_days + LATE_DAYS * study.pay_late


def daily_curves(study: Study) -> tuple[Floats, Floats]:
    """Each curve's share of completes that come before each day to the horizon; and its chance."""
    return _curves(study.median_days_to_complete, study.response_window_days, horizon_of(study))


@lru_cache(maxsize=8)  # every design in a plan, and every step of a study, asks for the same ones
def _curves(guess: float | None, window: int, horizon: int) -> tuple[Floats, Floats]:
    usual_at_most = max(_POSTAL_MEDIAN, window / 3, guess or 0)
    medians = np.geomspace(1.03, 1 + usual_at_most * _SLOWEST, _MEDIANS) - 1

    days = np.arange(1, max(horizon, 2 * _FORGOTTEN * usual_at_most) + 1)
    log_ratio = np.log(days / medians[:, None])
    normal_cdf = np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2)
    shapes = [-np.expm1(-math.log(2) * np.exp(shape * log_ratio)) for shape in _WEIBULL_SHAPES]
    shapes += [normal_cdf(log_ratio / spread) for spread in _LOG_NORMAL_SPREADS]
    daily = np.diff(np.concatenate(shapes), axis=1, prepend=0)
    daily *= np.exp(-((days / (usual_at_most * _FORGOTTEN)) ** 2))
    curves = np.pad(daily.cumsum(axis=1), [(0, 0), (1, 0)])

    medians = np.tile(medians, len(shapes))
    chances = np.where(medians > usual_at_most, _nearness(medians, usual_at_most), 1.0)
    chances /= chances.sum()
    if guess is not None:
        # Forgetting has cut the tails, which brings the slow curves' medians forward.
        halfway = (curves < curves[:, -1:] / 2).sum(axis=1) - 0.5
        near = _nearness(np.minimum(medians, halfway), guess)
        chances = _GUESS_IS_WRONG * chances + (1 - _GUESS_IS_WRONG) * near / near.sum()
    return curves[:, : horizon + 1] / curves[:, [horizon]], chances


def _nearness(medians: Floats, guess: float) -> Floats:
    return np.exp(-((np.log((1 + medians) / (1 + guess)) / _MEDIAN_ERROR) ** 2) / 2)
