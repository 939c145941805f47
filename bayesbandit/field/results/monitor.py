"""What the page of a running study shows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.overview import status_of
from bayesbandit.field.results.status import Status
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.study.study import Study

_POINTS = 120


class Monitor(NamedTuple):
    """A study at a glance.

    Attributes
    ----------
    study : Study
    status : Status
    timeline : pandas.DataFrame
        By `time`, the `cases` that had arrived or been invited, and the `completes`. Those of
        arrivals stand at the time that they arrived.
    curves : pandas.DataFrame
        By group and first offer: the posterior `mean` of the response, with a 90% interval, and
        the `chance` of that offer in the latest batch or table.
    batch_days, reminder_days : list of str
    """

    study: Study
    status: Status
    timeline: pd.DataFrame
    curves: pd.DataFrame
    batch_days: list[str]
    reminder_days: list[str]


def build_monitor(state: StudyState, payouts: pd.DataFrame, unsettled: Unsettled) -> Monitor:
    status, now = status_of(state, payouts, unsettled)
    study, posterior = state.study, now.forecast.posterior
    mean, size = posterior.mean[0], posterior.matching_size[0]
    low, high = (betaincinv(mean * size, (1 - mean) * size, part) for part in (0.05, 0.95))
    chance = state.probabilities[-1] if len(state.batches) else np.nan * mean
    cells = pd.MultiIndex.from_product([state.groups, state.offer_names], names=["group", "offer"])
    figures = {"mean": mean, "low": low, "high": high, "chance": chance}
    curves = pd.DataFrame({name: table.ravel() for name, table in figures.items()}, cells)
    is_first = (study.offered & (study.follows < 0)).ravel()
    days = state.batch_days.astype(str).tolist(), state.reminders.mailings.date.unique().tolist()
    return Monitor(study, status, _timeline(state), curves[is_first].reset_index(), *days)


def _timeline(state: StudyState) -> pd.DataFrame:
    invited = state.invitations
    if isinstance(state, ArrivalState):
        moments = pd.to_datetime(state.times, unit="s", utc=True).tz_convert(state.zone)
        cases = moments.tz_localize(None).to_numpy("datetime64[ms]")
        completes = cases[invited.case[state.counted]]
    else:
        cases, completes = state.batch_days[invited.batch], invited.day[state.counted]
    events = np.concatenate([cases, completes])
    times = pd.date_range(events.min(), events.max(), _POINTS).to_numpy() if len(events) else events
    counts = {
        name: np.searchsorted(np.sort(when).astype(times.dtype), times, "right")
        for name, when in {"cases": cases, "completes": completes}.items()
    }
    return pd.DataFrame({"time": times, **counts})
