"""What is believed, before a study starts, about how long completes take.

The belief is a set of smooth curves, from a web survey that is over in an hour to a mail survey
that takes months, each with a chance. Each declared reminder starts the same curve again, at some
size. On top of any of them may come a surge that is not foreseen.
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
    """Possible delays of the completes that count, for an offer with every reminder."""

    edges: Ints  # (edge,): days since the offer, which bound the spans; nothing counts after them
    curves: Floats  # (edge, curve): the share of completes that come before each edge
    chances: Floats  # (curve,)
    surges: Floats  # (cause, edge, curve): how much of a surge comes before each edge
    # (reminders sent, curve): of the completes after the next one's day, the part that would come
    # with no more
    unprompted: Floats
    bumps_repeat: bool  # a bump may be a reminder that the study does not mention

    @classmethod
    def from_study(cls, study: Study, tuning: Tuning) -> Self:
        daily, window = cls.by_day(study, tuning), study.response_window_days
        reminder_days = [reminder.day for reminder in study.reminders or ()]
        edges = np.intersect1d(daily.edges, [*_EDGES, *reminder_days, window, daily.edges[-1]])
        return daily._replace(
            edges=edges, curves=daily.curves[edges], surges=daily.surges[:, edges]
        )

    @classmethod
    def by_day(cls, study: Study, tuning: Tuning) -> Self:
        """The same with an edge at every day."""
        guess, window = study.median_days_to_complete, study.response_window_days
        days, is_unsaid = np.arange(horizon(study) + 1), study.reminders is None
        curves, chances = _smooth_curves(guess, window, days[-1], tuning)
        reminders = _unsaid_reminders(curves, window, tuning) * is_unsaid
        unprompted = np.ones((1, len(chances)))
        if study.reminders:
            sent_on = np.array([reminder.day for reminder in study.reminders])
            parts = (_with_bumps(curves, sent_on, size, tuning) for size in tuning.bump_sizes)
            curves, reminders, unprompted = map(np.hstack, zip(*parts, strict=True))
            chances = np.outer(tuning.bump_chances, chances).ravel()
        surges = np.stack(np.broadcast_arrays(reminders, _stragglers(study, days, tuning)))
        return cls(days, curves, chances, surges, unprompted, is_unsaid)


def horizon(study: Study) -> int:
    """The days after an offer in which a complete can count."""
    last_contact = max([reminder.day for reminder in study.reminders or ()], default=0)
    return max(study.response_window_days, last_contact) + LATE_DAYS * study.pay_late


def _unsaid_reminders(curves: Floats, window: int, tuning: Tuning) -> Floats:
    """They go out while the window is open or, if that is longer, until three times the median."""
    days, medians = np.arange(len(curves))[:, None], (curves < 0.5).sum(axis=0) - 0.5
    last_day = np.maximum(window, 3 * medians).clip(*tuning.last_reminder_days)
    return np.asarray(np.minimum(days / last_day, 1) ** 2)


def _with_bumps(
    smooth: Floats, sent_on: Ints, size: float, tuning: Tuning
) -> tuple[Floats, Floats, Floats]:
    """The curves when each reminder brings `size` times the invitation's own completes.

    Also the surge that would make a large reminder of each, and the `unprompted` shares.
    """
    bumps = smooth[(np.arange(len(smooth)) - sent_on[:, None]).clip(0)]
    by_sent = smooth + size * np.pad(bumps.cumsum(axis=0), [(1, 0), (0, 0), (0, 0)])
    total, at_parting = by_sent[-1, -1], by_sent[np.arange(len(by_sent)), np.append(sent_on, 0)]
    unprompted = (by_sent[:, -1] - at_parting) / np.maximum(total - at_parting, 1e-12)
    adds = size / (1 + size * np.arange(len(sent_on)))  # as a share of the completes before it
    more = (tuning.large_reminder - adds).clip(0) / max(tuning.surge_sizes)
    return by_sent[-1] / total, np.tensordot(more, bumps, 1), unprompted


def _stragglers(study: Study, days: Ints, tuning: Tuning) -> Floats:
    """A trickle goes on to the horizon, and a deadline brings a rush."""
    trickle = tuning.straggler_share * np.minimum(days / LATE_DAYS, 1)
    rush = tuning.deadline_share * (days == days[-1]) * (not study.pay_late)
    return np.asarray((trickle + rush)[:, None])


@lru_cache(maxsize=8)  # every design in a plan, and every step of a study, asks for the same ones
def _smooth_curves(
    guess: float | None, window: int, last: int, tuning: Tuning
) -> tuple[Floats, Floats]:
    """Each curve's share (day, curve) of completes that come before each day; and its chance."""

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
    wait = np.minimum(medians / 5, tuning.days_in_the_post)[:, None]
    waited = np.maximum(days - wait, days / 10) / (medians[:, None] - wait)
    shapes += [-np.expm1(-np.log(2) * waited**shape) for shape in tuning.postal_shapes]
    daily = np.diff(np.concatenate(shapes), axis=1, prepend=0) * np.exp(-((days / forgotten) ** 2))
    curves = np.pad(daily.cumsum(axis=1), [(0, 0), (1, 0)])

    medians = np.tile(medians, len(shapes))
    chances = np.where(medians > usual_at_most, nearness(medians, usual_at_most), 1.0)
    chances /= chances.sum()
    if guess is not None:
        # Forgetting has cut the tails, which brings the slow curves' medians forward.
        halfway = (curves < curves[:, -1:] / 2).sum(axis=1) - 0.5
        near = nearness(np.minimum(medians, np.sqrt(medians * halfway)), guess)
        chances = tuning.guess_is_wrong * chances + (1 - tuning.guess_is_wrong) * near / near.sum()
    return (curves[:, : last + 1] / curves[:, [last]]).T, chances
