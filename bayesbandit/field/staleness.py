"""How far does an export really reach? One that is out of date is no evidence of silence."""

from datetime import date, timedelta

import numpy as np

from bayesbandit.display import log
from bayesbandit.errors import argument
from bayesbandit.field.state import Places, StudyState

IMPLAUSIBLE = 0.01


def may_be_stale(state: StudyState, newest_row: date | None, as_of: date) -> bool:
    """Whether the import vouches for days, not heard of before, on which the file has nothing."""
    has_gap = newest_row is None or newest_row + timedelta(1) < as_of
    return has_gap and not state.closed_on and bool((state.ages < _ages_on(state, as_of)).any())


def believable_through(state: StudyState, newest_row: date | None, as_of: date) -> date:
    """The day before which all outcomes can be taken to be in. `state` holds the file's rows."""
    from bayesbandit.allocation.silence import silence_chance
    from bayesbandit.field.forecasting import inputs_of

    silent_from = newest_row + timedelta(1) if newest_row else state.batch_days[0].item()
    problem, history = inputs_of(state, _ages_on(state, silent_from))
    if silence_chance(problem, history, _ages_on(state, as_of)) >= IMPLAUSIBLE:
        return as_of
    # The file may have been made part of the way through its last day.
    through: date = newest_row or silent_from
    log.warning(
        "This file seems out of date: %s, though completes were to be expected before %s. The "
        "days from %s on are taken as unknown, and their money stays held. Record a fresh export; "
        "or, if nobody did complete, record this one again with %s.",
        f"its newest row is of {newest_row}" if newest_row else "it has no outcomes",
        as_of,
        max(through, state.heard_through.min().item()),
        argument("up_to_date", True),
    )
    return through


def _ages_on(state: StudyState, day: date) -> Places:
    return np.asarray(np.maximum(state.ages, state.ages_on(day)))
