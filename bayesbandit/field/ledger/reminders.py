"""Who has had which reminder, and who is to have which."""

import sqlite3
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Ints, Mask, Places
from bayesbandit._util.errors import command
from bayesbandit._util.names import fold
from bayesbandit.field.ledger.records import as_days
from bayesbandit.field.ledger.schema import read, read_large

if TYPE_CHECKING:
    from bayesbandit.field.ledger.state import StudyState

NOT_DUE = -1


class Sent(NamedTuple):
    """The reminders that were charged. They keep the terms of their day, whatever is amended."""

    # A row for each reminder that went out on each `date`: its `day` after the offer, `name` and
    # `cost`, the `export_lag` of its list, and how many `cases` got it.
    mailings: pd.DataFrame
    mailing: Places  # for each one sent, its row there
    invitation: Places  # and its case's index into `Invitations`

    @classmethod
    def from_ledger(cls, database: sqlite3.Connection, invited: Ints) -> Self:
        """`invited` has the ledger's positions of the invited cases, in rising order."""
        table = read(database, "mailings").astype({"day": int, "export_lag": int})
        numbers, positions = read_large(database, "reminders", "mailing", "position")
        mailing = np.searchsorted(table.mailing.to_numpy(np.int64), numbers.astype(np.int64))
        table["cases"] = np.bincount(mailing, minlength=len(table))
        return cls(table, mailing, np.searchsorted(invited, positions.astype(np.int64)))

    @property
    def cost(self) -> Decimal:
        return cost_of(self.mailings)

    @property
    def dates(self) -> NDArray[Any]:
        """For each one sent, when."""
        return as_days(self.mailings.date)[self.mailing]

    @property
    def days(self) -> Ints:
        """For each one sent, the day after the offer that it was meant for."""
        return np.asarray(self.mailings.day.to_numpy(np.int64)[self.mailing])


def cost_of(mailings: pd.DataFrame) -> Decimal:
    """What some of `Sent.mailings` were charged."""
    return sum((Decimal(row.cost) * int(row.cases) for row in mailings.itertuples()), Decimal(0))


def days_of(state: "StudyState") -> Ints:
    """The days of the study's reminders, as it now stands."""
    return np.array([reminder.day for reminder in state.study.reminders or ()], np.int64)


def _progress(state: "StudyState") -> Ints:
    """For each invited case, how many of the study's reminders are behind it.

    One that was sent stands for that of its name or, if none has it now, for those up to its day.
    """
    sent, labels = state.reminders, [fold(one.label) for one in state.study.reminders or ()]
    named = pd.Index(labels).get_indexer(list(map(fold, sent.mailings.name)))
    by_day = np.searchsorted(days_of(state), sent.mailings.day, "right")
    progress = np.zeros(len(state.invitations.case), np.int64)
    np.maximum.at(progress, sent.invitation, np.where(named < 0, by_day, named + 1)[sent.mailing])
    return progress


def _not_had(state: "StudyState") -> Mask:
    """The reminders (invited case, reminder) that its offer has, and that are not behind it."""
    is_ahead = np.arange(len(days_of(state))) >= _progress(state)[:, None]
    return np.asarray(state.study.gets_reminder[state.invitations.offer] & is_ahead)


def unsent(state: "StudyState") -> Mask:
    """The reminders (invited case, reminder) that are still to be sent, if it stays silent."""
    invited, study = state.invitations, state.study
    if not study.reminders or state.closed_on:
        return np.zeros((len(invited.case), len(study.reminders or ())), bool)
    can_count = study.pay_late | ~state.window_closed[invited.batch]
    waiting = state.approachable & ~state.has_said_no & can_count & ~invited.followed_up
    return np.asarray(_not_had(state) & waiting[:, None])


def unsent_by_batch(state: "StudyState") -> Ints:
    """Counts (batch, reminder) of those."""
    counts = np.zeros((len(state.batches), len(days_of(state))), np.int64)
    cases, reminders = np.nonzero(unsent(state))
    np.add.at(counts, (state.invitations.batch[cases], reminders), 1)
    return counts


def due(state: "StudyState", on: date, in_hindsight: bool = False) -> Places:
    """For each invited case, the reminder that it is due on a day, or NOT_DUE.

    One that has missed several gets only the latest. `in_hindsight`, those count that were silent
    on that day, whatever came after it.
    """
    study, invited = state.study, state.invitations
    waiting, age = unsent(state), state.ages_on(on)[invited.batch, None]
    if in_hindsight:
        was_silent = (state.approachable & ~state.has_said_no) | (invited.day >= np.datetime64(on))
        waiting = _not_had(state) & was_silent[:, None]
    in_time = (study.pay_late and not (in_hindsight and study.follow_up)) | (
        age < study.response_window_days
    )
    is_due = waiting & (days_of(state) <= age) & in_time
    return np.where(is_due, np.arange(is_due.shape[1]), NOT_DUE).max(axis=1, initial=NOT_DUE)


def next_date(state: "StudyState") -> date | None:
    """The first day on which an unsent reminder is due, or was."""
    batch, reminder = np.nonzero(unsent_by_batch(state))
    if not len(batch):
        return None
    first: date = (state.batch_days[batch] + days_of(state)[reminder]).min().item()
    return first


def about_overdue(state: "StudyState", today: date | None) -> str | None:
    """A warning, if a reminder was due before some day and has not been listed."""
    day = next_date(state)
    if day is None or today is None or day >= today:
        return None
    remind = command("Campaign.remind", "field remind")
    return (
        f"Reminders were due on {day} and have not been listed, so their money is still held. To "
        f"catch up, use {remind} with the day that they will go out. If you sent them yourself, "
        "give the day that they did, so that they are charged."
    )


def ages_as_reminded(state: "StudyState", ages: Places) -> Places:
    """Some ages of the batches, set back where a reminder is late.

    The forecast expects a bump after each reminder's day. Where that reminder has not gone out,
    or went out late, the quiet days must not count as if it had.
    """
    sent, batch, window = state.reminders, state.invitations.batch, state.study.response_window_days
    days, held = days_of(state), ages.copy()
    if not len(days):
        return ages
    # A reminder that most of a batch has had is not held up by a few cases that came back to it.
    had = np.zeros((len(ages), len(days)), np.int64)
    np.add.at(had, batch, np.arange(len(days)) < _progress(state)[:, None])
    waited_for = np.where(unsent_by_batch(state) > had, days, ages[:, None])
    held = np.minimum(held, waited_for.min(axis=1))

    late = (sent.dates - state.batch_days[batch[sent.invitation]]).astype(np.int64) - sent.days
    rows = pd.DataFrame({"batch": batch[sent.invitation], "day": sent.days, "late": late})
    for row in rows.groupby(["batch", "day"], as_index=False).late.median().itertuples():
        held[row.batch] = min(held[row.batch], max(row.day, ages[row.batch] - int(row.late)))
    # A window that has closed stays closed.
    return np.asarray(np.maximum(held, np.where(ages >= window, window, 0)))
