"""What is believed, before a study starts, about how long completes take.

The belief is a set of smooth curves, from a web survey that is over in an hour to a mail survey
that takes months, each with a chance. A reminder may add a bump to any of them.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.study.study import Study

LATE_DAYS = 120  # a complete later than this after the window is counted on the last such day
# Completes are counted in spans of days: short at first, and ending on whole weeks.
_EDGES = (0, 1, 2, 3, 4, 5, 7, 9, 11, 14, 17, 21, 24, 28, 35, 42, 49, 63, 84, 112, 168, 252, 392)


class DelayPrior(NamedTuple):
    """Possible delays of the completes that count."""

    edges: Ints  # (edge,): days since the offer, which bound the spans; nothing counts after them
    curves: Floats  # (edge, curve): the share of completes that come before each edge
    chances: Floats  # (curve,)
    reminded: Floats  # (edge, curve): the share of reminders that are sent before each edge

    @classmethod
    def from_study(cls, study: Study, tuning: Tuning) -> Self:
        window, last_day = study.response_window_days, horizon(study)
        edges = np.unique([day for day in (*_EDGES, window, last_day) if day <= last_day])
        curves, chances = daily_curves(study, tuning)
        return cls(edges, curves.T[edges], chances, daily_reminders(study, curves, tuning).T[edges])


def horizon(study: Study) -> int:
    """The days after an offer in which a complete can count."""
    return study.response_window_days + LATE_DAYS * study.pay_late


def daily_curves(study: Study, tuning: Tuning) -> tuple[Floats, Floats]:
    """Each curve's share of completes that come before each day to the horizon; and its chance."""
    guess, window = study.median_days_to_complete, study.response_window_days
    return _curves(guess, window, horizon(study), tuning)


def daily_reminders(study: Study, curves: Floats, tuning: Tuning) -> Floats:
    """For each of the `daily_curves`, the share of reminders that are sent before each day.

    They go out while the window is open or, if that is longer, until three times the median. A
    trickle of stragglers goes on to the horizon.
    """
    days, medians = np.arange(curves.shape[1]), (curves < 0.5).sum(axis=1, keepdims=True) - 0.5
    last_day = np.maximum(study.response_window_days, 3 * medians).clip(*tuning.last_reminder_days)
    reminders = (1 - tuning.straggler_share) * np.minimum(days / last_day, 1) ** 2
    return np.asarray(reminders + tuning.straggler_share * np.minimum(days / LATE_DAYS, 1))


@lru_cache(maxsize=8)  # every design in a plan, and every step of a study, asks for the same ones
def _curves(guess: float | None, window: int, last: int, tuning: Tuning) -> tuple[Floats, Floats]:
    def nearness(medians: Floats, days: float) -> Floats:
        return np.exp(-((np.log((1 + medians) / (1 + days)) / tuning.median_error) ** 2) / 2)

    # Medians slower than a postal survey's fade out, unless the window or the guess suggests them.
    usual_at_most = max(tuning.postal_median_days, window / 3, guess or 0)
    medians = np.geomspace(1.03, 1 + usual_at_most * tuning.slowest_median, tuning.medians) - 1

    forgotten = usual_at_most * tuning.forgotten_after
    days = np.arange(1, max(last, 2 * forgotten) + 1)
    log_ratio = np.log(days / medians[:, None])
    shapes = [-np.expm1(-np.log(2) * np.exp(shape * log_ratio)) for shape in tuning.weibull_shapes]
    shapes += [ndtr(log_ratio / sigma) for sigma in tuning.log_normal_sigmas]
    daily = np.diff(np.concatenate(shapes), axis=1, prepend=0) * np.exp(-((days / forgotten) ** 2))
    curves = np.pad(daily.cumsum(axis=1), [(0, 0), (1, 0)])

    medians = np.tile(medians, len(shapes))
    chances = np.where(medians > usual_at_most, nearness(medians, usual_at_most), 1.0)
    chances /= chances.sum()
    if guess is not None:
        # Forgetting has cut the tails, which brings the slow curves' medians forward.
        halfway = (curves < curves[:, -1:] / 2).sum(axis=1) - 0.5
        near = nearness(np.minimum(medians, halfway), guess)
        chances = tuning.guess_is_wrong * chances + (1 - tuning.guess_is_wrong) * near / near.sum()
    return curves[:, : last + 1] / curves[:, [last]], chances
