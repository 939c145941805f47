"""End a study."""

from datetime import date

import numpy as np

from bayesbandit._util.errors import InputError
from bayesbandit.field.commands import slips
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.ledger.schema import Entry


def close(change: Change, on: date | None) -> None:
    """By default today, or on the ledger's last date if that is later."""
    state = change.before
    day = on or max(date.today(), state.last_day or date.min)
    known = np.concatenate([state.batch_days, state.invitations.day[state.counted]])
    if (known > np.datetime64(day)).any():
        raise InputError(f"Cannot close before the last offer or complete, on {known.max()}.")
    if on:
        slips.confirm_date(state, day, change.doubts)
    slips.confirm_early_close(state, change.doubts)
    Entry.new(change.database, "closing", "Closed.", day).add_row("closures", day=str(day))
