"""Decide each table of chances when it is due, and put it in the ledger."""

import copy
import math
import sqlite3
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.field.commands.assigning import log_chances
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import DAY
from bayesbandit.field.ledger.schema import Entry

if TYPE_CHECKING:  # this loads numba, which most calls do without
    from bayesbandit.allocation.arrivals.decide import ArrivalProblem


class Table(NamedTuple):
    """An arrival's chance (group, offer) of each offer, and for how many arrivals that serves."""

    chances: Floats
    size: int


class Tables:
    """The tables of one session.

    Attributes
    ----------
    in_background : bool
        Whether the caller renews a table that `is_old`, so that no arrival has to wait for that.
    """

    def __init__(self, database: sqlite3.Connection, state: ArrivalState, entry: int) -> None:
        self._rows, self._state, self._book = Entry(database, 1), state, state.book
        self._entry, self.in_background = entry, False

    def keep_up(self, now: float) -> None:
        """See that a table is in force. None outlasts its day, or a change to the study."""
        periods, day = self._book.periods, str(self._state.moment(now).date())
        is_void = not periods or (periods[-1].knew_entry, periods[-1].day) != (self._entry, day)
        if is_void or (not self.in_background and self.is_old(now)):
            self.store(self.decision()(), now)

    def is_old(self, now: float) -> bool:
        period, longest = self._book.periods[-1], Tuning.table_share * self._state.keys.days * DAY
        served = self._book.last_position - period.after_position
        return served >= period.size or not 0 <= now - period.time <= longest

    @cached_property
    def _problem(self) -> "ArrivalProblem":
        from bayesbandit.allocation.arrivals.decide import ArrivalProblem

        return ArrivalProblem.from_study(self._state.study, self._state.prior, self._state.guessed)

    def decision(self) -> Callable[[], Table]:
        """The work of deciding the next table from the arrivals so far, for any thread to do."""
        from bayesbandit.field.forecasting import arrivals_outlook

        book, problem = copy.copy(self._book), self._problem
        book.arrivals, book.holds = book.arrivals.copy(), book.holds.copy()
        rng = np.random.default_rng([self._state.study.seed or 0, 1, len(book.periods) + 1])

        def decide() -> Table:
            outlook = arrivals_outlook(self._state, book, problem)
            return Table(outlook.chances(rng)[0], math.ceil(outlook.table_size[0]))

        return decide

    def store(self, table: Table, now: float) -> None:
        """Put a table in force."""
        rows, book, day = self._rows, self._book, str(self._state.moment(now).date())
        decision = rows.add_row("decisions", batch=len(book.periods) + 1, day=day, risk=0, closed=0)
        selection = table.chances.sum(axis=1, keepdims=True) + 0 * table.chances
        logged = np.where(selection > 1 - 1e-9, 1, selection)
        log_chances(rows, self._state, decision, logged, table.chances / selection)
        rows.add_row(
            "periods",
            decision=decision,
            time=now,
            after_position=book.last_position,
            size=table.size,
            knew_entry=self._entry,
        )
        book.read_on(rows.database)
