"""How far does an export really reach? One that is out of date is no evidence of silence."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Places
from bayesbandit._util.errors import argument
from bayesbandit.field.ledger.reminders import ages_as_reminded
from bayesbandit.field.ledger.state import StudyState

IMPLAUSIBLE = 0.01
_ENOUGH = 30  # completes, to tell that none come on Saturdays or Sundays


def may_be_stale(state: StudyState, newest: date | None, as_of: date) -> bool:
    """Whether the import vouches for any new days after the file's `newest` complete."""
    has_gap = newest is None or newest + timedelta(1) < as_of
    return has_gap and not state.closed_on and bool((state.ages < _ages_on(state, as_of)).any())


def believable_through(state: StudyState, newest: date | None, as_of: date) -> tuple[date, str]:
    """The day before which all outcomes can be taken to be in, and a warning if that is early.

    `state` holds the file's rows.
    """
    from bayesbandit.allocation.forecast.delays import silence_chance
    from bayesbandit.field.forecasting import decision_inputs

    silent_from = newest + timedelta(1) if newest else state.batch_days[0].item()
    silent_from = min(_next_day_with_post(state, silent_from), as_of)
    problem, history = decision_inputs(state, _ages_on(state, silent_from))
    later_ages = ages_as_reminded(state, _ages_on(state, as_of))
    if silence_chance(problem, history, later_ages)[0] >= IMPLAUSIBLE:
        return as_of, ""
    # The file may have been made part of the way through its last day.
    through: date = newest or state.batch_days[0].item()
    sign = f"its newest complete is of {newest}" if newest else "it has no completes"
    return through, (
        f"This file seems out of date: {sign}, though some were to be expected before {as_of}. The "
        f"days from {max(through, state.heard_through.min().item())} on are taken as unknown, and "
        "their money stays held. Record a fresh export; or, if nobody did complete, record this "
        f"one again with {argument('up_to_date', True)}."
    )


def _next_day_with_post(state: StudyState, day: date) -> date:
    """The first day from this one on, unless weeks of completes have never come at a weekend."""
    days = state.invitations.day[state.counted]
    if len(days) < _ENOUGH or (np.datetime64(day) - days.min()).astype(int) < 7:
        return day
    weekmask = np.isin(range(7), [*range(5), *pd.DatetimeIndex(days).day_of_week.unique()])
    first: date = np.busday_offset(day, 0, "forward", weekmask).item()
    return first


def _ages_on(state: StudyState, day: date) -> Places:
    return np.asarray(np.maximum(state.ages, state.ages_on(day)))
