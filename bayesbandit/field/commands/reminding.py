"""List who is due a reminder, and charge the ledger for it."""

from datetime import date
from itertools import repeat

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Places
from bayesbandit._util.consent import confirm
from bayesbandit._util.display import amount_text, chance_text, log
from bayesbandit._util.errors import InputError, command
from bayesbandit._util.names import listing
from bayesbandit.field.commands import confirmations
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.ledger import accounts, reminders
from bayesbandit.field.ledger.schema import Entry
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.exports import reminder_table

_ALARM = 2  # times the study's risk, since the chance moves a little with every export


def remind(change: Change, on: date) -> pd.DataFrame:
    """The reminders of a day: those in the ledger if it has any, and otherwise all that are due."""
    state = change.before
    if (state.reminders.mailings.date == str(on)).any():
        log.info("Reminders were listed on %s; these are the same, and are charged once.", on)
        _warn_of_answers_since(state, on)
        return reminder_table(state, on)
    change.check_running()
    if not state.study.reminders:
        amend = command("Campaign.amend(reminders=...)", "field amend --reminder")
        raise InputError(f"This study has no reminders. To declare them, use {amend}.")
    confirmations.confirm_date(state, on, change.pending)
    in_hindsight = on < (state.last_import or on)
    due = reminders.due(state, on, in_hindsight)
    if (due == reminders.NOT_DUE).all():
        log.info("No reminder is due on %s. %s", on, _what_comes_next(state, on))
        return reminder_table(state, on)
    _store(change, on, due)
    if in_hindsight:
        confirm(
            change.pending,
            f"Outcomes are recorded up to {state.last_import}. So this charges for the cases that "
            f"were silent on {on}, and is no list to send. For one, give the day that it goes out.",
            f"Did these reminders go out on {on}?",
        )
    else:
        _warn_of_missed_days(state, on, due)
        _warn_of_overspending(change.after)
    return reminder_table(change.after, on)


def _store(change: Change, on: date, due: Places) -> None:
    state, invited = change.before, change.before.invitations
    sequence, listed = state.study.reminders or (), due != reminders.NOT_DUE
    counts = {sequence[index]: int((due == index).sum()) for index in np.unique(due[listed])}
    what = listing(f"{count:,} of {reminder.label!r}" for reminder, count in counts.items())
    cost = sum(reminder.cost * count for reminder, count in counts.items())
    summary = f"Reminders: {what}, for {cost:,} {state.study.currency}."
    entry = Entry.new(change.database, "reminder", summary, on)
    unheard = (state.ages_on(on) - state.ages)[invited.batch].clip(0)
    for reminder in counts:
        cases = due == sequence.index(reminder)
        mailing = entry.add_row(
            "mailings",
            date=str(on),
            day=reminder.day,
            name=reminder.label,
            cost=amount_text(reminder.cost),
            export_lag=int(unheard[cases].max()),
        )
        positions = invited.position[cases].tolist()
        entry.add_rows("reminders", mailing=repeat(mailing), position=positions)
    if (days := unheard[listed].max()) > 1:
        log.warning(
            "No outcome of the last %d days is recorded, so people who have answered since are on "
            "this list. To mend that, send nothing: use %s, record, and ask again.",
            days,
            command("Campaign.undo", "field undo"),
        )


def _what_comes_next(state: StudyState, on: date) -> str:
    upcoming = reminders.next_date(state)
    if upcoming is None:
        return "No case is waiting for one."
    if upcoming > on:
        return f"The next is on {upcoming}."
    return f"That of {upcoming} was missed, and its offers can no longer be completed."


def _warn_of_missed_days(state: StudyState, on: date, due: Places) -> None:
    listed = due != reminders.NOT_DUE
    ages, due = state.ages_on(on)[state.invitations.batch[listed]], due[listed]
    if late := (ages > reminders.days_of(state)[due]).sum():
        log.warning("%s of these reminders were due on an earlier day.", f"{late:,}")
    if passed_over := (reminders.unsent(state)[listed].argmax(axis=1) < due).sum():
        log.warning("%s case(s) missed an earlier reminder, and get only this.", f"{passed_over:,}")


def _warn_of_overspending(state: StudyState) -> None:
    """After the last batch, dropping a reminder is the only way left to spend less."""
    if state.study.has_hard_cap or accounts.worst_case(state) <= state.study.budget:
        return  # the gate looks after a hard cap
    from bayesbandit.field.forecasting import chance_of_overspending

    if (chance := chance_of_overspending(state)) > max(
        _ALARM * (state.study.overspend_risk or 0), 0.1
    ):
        log.warning(
            "With these reminders and those to come, the chance of passing the budget is now %s. "
            "Before sending them, add to the budget; or use %s, and drop a reminder with %s.",
            chance_text(chance),
            command("Campaign.undo", "field undo"),
            command("Campaign.amend(reminders=...)", "field amend --reminder"),
        )


def _warn_of_answers_since(state: StudyState, on: date) -> None:
    cases = state.reminders.invitation[state.reminders.dates == np.datetime64(on)]
    if len(gone := cases[~state.approachable[cases]]):
        log.warning(
            "%s of them have answered, opted out or been ruled out since: %s. If the list has not "
            "gone out, leave those off it.",
            f"{len(gone):,}",
            listing(state.case_ids[state.invitations.case[np.sort(gone)]]),
        )
