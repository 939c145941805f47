"""A study's arrivals, their holds and their bill, kept up to date one ledger row at a time.

`StudyState` reads a whole ledger for each command. A live study cannot do that for each arrival, so
it keeps a book, which reads only the rows that are new. Money is in whole `MONEY_UNIT`s.
"""

import json
import math
import sqlite3
import time
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesbandit._util.money import in_units
from bayesbandit.field.ledger.dispositions import (
    COMPLETE,
    LATE,
    OUTCOMES,
    SILENT,
    UNFUNDED,
    is_final,
)
from bayesbandit.study.study import Study

NO_OFFER = -1
OPEN, PAUSED, CLOSED = "open", "paused", "closed"
DAY = 86_400

_NEW_ARRIVALS = """
SELECT position, case_id, group_id, name, time, by_clock, selection, probability
FROM arrivals JOIN cases USING (position) LEFT JOIN offers USING (position)
WHERE position > ? ORDER BY position
"""
_NEW_OUTCOMES = """
SELECT rowid, position, outcome, code, time, overrules NOT NULL FROM outcomes
WHERE rowid > ? AND entry IN standing ORDER BY rowid
"""
_NEW_PERIODS = """
SELECT decision, time, after_position, size, knew_entry, day, (
    SELECT json_group_array(json_array(selection, probability)) FROM probabilities
    WHERE decision = periods.decision AND periods.decision = (SELECT max(decision) FROM periods)
) FROM periods JOIN decisions USING (decision) WHERE decision > ? ORDER BY decision
"""


@dataclass(slots=True)
class Arrival:
    """One stored arrival, and what has come of it."""

    position: int
    group: int
    offer: int  # an index into the menu, or NO_OFFER
    time: float
    selection: float
    probability: float | None
    is_test: bool
    outcome: int = SILENT
    code: str = ""
    finished: float | None = None  # the time of an outcome that was reported live
    is_corrected: bool = False
    has_reported: bool = False  # a complete, live

    @property
    def counts(self) -> bool:
        """Whether it has a complete that is owed."""
        return self.outcome == COMPLETE and self.code not in (LATE, UNFUNDED)


class Period(NamedTuple):
    """The time that one table of chances serves."""

    decision: int
    time: float
    after_position: int
    size: int
    knew_entry: int
    day: str


class Book:
    """Valid until the ledger gets a new entry: only the rows of a survey's own calls are followed.

    Attributes
    ----------
    arrivals : list of Arrival
        In the order that they came, which is also that of their times. Test runs are left out.
    settled : int
        The holds of so many of them have ended.
    holds : dict
        The money held for each open offer, by its position.
    claims : list of Arrival
        Those with a complete that was skipped, and may yet be mended.
    lost : float
        The money paid beyond what is due.
    accepted : float
        The bill that open offers could come to when the book was opened. It is past the budget
        only if the owner has agreed to that.
    """

    def __init__(self, study: Study) -> None:
        assert study.arrivals
        self.hold, self.by_export = 60 * study.arrivals.hold_minutes, study.arrivals.by_export
        self.budget, self.click = in_units(study.budget), in_units(study.contact_cost)
        self.prices = [in_units(study.cost_per_complete(offer)) for offer in study.menu]
        self._offers = {offer.name: index for index, offer in enumerate(study.menu)}
        self._shape = study.offered.shape

        self.by_id: dict[str, Arrival] = {}
        self.by_position: dict[int, Arrival] = {}
        self.arrivals: list[Arrival] = []
        self.holds: dict[int, float] = {}
        self.periods: list[Period] = []
        self.tests: set[str] = set()
        self.selection: list[float] = []  # the last period's, by group
        self.probabilities: list[list[float]] = []  # and by group and offer
        self.claims: list[Arrival] = []
        self.spent = self.held = self.lost = self.accepted = 0.0
        self.clock, self.by_clock, self.settled = -math.inf, False, 0
        self.last_position = self._last_outcome = self._last_test = 0

    @property
    def set_aside(self) -> float:
        """The money that no offer can use, beyond what is spent or held."""
        if not self.claims:
            return self.lost
        waiting = (one for one in self.claims if one.outcome != COMPLETE)
        return self.lost + sum(
            self.prices[one.offer] for one in waiting if one.position not in self.holds
        )

    @property
    def free(self) -> float:
        return self.budget - self.spent - self.held - self.set_aside

    @property
    def now(self) -> float:
        """The real time or, if no arrival came at the real time, that of the last."""
        return max(self.clock, time.time()) if self.by_clock else self.clock

    def read_on(self, database: sqlite3.Connection) -> None:
        """Take in the rows that have been added since the last time."""
        statement = "SELECT rowid, case_id FROM tests WHERE rowid > ? AND entry IN standing"
        for self._last_test, case_id in database.execute(statement, [self._last_test]):  # noqa: B020
            self.tests.add(case_id)
        last_decision = self.periods[-1].decision if self.periods else 0
        for *period, table in database.execute(_NEW_PERIODS, [last_decision]):
            self.periods.append(Period(*period))
            if logged := json.loads(table):
                selection, probabilities = np.array(logged).T.reshape(2, *self._shape)
                self.selection, self.probabilities = (
                    selection[:, 0].tolist(),
                    probabilities.tolist(),
                )
        self.read_arrivals(database)
        self.read_outcomes(database)
        self.advance(self.now)

    def read_arrivals(self, database: sqlite3.Connection) -> None:
        for row in database.execute(_NEW_ARRIVALS, [self.last_position]):
            self._arrive(*row)

    def read_outcomes(self, database: sqlite3.Connection) -> None:
        rows = database.execute(_NEW_OUTCOMES, [self._last_outcome])
        for number, position, outcome, code, finished, is_correction in rows:
            arrival, self._last_outcome = self.by_position[position], number
            self.set_outcome(arrival, OUTCOMES.index(outcome), code)
            arrival.finished = finished
            arrival.is_corrected |= is_correction
            arrival.has_reported |= finished is not None and arrival.outcome == COMPLETE

    def _arrive(
        self,
        position: int,
        case_id: str,
        group: int,
        name: str | None,
        at: float,
        by_clock: int,
        selection: float,
        probability: float | None,
    ) -> None:
        offer, is_test = NO_OFFER if name is None else self._offers[name], case_id in self.tests
        arrival = Arrival(position, group, offer, at, selection, probability, is_test)
        self.by_id[case_id] = self.by_position[position] = arrival
        self.last_position = position
        if is_test:
            return
        self.arrivals.append(arrival)
        self.clock, self.by_clock = max(self.clock, at), self.by_clock or bool(by_clock)
        self.spent += self.click
        if offer != NO_OFFER:
            self.holds[position] = self.prices[offer]
            self.held += self.prices[offer]

    def set_outcome(self, arrival: Arrival, outcome: int, code: str) -> None:
        """Give an arrival with an offer another outcome."""
        counted = arrival.counts
        arrival.outcome, arrival.code = outcome, code
        if not arrival.is_test:
            self.spent += (arrival.counts - counted) * self.prices[arrival.offer]
        if is_final(outcome):
            self.held -= self.holds.pop(arrival.position, 0)

    def advance(self, to: float) -> None:
        """Let time pass. It ends holds only where silence is known to mean that nothing came."""
        self.clock = max(self.clock, to)
        oldest = self.arrivals[self.settled : self.settled + 1]
        if not self.by_export and oldest and oldest[0].time + self.hold < self.clock:
            self._settle(self.expired_by(self.clock))

    def cover(self, position: int) -> None:
        """End the holds of the arrivals up to a position, whose outcomes an export has."""
        self._settle(bisect_right(self.arrivals, position, key=lambda arrival: arrival.position))

    def expired_by(self, moment: float) -> int:
        """How many arrivals came more than a hold before a moment."""
        return bisect_right(self.arrivals, moment - self.hold - 1e-3, key=lambda one: one.time)

    def _settle(self, count: int) -> None:
        for arrival in self.arrivals[self.settled : count]:
            self.held -= self.holds.pop(arrival.position, 0)
        self.settled = max(self.settled, count)

    def can_pay(self, arrival: Arrival) -> bool:
        """Whether a complete can be owed within the cap, without taking another offer's money."""
        price = self.prices[arrival.offer]
        if arrival.position in self.holds:
            # Another process may have seen this hold end. So the cap is checked even here.
            return self.spent + self.lost + price <= max(self.budget, self.accepted)
        has_its_own = arrival in self.claims and arrival.outcome != COMPLETE
        return has_its_own or price <= max(self.free, 0)
