"""End a study."""

import sqlite3
from datetime import date

import numpy as np

from bayesbandit.consent import Consent, Doubts
from bayesbandit.errors import InputError
from bayesbandit.field import slips
from bayesbandit.field.schema import Entry
from bayesbandit.field.state import StudyState


def close(database: sqlite3.Connection, state: StudyState, on: date | None, yes: Consent) -> None:
    """By default today, or on the ledger's last date if that is later."""
    day = on or max(date.today(), state.last_day or date.min)
    known = np.concatenate([state.batch_days, state.invitations.day[state.counted]])
    if (known > np.datetime64(day)).any():
        raise InputError(f"Cannot close before the last offer or complete, on {known.max()}.")
    doubts = Doubts()
    if on:
        slips.confirm_date(state, day, doubts)
    slips.confirm_early_close(state, doubts)
    doubts.settle(yes)
    Entry.new(database, "closing", "Closed.", day).add_row("closures", day=str(day))
