"""The ledger's entries: show them, and take the last one back."""

import sqlite3

import pandas as pd

from bayesbandit.consent import Consent, confirm
from bayesbandit.errors import InputError
from bayesbandit.field.schema import Entry, query

# What undoing each kind of entry does, and what the user must vouch for.
_UNDOING = {
    "assignment": (
        "Its cases become uninvited. Assigning again does not redraw them: with nothing else "
        "changed, the same offers come back under the new date.",
        "Is it true that none of these offers has gone out, or that only their date is wrong?",
    ),
    "payout": (
        "Its cases are owed again and will be in the next payout, so destroy its file. If any of "
        "it was sent, they would be paid twice.",
        "Is it true that none of this money has gone out?",
    ),
    "import": (
        "Its outcomes are forgotten, and the windows that it closed open again.",
        "Undo it?",
    ),
    "closing": ("The study runs again, and any late completes are owed as before.", "Undo it?"),
}
_ANY_OTHER = ("The study goes back to how it was before.", "Undo it?")


def entries(database: sqlite3.Connection) -> pd.DataFrame:
    table = query(
        database,
        "SELECT entry, kind, coalesce(day, '') AS date, summary, entry NOT IN standing AS undone "
        "FROM entries ORDER BY entry",
    )
    return table.astype({"entry": int, "undone": bool})


def undo(database: sqlite3.Connection, yes: Consent) -> str:
    """Take back the last entry that stands. Later ones may rest on earlier ones, so no other."""
    log = entries(database)
    last = log[~log.undone & (log.kind != "undo")].iloc[-1]
    if last.kind == "creation":
        raise InputError("There is nothing to undo.")
    what = f"entry {last.entry}, the {last.kind}{f' of {last.date}' if last.date else ''}"
    effect, question = _UNDOING.get(last.kind, _ANY_OTHER)
    confirm(yes, f"This would undo {what}. {last.summary} {effect}", question)
    Entry.new(database, "undo", f"Undid {what}.", undoes=int(last.entry))
    return f"Undid {what}. {last.summary} {effect}"


def undone_counts(database: sqlite3.Connection) -> dict[str, int]:
    """How many entries of each kind were undone, for the report."""
    log = entries(database)
    return dict(log.kind[log.undone].value_counts(sort=False).items())
