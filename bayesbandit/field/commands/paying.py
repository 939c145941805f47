"""Make payouts, so that nobody gets more than is owed and no payout is lost on its way to a file.

A payout is checked and written to a scratch file first. It then enters the ledger, the file takes
its name, and the ledger notes that it has. A payout without that note is offered again.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from itertools import count, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, command
from bayesbandit._util.files import PathLike, check_output, has_content, replacing
from bayesbandit._util.names import listing
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.commands.outputs import addressed, check_replaceable
from bayesbandit.field.contacts import payout_services
from bayesbandit.field.contacts.contacts import Contacts
from bayesbandit.field.contacts.payout_services import Service
from bayesbandit.field.ledger import accounts, connection, payouts
from bayesbandit.field.ledger.schema import Entry, query
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.tables.write import writing_table

type Out = PathLike | Callable[[pd.DataFrame], object] | None


class Destination(NamedTuple):
    """Where a payout goes, in which service's format, and with whose contact details."""

    out: Out
    service: Service | None
    contacts: Contacts | None


def pay(change: Change, on: date, to: Destination, dry_run: bool, among: Mask) -> pd.DataFrame:
    """Make the next payout, `among` some of the invited cases, and deliver it."""
    payouts.note_files_found(change.database)
    rows = addressed(change, _next_payout(change, on, among), to.contacts, to.service)
    if len(rows):
        _check_destination(rows, to, change.pending)
    if len(rows) and to.service:
        payout_services.confirm_fee(to.service, change.before, change.pending)
    change.settle()
    if len(rows) and not dry_run:
        _deliver(change.database, rows, to)
    Unsettled.from_ledger(change.database, change.after).warn()
    return rows


def chosen(state: StudyState, only: list[str] | None, leave_out: list[str]) -> Mask:
    """The invited cases that a payout may hold."""
    named = pd.Index([*(only or ()), *leave_out], dtype=object)
    if len(unknown := named.difference(state.case_ids)):
        raise InputError(f"These are not cases in this study: {listing(unknown)}.")
    ids = state.case_ids[state.invitations.case]
    return np.asarray((only is None or ids.isin(only)) & ~ids.isin(leave_out))


def pay_again(
    path: Path, number: int, to: Destination, dry_run: bool, yes: Consent
) -> pd.DataFrame:
    """Give an earlier payout again. If it had never reached a file, this delivers it."""
    with connection.opened(path) as database:
        delivers = number in payouts.undelivered(database) and not dry_run
    # One that was delivered before changes nothing, so the ledger may be read-only.
    with connection.opened(path, write=delivers) as database:
        change = Change(path, database, yes, bill_up_to=None)
        rows = payouts.earlier_payout(database, change.before, number)
        rows = addressed(change, rows, to.contacts, to.service, remember=delivers)
        _check_destination(rows, to, change.pending)
        change.settle()
        if delivers:
            _deliver(database, rows, to)
    if not (delivers or dry_run):
        _hand_over(rows, to)
    return rows


def _next_payout(change: Change, on: date, among: Mask) -> pd.DataFrame:
    """A payout that never reached a file, or else a new one of all that is owed, if anything is."""
    database, state = change.database, change.before
    if waiting := payouts.undelivered(database):
        log.warning(
            "Payout %d was made earlier but never reached a file, so here it is again. Send it "
            "once only.%s",
            waiting[0],
            " More is owed: pay again after this." * bool(accounts.to_pay(state).any()),
        )
        _confirm_still_due(change, waiting[0])
        return payouts.payout_table(state, waiting[0])
    number, owed = payouts.last_number(database) + 1, accounts.to_pay(state) & among
    if owed.any():
        _confirm_old_shortfalls(change, owed)
        total = f"{accounts.owed(state, owed):,} {state.study.currency}"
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
    return payouts.payout_table(change.after, number)


def _confirm_still_due(change: Change, number: int) -> None:
    """Ask before an undelivered payout, none of which has gone out, pays a case voided since."""
    state = change.before
    cases = state.payments.invitation[state.payments.payout == number]
    if len(cases := cases[accounts.overpaid(state)[cases]]):
        entry = payouts.find_entry(change.database, number).number
        undo = command(f"undo({entry})", f"field undo LEDGER {entry}")
        confirm(
            change.pending,
            f"Payout {number} holds cases that are now due less: "
            f"{listing(state.case_ids[state.invitations.case[cases]])}. "
            f"To make it anew, use {undo}.",
            "Do you want it as it is?",
        )


def _confirm_old_shortfalls(change: Change, owed: Mask) -> None:
    """Ask before topping up what earlier releases told users to settle themselves."""
    state = change.before
    old = query(
        change.database,
        "SELECT position FROM payments WHERE entry <= (SELECT max(entry) FROM migrations) "
        "AND entry IN standing",
    )
    if (short := owed & np.isin(state.invitations.position, old.position.tolist())).any():
        confirm(
            change.pending,
            "This tops up cases that an earlier release paid too little: "
            f"{listing(state.case_ids[state.invitations.case[short]])}. If you have made that up "
            "yourself, confirm, and leave their rows out of what you send.",
            "Top them up?",
        )


def _check_destination(rows: pd.DataFrame, to: Destination, yes: Consent) -> None:
    """Refuse to write a payout over a file that must not be lost."""
    if to.service and isinstance(to.out, str | os.PathLike):
        for file, content in payout_services.render_files(to.service, rows, to.out).items():
            if has_content(check_output(file)) and file.read_bytes() != content:
                raise InputError(f"{file} exists, and will not be replaced. Choose another name.")
    else:
        check_replaceable(to.out, rows, yes)


def _deliver(database: sqlite3.Connection, rows: pd.DataFrame, to: Destination) -> None:
    """Hand a payout over, and note it. The ledger stays locked, so nobody else can do the same."""
    number = int(rows.payout.iloc[0])
    first_time = number in payouts.undelivered(database)
    entry = payouts.find_entry(database, number)
    if to.out is None or callable(to.out):
        connection.commit_and_go_on(database)
        _hand_over(rows, to)
    else:
        with _writing(rows, to.out, to.service) as scratches:
            if first_time:
                entry.add_rows(
                    "payout_files",
                    payout=repeat(number),
                    part=count(1),
                    file=[str(file.resolve()) for file in scratches],
                    digest=map(payouts.file_digest, scratches.values()),
                )
            connection.commit_and_go_on(database)
    if first_time:
        entry.add_row("deliveries", payout=number)


def _hand_over(rows: pd.DataFrame, to: Destination) -> None:
    """Give a payout to its function or its files, and note nothing in the ledger."""
    if callable(to.out):
        to.out(rows)
    elif to.out:
        with _writing(rows, to.out, to.service):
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
    files = payout_services.render_files(service, rows, out)
    with ExitStack() as stack:  # the first file is named last, so if it is there then all are
        scratches = {file: stack.enter_context(replacing(file, private=True)) for file in files}
        for file, content in files.items():
            scratches[file].write_bytes(content)
        yield scratches
    for file, content in files.items():
        log.info("Wrote %s rows to %s.", f"{len(content.splitlines()):,}", file)
    if len(files) > 1:
        log.warning(
            "This payout takes %d files. Send them all: %s.", len(files), listing(files, len(files))
        )
