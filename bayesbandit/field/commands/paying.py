"""Make payouts, so that nobody gets more than is owed and no payout is lost on its way to a file.

A payout is checked and written to a scratch file first. It then enters the ledger, the file takes
its name, and the ledger notes that it has. A payout without that note is offered again.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from itertools import count, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, command
from bayesbandit._util.files import PathLike, has_content, stored_kind
from bayesbandit._util.names import listing
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.commands.outputs import check_replaceable
from bayesbandit.field.contacts import payout_services
from bayesbandit.field.contacts.payout_services import Service
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger import connection as ledger
from bayesbandit.field.ledger.schema import Entry, query, read
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.tables.write import writing_table

type Destination = PathLike | Callable[[pd.DataFrame], object] | None


def next_payout(change: Change, on: date) -> pd.DataFrame:
    """A payout that never reached a file, or else a new one of all that is owed, if anything is."""
    database, state = change.database, change.before
    if waiting := undelivered(database):
        log.warning(
            "Payout %d was made earlier but never reached a file, so here it is again. Send it "
            "once only.%s",
            waiting[0],
            " More is owed: pay again after this." * bool(accounts.to_pay(state).any()),
        )
        _confirm_still_due(change, waiting[0])
        return payout_table(state, waiting[0])
    number, owed = _last_number(database) + 1, accounts.to_pay(state)
    if owed.any():
        _confirm_old_shortfalls(change, owed)
        total = f"{accounts.owed(state):,} {state.study.currency}"
        entry = Entry.new(
            database, "payout", f"Payout {number}: {total} to {owed.sum():,} cases.", on
        )
        entry.add_rows(
            "payments",
            position=state.invitations.position[owed].tolist(),
            payout=repeat(number),
            day=repeat(str(on)),
            attempt=state.answered_attempt[owed].tolist(),
        )
    return payout_table(change.after, number)


def _confirm_still_due(change: Change, number: int) -> None:
    """None of an undelivered payout has gone out, so it need not pay a case voided since."""
    state = change.before
    cases = state.payments.invitation[state.payments.payout == number]
    if len(cases := cases[accounts.overpaid(state)[cases]]):
        entry = _entry_of(change.database, number).number
        undo = command(f"undo({entry})", f"field undo LEDGER {entry}")
        confirm(
            change.doubts,
            f"Payout {number} holds cases that are now due less: "
            f"{listing(state.case_ids[state.invitations.case[cases]])}. "
            f"To make it anew, use {undo}.",
            "Do you want it as it is?",
        )


def _confirm_old_shortfalls(change: Change, owed: Mask) -> None:
    """Earlier releases told users to settle these themselves."""
    state = change.before
    old = query(
        change.database,
        "SELECT position FROM payments WHERE entry <= (SELECT max(entry) FROM migrations) "
        "AND entry IN standing",
    )
    if (short := owed & np.isin(state.invitations.position, old.position.tolist())).any():
        confirm(
            change.doubts,
            "This tops up cases that an earlier release paid too little: "
            f"{listing(state.case_ids[state.invitations.case[short]])}. If you have made that up "
            "yourself, confirm, and leave their rows out of what you send.",
            "Top them up?",
        )


def earlier_payout(database: sqlite3.Connection, state: StudyState, number: int) -> pd.DataFrame:
    if number > (made := _last_number(database)):
        raise InputError(f"There is no payout {number}; {made} have been made.")
    if number not in state.payments.payout:
        raise InputError(f"Payout {number} was undone. Its cases go into a later one.")
    return payout_table(state, number)


def payout_table(state: StudyState, number: int) -> pd.DataFrame:
    """A row for each payment in a payout. Only a payout that holds top-ups has that column."""
    its_own = state.payments.payout == number
    invitation, is_top_up = state.payments.invitation[its_own], state.payments.is_top_up[its_own]
    columns = {
        "payout": number,
        "case_id": state.case_ids[state.invitations.case[invitation]],
        "amount": accounts.payment_amounts(state, its_own),
        "currency": state.study.currency,
        **({"top_up": is_top_up.astype(int)} if is_top_up.any() else {}),
    }
    return pd.DataFrame(columns)


def check_destination(
    rows: pd.DataFrame, out: Destination, service: Service | None, yes: Consent
) -> None:
    """Refuse to write a payout over a file that must not be lost."""
    if service and isinstance(out, str | os.PathLike):
        payout_services.check_nothing_is_lost(payout_services.files_of(service, rows, out))
    else:
        check_replaceable(out, rows, yes)


def deliver(
    database: sqlite3.Connection, rows: pd.DataFrame, out: Destination, service: Service | None
) -> None:
    """Hand a payout over, and note it. The ledger stays locked, so nobody else can do the same."""
    number = int(rows.payout.iloc[0])
    first_time, entry = number in undelivered(database), _entry_of(database, number)
    if out is None or callable(out):
        ledger.commit_and_go_on(database)
        hand_over(rows, out, service)
    else:
        with _writing(rows, out, service) as scratches:
            if first_time:
                entry.add_rows(
                    "payout_files",
                    payout=repeat(number),
                    part=count(1),
                    file=[str(file.resolve()) for file in scratches],
                    digest=map(_digest, scratches.values()),
                )
            ledger.commit_and_go_on(database)
    if first_time:
        entry.add_row("deliveries", payout=number)


def hand_over(rows: pd.DataFrame, out: Destination, service: Service | None) -> None:
    """The same without the ledger, for a payout that was delivered before."""
    if callable(out):
        out(rows)
    elif out:
        with _writing(rows, out, service):
            pass


@contextmanager
def _writing(
    rows: pd.DataFrame, out: PathLike, service: Service | None
) -> Iterator[dict[Path, Path]]:
    """Give the scratch copy of each of a payout's files."""
    if service is None:
        with writing_table(rows, out) as scratch:
            yield {Path(out).expanduser(): scratch}
        log.info("Wrote %s rows to %s.", f"{len(rows):,}", out)
        return
    files = payout_services.files_of(service, rows, out)
    with payout_services.writing(files) as scratches:
        yield scratches
    for file, content in files.items():
        log.info("Wrote %s rows to %s.", f"{len(content.splitlines()):,}", file)
    if len(files) > 1:
        log.warning(
            "This payout takes %d files. Send them all: %s.", len(files), listing(files, len(files))
        )


def note_files_found(database: sqlite3.Connection) -> None:
    """Catch up after a command that was killed between writing its file and noting it."""
    for number in _without_note(database):
        if number not in undelivered(database):
            _entry_of(database, number).add_row("deliveries", payout=number)


def undelivered(database: sqlite3.Connection) -> list[int]:
    """The payouts that are in the ledger but, as far as can be seen, in no file."""
    files = read(database, "payout_files").query("part == 1")

    def is_there(row: pd.Series) -> bool:
        file = Path(row.file)
        return has_content(file) and not stored_kind(file) and _digest(file) == row.digest

    return [
        number
        for number in _without_note(database)
        if not any(is_there(row) for _, row in files[files.payout == number].iterrows())
    ]


def payouts_of(database: sqlite3.Connection, state: StudyState) -> pd.DataFrame:
    """A row per payout: its date, cases and amount, and whether and where it was written."""
    table = query(
        database,
        "SELECT payout, min(day) AS date, count(*) AS cases FROM payments "
        "WHERE entry IN standing GROUP BY payout",
    )
    files, payout = _file_names(database), state.payments.payout
    return table.assign(
        amount=[accounts.payment_amounts(state, payout == number).sum() for number in table.payout],
        delivered=~table.payout.isin(undelivered(database)),
        file=[files.get(number, "") for number in table.payout],
    )


def delivered_payouts(database: sqlite3.Connection) -> pd.DataFrame:
    """The `entry`, `summary` and `file` of each, and whether it is `undone`."""
    table = query(
        database,
        "SELECT entry, payout, summary, entry NOT IN standing AS undone "
        "FROM deliveries JOIN entries USING (entry) ORDER BY payout",
    )
    files = _file_names(database)
    return table.astype({"undone": bool}).assign(file=[files.get(n, "") for n in table.payout])


def _file_names(database: sqlite3.Connection) -> dict[int, str]:
    """By payout, those of its last writing: an earlier one was cut short."""
    names: dict[int, str] = {}
    for row in query(database, "SELECT * FROM payout_files ORDER BY rowid").itertuples():
        earlier_parts = f"{names[row.payout]}, " if row.part > 1 else ""
        names[row.payout] = earlier_parts + Path(row.file).name
    return names


def _without_note(database: sqlite3.Connection) -> list[int]:
    waiting = query(
        database,
        "SELECT DISTINCT payout FROM payments WHERE entry IN standing "
        "AND payout NOT IN (SELECT payout FROM deliveries) ORDER BY payout",
    )
    return list(waiting.payout)


def _entry_of(database: sqlite3.Connection, number: int) -> Entry:
    statement = "SELECT entry FROM payments WHERE payout = ?"
    return Entry(database, database.execute(statement, [number]).fetchone()[0])


def _last_number(database: sqlite3.Connection) -> int:
    """An undone payout keeps its number, so that its file cannot be taken for a later one's."""
    return database.execute("SELECT max(payout) FROM payments").fetchone()[0] or 0


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
