"""Answer arrivals and take their outcomes, inside a transaction that holds the ledger's lock.

The cap rests on one rule: no click, hold or complete is stored unless the money for it is free.
"""

import json
import random
import sqlite3
import time
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bayesbandit._util.errors import InputError, command
from bayesbandit.field.commands.recruiting import of_arrivals, switch
from bayesbandit.field.ledger.arrival_state import read_state
from bayesbandit.field.ledger.book import CLOSED, NO_OFFER, OPEN, PAUSED, Arrival
from bayesbandit.field.ledger.dispositions import (
    COMPLETE,
    LATE,
    OUTCOMES,
    REVOKING,
    UNFUNDED,
    is_final,
)
from bayesbandit.field.ledger.schema import Entry, last_entry
from bayesbandit.field.live.requests import GroupFinder, as_id, as_outcome, as_time
from bayesbandit.field.live.tables import Tables

OFFERED, FULL = "offered", "full"
_NEAR_THE_CLOCK = 60  # seconds; a time further from the real one is taken for a rehearsal's
# Those who are turned away cost a click too. These let a study wait for its next holds to end.
_SPARE_CLICKS = 10
_WORTH_WAITING = 0.1  # the part of the budget that must be held, to pause and not close for clicks


class Answer(NamedTuple):
    """What an arrival is told. All but the first two are None unless it has an offer.

    Attributes
    ----------
    case_id : str
    status : {"offered", "full", "paused", "closed"}
        "full" is for someone turned away. "closed" is final: stop recruiting.
    promised : Decimal
    probability : float
        Its chance of this offer, given that it got one.
    name : str
        The offer's, which tells apart those of the same amount.
    """

    case_id: str
    status: str
    promised: Decimal | None = None
    probability: float | None = None
    name: str | None = None


class Session:
    """A study of arrivals in memory. It is valid until the ledger gets an `entry` after this."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self.entry = database, last_entry(database)
        self.state = state = of_arrivals(read_state(database))
        self.book, self.find_group = state.book, GroupFinder(state)
        self.recruiting, self._rows = state.recruiting, Entry(database, 1)
        self._paid = set(state.invitations.position[state.invitations.payout > 0].tolist())
        self.tables = Tables(database, state, self.entry)
        self._menus = [np.flatnonzero(menu).tolist() for menu in state.study.offered]
        in_use = [self.book.prices[offer] for menu in self._menus for offer in menu]
        self._cheapest, self._dearest = min(in_use), max(in_use)

    @property
    def seen(self) -> int:
        return self.book.last_position

    @property
    def status_now(self) -> str:
        """Whether it is open, paused or closed, as far as can be told without an arrival."""
        return CLOSED if self.book.now > self.state.ends_at else self.recruiting

    def catch_up(self) -> None:
        self.book.read_on(self.database)

    def offer(
        self, case_id: object, groups: Mapping[str, object] | None, at: object, test: bool
    ) -> Answer:
        """As `Campaign.offer`."""
        book, case_id = self.book, as_id(case_id)
        if case_id in book.by_id:
            return self._answer(case_id)
        group, now = self.find_group(groups), as_time(at)
        by_clock = abs(now - time.time()) < _NEAR_THE_CLOCK
        if test:
            self._rows.add_row("tests", case_id=case_id)
            book.tests.add(case_id)
        elif (status := self._admission(now)) != OPEN:
            self._rows.add_row("visits", time=now)
            return Answer(case_id, status)
        else:
            now = book.clock  # calls may come out of order, and the ledger's times never do
        self.tables.keep_up(book.clock if book.arrivals else now)
        self._deal(case_id, group, now, by_clock, test)
        book.read_arrivals(self.database)
        return self._answer(case_id)

    def _answer(self, case_id: str) -> Answer:
        arrival = self.book.by_id[case_id]
        if arrival.offer == NO_OFFER:
            return Answer(case_id, FULL)
        offer = self.state.study.menu[arrival.offer]
        return Answer(case_id, OFFERED, offer.promised, arrival.probability, offer.name)

    def _admission(self, now: float) -> str:
        """Whether the study takes an arrival at this time, with an offer or without."""
        book = self.book
        if self.recruiting == CLOSED:
            return CLOSED
        if now > self.state.ends_at:
            return self._stop(now, "its days are over")
        if self.recruiting == PAUSED:
            return PAUSED
        book.advance(now)
        free, least = book.free, book.click + self._cheapest
        # Money that is held may come free, so holds alone never close a study with free arrivals.
        if least > max(free + book.held, 0):
            return self._stop(now, "the budget is spent")
        if not book.click or free >= book.click:
            return OPEN
        if book.by_export and book.held > _WORTH_WAITING * book.budget:
            return PAUSED  # until an export frees it
        return self._stop(now, "the budget is spent or held")

    def _stop(self, now: float, reason: str) -> str:
        switch(self.database, self.state, CLOSED, now, f"Recruiting ended: {reason}.")
        self.recruiting = CLOSED
        return CLOSED

    def _deal(self, case_id: str, group: int, now: float, by_clock: bool, test: bool) -> None:
        """Draw an arrival's answer from the table in force, and store both."""
        book, position = self.book, self.seen + 1
        planned = book.probabilities[group]
        chances = planned if test else self._affordable(planned, self._menus[group])
        selection = 1.0 if test else book.selection[group] * any(chances)
        rng = random.Random(f"{self.state.study.seed} {position}")
        is_offered = rng.random() < selection
        offer = rng.choices(range(len(chances)), chances)[0] if is_offered else NO_OFFER
        self._rows.add_row("cases", position=position, case_id=case_id, group_id=group)
        self._rows.add_row(
            "arrivals",
            position=position,
            time=now,
            by_clock=by_clock,
            selection=selection,
            probability=chances[offer] if is_offered else None,
        )
        if is_offered:
            self._rows.add_row(
                "offers",
                decision=book.periods[-1].decision,
                position=position,
                name=self.state.offer_names[offer],
                chances=None if chances is planned else json.dumps(chances),
            )

    def _affordable(self, chances: list[float], menu: list[int]) -> list[float]:
        """The chances of offers that cannot be held go to the dearest that can, if any."""
        book = self.book
        free = max(book.free - book.click * (1 + min(len(book.holds), _SPARE_CLICKS)), 0)
        if self._dearest <= free:
            return chances
        within = [
            chance * (price <= free) for chance, price in zip(chances, book.prices, strict=True)
        ]
        if possible := [offer for offer in menu if book.prices[offer] <= free]:
            dearest = max(possible, key=book.prices.__getitem__)
            within[dearest] = min(within[dearest] + (sum(chances) - sum(within)), 1)
        return within

    def finish(self, case_id: object, outcome: object, at: object) -> bool:
        """As `Campaign.finish`."""
        case_id, (outcome, code), now = as_id(case_id), as_outcome(outcome), as_time(at)
        arrival = self.book.by_id.get(case_id)
        if arrival is None:
            raise InputError(f"case_id {case_id!r} has not arrived in this study.")
        if arrival.offer == NO_OFFER and outcome == COMPLETE:
            raise InputError(
                f"case_id {case_id!r} was turned away, so it has no offer to complete."
            )
        now = max(now, arrival.time)
        day = self.state.moment(now).date()
        if arrival.is_test or arrival.offer == NO_OFFER or not _is_news(arrival, outcome, code):
            if outcome == COMPLETE and not arrival.has_reported:
                self._keep_claim(arrival, day)
            return arrival.counts
        if arrival.counts and arrival.position in self._paid:
            raise InputError(
                f"case_id {case_id!r} has been paid. To overrule its complete even so, use "
                f"{command('Campaign.correct', 'field correct')}."
            )
        if outcome == COMPLETE:
            code = self._why_not_owed(arrival, now, day) or code
        self._rows.add_row(
            "outcomes",
            position=arrival.position,
            outcome=OUTCOMES[outcome],
            code=code,
            day=str(day),
            time=now,
        )
        self.book.read_outcomes(self.database)
        return arrival.counts

    def _keep_claim(self, arrival: Arrival, day: date) -> None:
        """Note a complete that something overrules, so that it is listed if that is undone."""
        statement = "SELECT 1 FROM unused_rows WHERE position = ? AND entry = 1"
        if not self.database.execute(statement, [arrival.position]).fetchone():
            row = {"outcome": OUTCOMES[COMPLETE], "code": "", "day": str(day)}
            self._rows.add_row("unused_rows", position=arrival.position, **row)

    def _why_not_owed(self, arrival: Arrival, now: float, day: date) -> str | None:
        takes_late = self.state.study.pay_late and day <= (self.state.closed_on or date.max)
        if now > arrival.time + self.book.hold and not takes_late:
            return LATE
        return None if self.book.can_pay(arrival) else UNFUNDED


def _is_news(arrival: Arrival, outcome: int, code: str) -> bool:
    """Reports may come twice and in any order. A rejection stands, and so does a correction."""
    is_overruled = arrival.is_corrected and (is_final(arrival.outcome) or arrival.has_reported)
    if is_overruled or arrival.code in REVOKING:
        return False
    rank, its_rank = ((is_final(one), one) for one in (outcome, arrival.outcome))
    return code in REVOKING or rank > its_rank
