"""The one check that every change passes: the books with its entry, against those without it."""

import sqlite3
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbandit._util.consent import Consent, PendingConfirmations, confirm
from bayesbandit._util.display import amount_text, log
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.money import money
from bayesbandit._util.names import listing
from bayesbandit.field.ledger import accounts, connection
from bayesbandit.field.ledger.arrival_state import read_state
from bayesbandit.field.ledger.schema import last_entry
from bayesbandit.field.ledger.state import StudyState

# The figures that a hard cap holds, largest first, and how each is said to pass it.
_CAPPED: dict[str, Callable[[StudyState], Decimal]] = {
    "the bill could reach": accounts.worst_case,
    "the bill would be": lambda state: accounts.paid(state) + accounts.owed(state),
    "the money paid would come to": accounts.paid,
}


class Change:
    """One command's transaction. Its entry may be committed only once `settle` has returned.

    Attributes
    ----------
    before : StudyState
    doubts : PendingConfirmations
        The command adds its own questions here, and they are asked together with the gate's.
    """

    def __init__(
        self, path: Path, database: sqlite3.Connection, yes: Consent, bill_up_to: Decimal | None
    ) -> None:
        self.path, self.database = path, database
        self.before, self.pending = read_state(database), PendingConfirmations()
        self._yes, self._bill_up_to = yes, bill_up_to
        self._last_entry, self._is_settled = last_entry(database), False

    @cached_property
    def after(self) -> StudyState:
        """The study with the entry. Ask for it only when all of the entry's rows are added."""
        if last_entry(self.database) == self._last_entry:
            return self.before
        return read_state(self.database, self.before)

    def check_running(self) -> None:
        """Refuse a command that makes no sense once the study is closed."""
        if self.before.closed_on:
            raise InputError(f"The study was closed on {self.before.closed_on}.")

    def settle(self, meant_to_void: bool = False) -> None:
        """Go on only if the user has agreed to all that is doubtful about the change.

        A command that is `meant_to_void` a complete is not asked whether it means to.
        """
        if self._is_settled:
            return
        effects = []
        if self.after is not self.before:
            effects = _effects_on_cases(self.before, self.after, meant_to_void)
            for effect in effects:
                confirm(self.pending, effect, "Is that right?")
            effects += self._check_cap()
        self.pending.settle(self._yes)
        self._is_settled = True
        if not isinstance(self._yes, Container):  # a blanket yes has not seen the questions
            for effect in effects:
                log.warning("%s", effect)

    def _check_cap(self) -> list[str]:
        """Insist on the sum if the change goes further past a hard cap. Gives what was said."""
        study = self.after.study
        if not study.has_hard_cap:
            return []
        for wording, figure in _CAPPED.items():
            bill = figure(self.after)
            if bill <= study.budget:
                break
            if bill - study.budget > figure(self.before) - self.before.study.budget:
                effect = (
                    f"With this, {wording} {bill:,.2f} {study.currency}, which is "
                    f"{bill - study.budget:,.2f} past the hard cap of {study.budget:,}."
                )
                if self._bill_up_to is None or bill > self._bill_up_to:
                    text = amount_text(bill)
                    naming = worded(f"bill_up_to={text}", argument("bill_up_to", text))
                    self.pending.insist(effect, "Do you accept that bill?", naming)
                return [effect]
        return []


@contextmanager
def changing(
    path: Path, yes: Consent = False, bill_up_to: object = None, dry_run: bool = False
) -> Iterator[Change]:
    """The transaction of every command that makes an entry, so that none misses the gate."""
    most = None if bill_up_to is None else money(bill_up_to, argument("bill_up_to"))
    with connection.opened(path, write=True) as database:
        yield (change := Change(path, database, yes, most))
        change.settle()
        if dry_run:
            database.execute("ROLLBACK")


def _effects_on_cases(before: StudyState, after: StudyState, meant_to_void: bool) -> list[str]:
    """Who was paid and is due something else now, and whose unpaid complete stops counting."""
    at_stake = before.counted | (before.invitations.payout > 0)
    ids = before.case_ids[before.invitations.case[at_stake]]
    paid, was_due = accounts.paid_by_case(before)[at_stake], accounts.due_by_case(before)[at_stake]
    # A case that is no longer invited has the index −1, and so gets the values appended here.
    index = pd.Index(after.invitations.position).get_indexer(before.invitations.position[at_stake])
    due = np.append(accounts.due_by_case(after), 0)[index]
    counts = np.append(after.counted, False)[index]

    def in_all(amounts: np.ndarray) -> str:
        return f"{amounts.sum():,.2f} {after.study.currency}"

    effects = []
    if (changed := (paid > 0) & (due != was_due)).any():
        effects.append(
            f"With this, {changed.sum():,} case(s) that were paid {in_all(paid[changed])} are due "
            f"{in_all(due[changed])}: {listing(ids[changed])}. Money paid stays spent, and any "
            "shortfall goes into the next payout."
        )
    if (voided := (paid == 0) & ~counts).any() and not meant_to_void:
        effects.append(
            f"With this, {voided.sum():,} complete(s) no longer count, and the "
            f"{in_all(was_due[voided])} for them is no longer owed: {listing(ids[voided])}."
        )
    return effects
