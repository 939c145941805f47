"""The day of each row of an export, and what to do where a time zone leaves it in doubt."""

from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Mask, Places
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.names import listing
from bayesbandit.field.imports.platforms import Platform
from bayesbandit.field.ledger.dispositions import COMPLETE
from bayesbandit.field.ledger.records import NO_DAY
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.tables.parse.dates import Days, days_in, has_time, zone_in
from bayesbandit.tables.table import Table, header_key

_SERVERS_LEEWAY = np.timedelta64(1, "D")  # for one that dates uploads in another zone


def read_days(
    table: Table,
    platform: Platform,
    named: str | None,
    complete: Mask,
    zone: str | None,
    export_zone: str | None,
) -> Days:
    """Each row's day in the study's `zone`, from the column `named` or the platform's usual one.

    The usual one may be absent if no row is a `complete`.
    """
    name = named or next(filter(table.has, platform.dates), platform.dates[0])
    if not (named or complete.any() or table.has(name)):
        return Days.from_dates(np.full(len(table), NO_DAY))
    column = table.column(name)
    written_in = zone_in(column.name, zone) or zone_in(table.zones.get(column.name, ""), zone)
    if header_key(name) in map(header_key, platform.in_utc):
        written_in = "UTC"
    is_usual = header_key(name) in map(header_key, platform.interview_times + platform.dates)
    stamped = is_usual and bool(platform.told_by)
    days = days_in(column, zone, written_in or export_zone, stamped, complete)
    table.refuse(
        name,
        days.day == np.datetime64(platform.no_date or "NaT", "D"),
        f"is what {platform.name} writes when date stamps are off. Turn them on, or name a column "
        f"of dates with {argument('date')}.",
    )
    return days


def interview_or_upload(interviewed: Days, uploaded: Days, offered: NDArray[Any]) -> Days:
    """The interview's day instead of its upload's, where that day can be right."""
    # Outside these days, the device's clock was wrong or the form was edited later.
    too_late = interviewed.earliest > uploaded.day + _SERVERS_LEEWAY
    usable = ~np.isnat(interviewed.day) & ~(interviewed.latest < offered) & ~too_late
    return Days(*(np.where(usable, a, b) for a, b in zip(interviewed, uploaded, strict=True)))


def has_times(table: Table, name: str) -> bool:
    """Whether a column holds times. A form's question can share the name of a platform's field."""
    texts = filter(None, table.glance(name).texts()) if table.has(name) else ()
    return any(map(has_time, texts))


def with_days_settled(state: StudyState, rows: pd.DataFrame, as_of: date) -> pd.DataFrame:
    """Without a study time zone, keep UTC days, unless a zone could change what is owed."""
    _warn_if_utc_would_matter(state, rows)
    unsure = rows[rows.earliest < rows.latest]
    if unsure.empty:
        return rows
    unsure, invitation = _invited_rows(state, unsure)
    # Nothing happens before its offer, or after the export.
    first = np.maximum(unsure.earliest.to_numpy("datetime64[D]"), state.earliest_day[invitation])
    last = np.minimum(unsure.latest.to_numpy("datetime64[D]"), np.datetime64(as_of))
    day, possible = unsure.day.to_numpy("datetime64[D]"), first <= last
    day = np.where(possible, day.clip(first, last), day)
    owed = partial(_owed, state, invitation)
    news = (unsure.outcome == COMPLETE).to_numpy() & ~state.counted[invitation] & possible
    if (decided := news & ((owed(first) != owed(day)) | (owed(last) != owed(day)))).any():
        amend = command(
            'amend(timezone="America/New_York")', "field amend LEDGER --timezone America/New_York"
        )
        raise InputError(
            "These times are in UTC, and the study has no timezone. That decides whether these "
            f"completes count, or at which offer: {listing(unsure.case_id[decided])}. Nothing was "
            f"recorded. Set it, as in {amend}, and record this again."
        )
    rows = rows.copy()
    rows.loc[unsure.index, "day"] = day
    return rows


def _warn_if_utc_would_matter(state: StudyState, rows: pd.DataFrame) -> None:
    moved = rows[(rows.outcome == COMPLETE) & rows.day.notna() & (rows.day != rows.day_if_utc)]
    if moved.empty:
        return
    moved, invitation = _invited_rows(state, moved)
    as_written, in_utc = (
        _owed(state, invitation, days.to_numpy("datetime64[D]"))
        for days in (moved.day, moved.day_if_utc)
    )
    if (decided := as_written != in_utc).any():
        log.warning(
            "Times were taken as written, but newer versions of %s keep them in UTC. That decides "
            "what these cases are owed: %s. Before you pay, record this again with %s or with "
            "the zone that it is in.",
            rows.platform.iloc[0],
            listing(moved.case_id[decided]),
            argument("export_timezone", "UTC"),
        )


def _invited_rows(state: StudyState, rows: pd.DataFrame) -> tuple[pd.DataFrame, Places]:
    """The rows of invited cases, and their indices into `state.invitations`."""
    invitation = state.among_invited(state.case_ids.get_indexer(rows.case_id))
    return rows[invitation >= 0], invitation[invitation >= 0]


def _owed(state: StudyState, invitation: Places, on: np.ndarray) -> Floats:
    """The promise that a complete on each day would earn; −1 if it would not count."""
    promised = state.promised(state.in_force(invitation, on))
    return np.where(state.would_count(invitation, on), promised, -1)
