"""What the owner of a study of arrivals can do: pause it, resume it, and mark test runs."""

import sqlite3
import time

import pandas as pd

from bayesbandit._util.errors import InputError, command
from bayesbandit._util.names import listing
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import CLOSED, OPEN, PAUSED
from bayesbandit.field.ledger.schema import Entry
from bayesbandit.field.ledger.state import StudyState

_KINDS = {OPEN: "resumption", PAUSED: "pause", CLOSED: "end of recruiting"}


def of_arrivals(state: StudyState) -> ArrivalState:
    """Refuse a study with a frame."""
    if not isinstance(state, ArrivalState):
        raise InputError(
            "That is for a study with [arrivals]. This one has a frame, and its offers come from "
            f"{command('Campaign.assign', 'field assign')}."
        )
    return state


def refuse_arrivals(state: StudyState, what: str) -> None:
    """Refuse a command that only a study with a frame has."""
    if state.study.arrivals:
        raise InputError(f"A study with [arrivals] has no {what}.")


def switch(
    database: sqlite3.Connection, state: ArrivalState, status: str, at: float, summary: str
) -> None:
    entry = Entry.new(database, _KINDS[status], summary, state.moment(at).date())
    entry.add_row("recruiting", time=at, status=status)


def set_recruiting(change: Change, status: str, at: float | None) -> str:
    """Pause or resume, by default now or, in a rehearsal, at the last arrival."""
    state = of_arrivals(change.before)
    change.check_running()
    if status == state.recruiting or (status, state.recruiting) == (PAUSED, CLOSED):
        return f"Nothing has changed: the study is {state.recruiting} already."
    at = max(at or (state.book.now if state.book.arrivals else time.time()), state.book.clock)
    if status == OPEN and at > state.ends_at:
        amend = command("amend(days=...)", "field amend --days")
        raise InputError(f"The study's {state.keys.days:g} days are over. Add more with {amend}.")
    summary = "Resumed." if status == OPEN else "Paused. Offers that are open still stand."
    switch(change.database, state, status, at, summary)
    return summary


def mark_tests(change: Change, case_ids: list[str]) -> None:
    """Let some arrivals count for nothing."""
    state = of_arrivals(change.before)
    ids = pd.Index([case_id.strip() for case_id in case_ids], dtype=object).unique()
    if unknown := [case_id for case_id in ids if case_id not in state.book.by_id]:
        raise InputError(f"These have not arrived in this study: {listing(unknown)}.")
    paid = state.case_ids[state.invitations.case[state.invitations.payout > 0]]
    if len(paid := ids.intersection(paid)):
        raise InputError(f"These have been paid, so they stay in the books: {listing(paid)}.")
    if new := [case_id for case_id in ids if case_id not in state.book.tests]:
        entry = Entry.new(change.database, "marking", f"Marked {len(new):,} test run(s).")
        entry.add_rows("tests", case_id=new)
        change.settle(meant_to_void=True)
