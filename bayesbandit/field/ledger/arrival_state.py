"""A study of arrivals as its ledger stands. A "batch" is the period of one table of chances."""

import math
import sqlite3
import time
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Mask, Places
from bayesbandit._util.money import in_units
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.book import CLOSED, DAY, OPEN, Book
from bayesbandit.field.ledger.dispositions import COMPLETE, INELIGIBLE, LATE, REJECTED, UNFUNDED
from bayesbandit.field.ledger.records import LargeTables, read_large_tables
from bayesbandit.field.ledger.schema import read
from bayesbandit.field.ledger.state import StudyState, study_in
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.sections import Arrivals
from bayesbandit.study.study import Study

# The seconds by which the world's clocks are at most behind UTC, and ahead of it.
_BEHIND, _AHEAD = 12 * 3600, 14 * 3600


def study_of(database: sqlite3.Connection) -> Study:
    """A ledger's design as it stands."""
    return study_in(read(database, "designs", "study_file").study_file.iloc[-1])


def read_state(database: sqlite3.Connection, earlier: StudyState | None = None) -> StudyState:
    """The study in a ledger, with a frame or without."""
    return (ArrivalState if study_of(database).arrivals else StudyState)(database, earlier)


class ArrivalState(StudyState):
    """The cases are those who have arrived, and the invited ones those who got an offer.

    Whether a complete counts was settled when it was stored, by its time and the money then free.
    """

    def __init__(self, database: sqlite3.Connection, earlier: StudyState | None = None) -> None:
        super().__init__(database, earlier)
        assert self.study.arrivals
        self.keys: Arrivals = self.study.arrivals
        self.zone: tzinfo = ZoneInfo(self.study.timezone) if self.study.timezone else UTC
        self.turned_away = len(self.case_ids) - len(self.invitations.case)
        self.switches: list[tuple[float, str]] = [
            tuple(row) for row in read(database, "recruiting", "time, status").to_numpy()
        ]
        self.visits: int = database.execute("SELECT count(*) FROM visits").fetchone()[0]
        self.book = self.read_book(database)

    def read_book(self, database: sqlite3.Connection) -> Book:
        coverage = read(database, "coverage")
        book = Book(self.study)
        book.read_on(database)
        book.cover(max(coverage.position[coverage.entry.isin(self.vouching)], default=0))
        if book.arrivals:
            # A visit after the last day may have the wrong year, so its own time is not believed.
            statement = "SELECT max(time * (time <= ?)), max(time > ?) FROM visits"
            ends_at = book.arrivals[0].time + self.keys.days * DAY
            last_visit, is_over = database.execute(statement, [ends_at] * 2).fetchone()
            book.advance(last_visit or -math.inf)
            is_rehearsal = not book.by_clock and abs(time.time() - book.clock) > book.hold
            has_ended = self.closed_on or (is_over and self.recruiting == CLOSED)
            if is_rehearsal and has_ended and not book.by_export:
                book.cover(book.last_position)
        claims = self.invitations.position[accounts.pending(self)]
        book.claims = [book.by_position[position] for position in claims]
        book.lost = in_units(accounts.lost(self))
        book.accepted = book.budget - book.free
        return book

    def _read_large(self, database: sqlite3.Connection, earlier: LargeTables | None) -> LargeTables:
        return read_large_tables(database, None).without(read(database, "tests").case_id.tolist())

    @property
    def recruiting(self) -> str:
        """OPEN, PAUSED or CLOSED, as far as the ledger says. The last day may have passed since."""
        return CLOSED if self.closed_on else self.switches[-1][1] if self.switches else OPEN

    @property
    def ends_at(self) -> float:
        """When recruiting ends at the latest."""
        arrivals = self.book.arrivals
        return arrivals[0].time + self.keys.days * DAY if arrivals else math.inf

    def days_recruiting(self, times: Floats) -> Floats:
        """The days from the first arrival to some times, leaving pauses out."""
        start = self.book.arrivals[0].time
        seconds, ends = (times - start).clip(0), [moment for moment, _ in self.switches[1:]]
        for (began, status), ended in zip(self.switches, [*ends, math.inf], strict=False):
            if status != OPEN:
                seconds -= (np.minimum(times, ended) - max(began, start)).clip(0)
        return np.asarray(seconds.clip(0) / DAY)

    def moment(self, seconds: float) -> datetime:
        """A time in the study's zone."""
        return datetime.fromtimestamp(seconds, self.zone)

    @cached_property
    def times(self) -> Floats:
        """When each case arrived."""
        return np.array([arrival.time for arrival in self.book.arrivals[: len(self.case_ids)]])

    def _days(self, times: Floats, leeway: float) -> NDArray[Any]:
        """Without a study time zone an export's dates may be of any, so they get some leeway."""
        moments = pd.to_datetime(times + leeway * (not self.study.timezone), unit="s", utc=True)
        return np.asarray(moments.tz_convert(self.zone).tz_localize(None), "datetime64[D]")

    @cached_property
    def earliest_day(self) -> NDArray[Any]:
        return self._days(self.times[self.invitations.case], -_BEHIND)

    def would_count(self, invitation: Places, day: NDArray[Any]) -> Mask:
        """Exports are read to the day, so one on the day that its hold ended came in time."""
        expiry = self.times[self.invitations.case[invitation]] + self.book.hold
        timely = (day <= self._days(expiry, _AHEAD)) & (self.invitations.code[invitation] != LATE)
        late = (day <= np.datetime64(self.closed_on or date.max)) & self.study.pay_late
        return np.asarray((day >= self.earliest_day[invitation]) & (timely | late))

    @cached_property
    def counted(self) -> Mask:
        invited = self.invitations
        return np.asarray((invited.outcome == COMPLETE) & (invited.code != LATE) & ~self.unfunded)

    @property
    def unfunded(self) -> Mask:
        """The invited cases whose complete came in time, when no money was free for it."""
        return np.asarray(self.invitations.code == UNFUNDED)

    @property
    def too_late(self) -> Mask:
        return np.asarray(self.invitations.code == LATE)

    @cached_property
    def lags(self) -> Places:
        return np.where(self.counted | self.unfunded, 0, -1)  # both show what the offer did

    @cached_property
    def wasted(self) -> Mask:
        """A rejected complete is neither a success nor a failure."""
        invited = self.invitations
        return np.asarray((invited.outcome == INELIGIBLE) | (invited.code == REJECTED))

    @cached_property
    def uninvited(self) -> Mask:
        return np.zeros(len(self.case_ids), bool)

    @property
    def latest_is_open(self) -> Mask:
        return np.isin(self.invitations.position, list(self.book.holds))

    @property
    def window_closed(self) -> Mask:
        """The periods in which no offer's hold is still running."""
        running = self.invitations.batch[self.invitations.case >= self.book.settled]
        return ~np.isin(np.arange(len(self.batches)), running)

    @property
    def takes_late_completes(self) -> bool:
        return False  # they are owed only where money is free, so none is held for them

    @cached_property
    def guessed(self) -> Frame:
        """The arrivals that the study file guesses at."""
        return expected_frame(self.study)[1]

    @cached_property
    def frame(self) -> Frame:
        """Those who have come. A trace of the guess gives every group a share from the start."""
        cases, guess = np.bincount(self.case_groups, None, len(self.groups)), self.guessed.cases
        size = cases + 1e-6 * guess / guess.sum()
        return replace(self.guessed, cases=cases.astype(float), size=size)
