"""Make payouts, so that nobody is paid twice and nobody's payout is lost on its way to a file.

A payout is checked and written to a scratch file first. It then enters the ledger, the file takes
its name, and the ledger notes that it has. A payout without that note is offered again.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import date
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbandit.arrays import Places
from bayesbandit.consent import Consent
from bayesbandit.display import log
from bayesbandit.errors import InputError
from bayesbandit.field import accounts, ledger, payout_services
from bayesbandit.field.exports import payout_table
from bayesbandit.field.outputs import check_replaceable
from bayesbandit.field.payout_services import Service
from bayesbandit.field.schema import Entry, query, read
from bayesbandit.field.state import StudyState
from bayesbandit.files import PathLike, has_content, stored_kind
from bayesbandit.names import listing
from bayesbandit.tables.write import writing_table

type Destination = PathLike | Callable[[pd.DataFrame], object] | None


def next_payout(database: sqlite3.Connection, state: StudyState, on: date) -> pd.DataFrame:
    """A payout that never reached a file, or else a new one of all that is owed, if anything is."""
    if waiting := undelivered(database):
        log.warning(
            "Payout %d was made earlier but never reached a file, so here it is again. Send it "
            "once only.%s",
            waiting[0],
            " More is owed: pay again after this." * bool(accounts.to_pay(state).any()),
        )
        return earlier_payout(database, state, waiting[0])
    number, owed = _last_number(database) + 1, accounts.to_pay(state)
    if owed.any():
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
    return payout_table(state, number, state.answered[owed])


def earlier_payout(database: sqlite3.Connection, state: StudyState, number: int) -> pd.DataFrame:
    if number > (made := _last_number(database)):
        raise InputError(f"There is no payout {number}; {made} have been made.")
    if number not in state.invitations.payout:
        raise InputError(f"Payout {number} was undone. Its cases go into a later one.")
    return payout_table(state, number, _promises_in(state, number))


def _promises_in(state: StudyState, payout: int) -> Places:
    return np.asarray(state.invitations.paid_for[state.invitations.payout == payout])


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
        with _writing(rows, out, service) as scratch:
            if first_time:
                file = str(Path(out).expanduser().resolve())
                entry.add_row("payout_files", payout=number, file=file, digest=_digest(scratch))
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


def _writing(
    rows: pd.DataFrame, out: PathLike, service: Service | None
) -> AbstractContextManager[Path]:
    if service is None:
        return writing_table(rows, out)
    files = payout_services.files_of(service, rows, out)
    if len(files) > 1:
        log.warning(
            "This payout takes %d files. Send them all: %s.", len(files), listing(files, len(files))
        )
    return payout_services.writing(files)


def note_files_found(database: sqlite3.Connection) -> None:
    """Catch up after a command that was killed between writing its file and noting it."""
    for number in _without_note(database):
        if number not in undelivered(database):
            _entry_of(database, number).add_row("deliveries", payout=number)


def undelivered(database: sqlite3.Connection) -> list[int]:
    """The payouts that are in the ledger but, as far as can be seen, in no file."""
    files = read(database, "payout_files")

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
    files = dict(read(database, "payout_files", "payout, file").to_numpy())
    return table.assign(
        amount=[accounts.promises(state, _promises_in(state, number)) for number in table.payout],
        delivered=~table.payout.isin(undelivered(database)),
        file=[Path(files.get(number, "")).name for number in table.payout],
    )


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
