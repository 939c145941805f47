"""Times whose day is in doubt: the study has no zone, or the export does not state its own."""

from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Places
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.names import listing
from bayesbandit.field.ledger.dispositions import COMPLETE
from bayesbandit.field.ledger.state import StudyState


def with_days_settled(state: StudyState, rows: pd.DataFrame, as_of: date) -> pd.DataFrame:
    """Keep the UTC day, unless another that it could be would change what a case is owed."""
    _warn_if_utc_would_matter(state, rows)
    unsure = rows[rows.earliest < rows.latest]
    if unsure.empty:
        return rows
    invited, (unsure, place) = state.invitations, _of_invited(state, unsure)
    # Nothing happens before its offer, or after the export.
    first = np.maximum(
        unsure.earliest.to_numpy("datetime64[D]"), state.batch_days[invited.batch[place]]
    )
    last = np.minimum(unsure.latest.to_numpy("datetime64[D]"), np.datetime64(as_of))
    day, possible = unsure.day.to_numpy("datetime64[D]"), first <= last
    day = np.where(possible, day.clip(first, last), day)
    owed = partial(_owed, state, place)
    news = (unsure.outcome == COMPLETE).to_numpy() & ~state.counted[place] & possible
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
    moved, place = _of_invited(state, moved)
    as_written, in_utc = (
        _owed(state, place, days.to_numpy("datetime64[D]"))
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


def _of_invited(state: StudyState, rows: pd.DataFrame) -> tuple[pd.DataFrame, Places]:
    """The rows of invited cases, and their places among those."""
    place = state.among_invited(state.case_ids.get_indexer(rows.case_id))
    return rows[place >= 0], place[place >= 0]


def _owed(state: StudyState, place: Places, on: np.ndarray) -> Floats:
    """The promise that a complete on each day would earn; −1 if it would not count."""
    return np.where(state.would_count(place, on), state.promised(state.in_force(place, on)), -1)
