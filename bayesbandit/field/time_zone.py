"""Times in UTC, in a study that has not said where it is."""

from datetime import date

import numpy as np
import pandas as pd

from bayesbandit.errors import InputError, command
from bayesbandit.field.dispositions import COMPLETE
from bayesbandit.field.state import StudyState
from bayesbandit.names import listing


def with_days_settled(state: StudyState, rows: pd.DataFrame, as_of: date) -> pd.DataFrame:
    """Keep the UTC day, unless another that it could be would change what a case is owed."""
    unsure = rows[rows.earliest < rows.latest]
    if unsure.empty:
        return rows
    invited = state.invitations
    place = pd.Index(invited.case).get_indexer(state.case_ids.get_indexer(unsure.case_id))
    unsure, place = unsure[place >= 0], place[place >= 0]
    # Nothing happens before its offer, or after the export.
    first = np.maximum(
        unsure.earliest.to_numpy("datetime64[D]"), state.batch_days[invited.batch[place]]
    )
    last = np.minimum(unsure.latest.to_numpy("datetime64[D]"), np.datetime64(as_of))
    day, possible = unsure.day.to_numpy("datetime64[D]"), first <= last
    day = np.where(possible, day.clip(first, last), day)

    def owed(on: np.ndarray) -> np.ndarray:
        promise = state.promised(state.in_force(place, on))
        return np.where(state.would_count(place, on), promise, -1)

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
