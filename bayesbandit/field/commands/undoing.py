"""The ledger's entries: show them, take one back, or mend the date of one."""

import sqlite3
from datetime import date

import numpy as np
import pandas as pd

from bayesbandit._util.consent import confirm
from bayesbandit._util.errors import InputError, command, worded
from bayesbandit._util.names import listing
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.ledger import accounts, payouts
from bayesbandit.field.ledger.dispositions import COMPLETE
from bayesbandit.field.ledger.schema import Entry, query, read
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.unsettled import about_awaited_export

# What undoing each kind of entry does, and what the user must vouch for.
_UNDOING = {
    "assignment": (
        "Its offers are taken back, and assigning again does not redraw them. If only its date "
        "is wrong, redate it instead.",
        "Is it true that none of these offers has gone out?",
    ),
    "payout": (
        "Its cases are owed again and will be in the next payout, so destroy its file. If any of "
        "it was sent, they would be paid twice.",
        "Is it true that none of this money has gone out?",
    ),
    "reminder": (
        "Its cases are due those reminders again, and the cost is taken off.",
        "Is it true that none of these reminders has gone out?",
    ),
    "import": (
        "Its outcomes are forgotten, and the windows that it closed open again.",
        "Undo it?",
    ),
    "closing": ("The study runs again, and any late completes are owed as before.", "Undo it?"),
}
_DATED = ("assignment", "import", "import date", "closing")
_ANY_OTHER = ("The study goes on as if it had not been made.", "Undo it?")
# The later entries that may rest on each kind. On any other, all but a few may.
_RESTING_ON = {
    "import": [],
    "correction": [],
    "withdrawal": [],
    "marking": [],
    "payout": ["payout"],
    "reminder": ["reminder", "assignment"],
}
_NEVER_RESTING = ["withdrawal", "end of recruiting", "pause", "resumption", "marking"]


def entries(database: sqlite3.Connection) -> pd.DataFrame:
    """The log of changes, as `Campaign.log` describes it."""
    table = query(
        database,
        "SELECT entry, kind, coalesce(day, '') AS date, summary, entry NOT IN standing AS undone "
        "FROM entries ORDER BY entry",
    )
    for mends, day in read(database, "redatings", "mends, day").to_numpy():
        table.loc[table.entry == mends, "date"] = day
    named = query(
        database,
        "WITH by_hand AS (SELECT entry FROM entries WHERE kind IN ('correction', 'withdrawal')) "
        "SELECT named.entry, case_id FROM ("
        "SELECT entry, position FROM outcomes WHERE entry IN by_hand UNION "
        "SELECT entry, position FROM withdrawals WHERE entry IN by_hand"
        ") AS named JOIN cases USING (position)",
    )
    cases = named.groupby("entry").case_id.agg(", ".join)
    table = table.assign(cases=[cases.get(entry, "") for entry in table.entry])
    return table.astype({"entry": int, "undone": bool})


def undo(change: Change, number: int | None) -> str:
    """Take back the entry with this number, or else the last that stands."""
    database = change.database
    payouts.note_files_found(database)
    entry = _to_undo(entries(database), number)
    what = f"entry {entry.entry}, the {entry.kind}{f' of {entry.date}' if entry.date else ''}"
    Entry.new(database, "undo", f"Undid {what}.", undoes=int(entry.entry))

    effect, question = _UNDOING.get(entry.kind, _ANY_OTHER)
    said = [entry.summary, f"It is of {listing(entry.cases.split(', '))}." * bool(entry.cases)]
    before, after = change.before, change.after
    opted_out = before.case_ids[before.withdrawn].difference(after.case_ids[after.withdrawn])
    if len(opted_out):
        _check_opt_outs_may_go(entry, what, opted_out, is_named=number is not None)
        said.append(f"These cases could get offers again: {listing(opted_out)}.")
    delivered = payouts.delivered(database).set_index("entry").file
    if file := delivered.get(entry.entry):
        said.append(f"It was written to {file}.")
    said.append(effect)
    if after.awaited_export and entry.kind == "import":
        said.append(about_awaited_export(after.awaited_export))
    description = f"{what}. {' '.join(filter(None, said))}"

    if entry.entry in delivered and number is None:
        naming = worded(f"entry={entry.entry}", f"its number, {entry.entry}, after the ledger")
        change.pending.insist(f"This would undo {description}", question, naming)
    else:
        confirm(change.pending, f"This would undo {description}", question)
    return f"Undid {description}"


def _to_undo(log: pd.DataFrame, number: int | None) -> pd.Series:
    log = log.set_index("entry", drop=False)
    standing = log[~log.undone & ~log.kind.isin(["undo", "creation"])]
    if number is None:  # a study ends its own recruiting, so that is nobody's last change
        standing = standing[standing.kind != "end of recruiting"]
    if standing.empty:
        raise InputError("There is nothing to undo.")
    if number is None:
        return standing.iloc[-1]
    if number not in standing.index:
        raise InputError(f"Entry {number} is no change that stands. {_where_numbers_are()}")
    entry = standing.loc[number]
    later = standing[(standing.index > number) & ~standing.kind.isin(_NEVER_RESTING)]
    if len(resting := later[later.kind.isin(_RESTING_ON.get(entry.kind, later.kind))]):
        raise InputError(
            f"Later entries may rest on entry {number}, the {entry.kind}, so undo those first: "
            f"{listing(resting.index[::-1])}."
        )
    return entry


def _check_opt_outs_may_go(entry: pd.Series, what: str, ids: pd.Index, is_named: bool) -> None:
    """Refuse an undo that would forget opt-outs, unless it names the entry that holds them."""
    if entry.kind == "amendment":
        raise InputError(
            f"Cannot undo {what}: it added cases that have since opted out, and the ledger would "
            f"forget that: {listing(ids)}."
        )
    if not is_named:
        naming = command(f"undo({entry.entry})", f"field undo LEDGER {entry.entry}")
        raise InputError(
            f"The last change is {what}, which keeps these cases from further offers: "
            f"{listing(ids)}. It stands unless you name it, as in {naming}. To undo an earlier "
            f"entry and keep this one, name that. {_where_numbers_are()}"
        )


def _where_numbers_are() -> str:
    return f"{command('Campaign.log', 'field log')} shows the entries' numbers."


def redate(change: Change, entry: int, day: date) -> str:
    """Give an entry another date, if the study still makes sense with it."""
    log = entries(change.database)
    dated = log[~log.undone & log.kind.isin(_DATED)].set_index("entry")
    if entry not in dated.index:
        raise InputError(
            f"Entry {entry} is not an assignment, import or closing that stands. "
            f"{_where_numbers_are()}"
        )
    move = f"entry {entry}, the {dated.kind[entry]}, from {dated.date[entry]} to {day}"
    mending = Entry.new(change.database, "redating", f"Moved {move}.", day)
    mending.add_row("redatings", mends=entry, day=str(day))
    before, after = change.before, change.after
    if (after.batch_days[1:] <= after.batch_days[:-1]).any():
        raise InputError(f"On {day}, this batch would be out of order with the others.")
    if _closes_before_an_offer(after) > _closes_before_an_offer(before):
        raise InputError(
            f"The study would then close on {after.closed_on}, before its offers of "
            f"{after.batch_days[-1]}."
        )
    invited, sent = after.invitations, after.reminders
    if (sent.dates <= after.batch_days[invited.batch[sent.invitation]]).any():
        raise InputError(f"Some of this batch's reminders went out by {day}. Undo those first.")
    if ((invited.outcome == COMPLETE) & (invited.day < after.batch_days[invited.batch])).any():
        raise InputError(f"Some of this batch's completes are dated before {day}.")
    effect = ""
    if (owed := accounts.owed(after)) != (was_owed := accounts.owed(before)):
        effect = f" What is owed goes from {was_owed:,} to {owed:,} {after.study.currency}."
    if _follow_ups_come_early(after) > _follow_ups_come_early(before):
        effect += " Some follow-ups would then have gone out inside their first offer's window."
    confirm(change.pending, f"This would move {move}.{effect}", "Is the new date right?")
    return f"Moved {move}.{effect}"


def _closes_before_an_offer(state: StudyState) -> bool:
    return bool((state.batch_days > np.datetime64(state.closed_on or date.max)).any())


def _follow_ups_come_early(state: StudyState) -> bool:
    invited, days = state.invitations, state.batch_days
    waited = (days[state.offers.batch[invited.latest]] - days[invited.batch]).astype(int)
    return bool((invited.followed_up & (waited < state.study.response_window_days)).any())


def undone_counts(database: sqlite3.Connection) -> dict[str, int]:
    """How many entries of each kind were undone, for the report."""
    undone = query(database, "SELECT kind FROM entries WHERE entry NOT IN standing")
    return dict(undone.kind.value_counts(sort=False).items())
