"""Change a study's design, withdraw cases from it, or close it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Places
from bayesbandit._util.consent import confirm
from bayesbandit._util.errors import InputError, command
from bayesbandit._util.money import money
from bayesbandit._util.names import fold, listing
from bayesbandit.field.commands import affording, confirmations
from bayesbandit.field.commands.cases import Cases, add_cases
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.commands.recruiting import of_arrivals
from bayesbandit.field.contacts import checksums
from bayesbandit.field.contacts.columns import destinations
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import CLOSED
from bayesbandit.field.ledger.records import ALONE
from bayesbandit.field.ledger.reminders import about_overdue
from bayesbandit.field.ledger.schema import Entry, query
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.study.study import Study
from bayesbandit.study.withdrawing import spelled_name, without


def add_design(entry: Entry, study: Study, after_batch: int, change: str) -> None:
    """Write the whole design into the ledger, at the start or for an amendment."""
    text = replace(study, prior=None, frame=None).to_toml()  # the ledger holds these itself
    entry.add_row("designs", after_batch=after_batch, change=change, study_file=text)


def amend(
    change: Change,
    budget: object,
    batches: int | None,
    cases: Cases | None,
    withdraw: Sequence[object],
    timezone: str | None,
    arrivals: Mapping[str, Any],
    worded: Study | None,
    reminders: Any,
    fee_percent: Any,
) -> str:
    """Append the changed design, and say what changed."""
    database, state = change.database, change.before
    study, changes = state.study, []
    new_checksums: checksums.Checksums = {}
    if budget is not None:
        study = replace(study, budget=money(budget, "budget"))
        changes.append(f"Budget from {state.study.budget:,} to {study.budget:,} {study.currency}.")
    if batches is not None:
        study = replace(study, batches=batches)
        if batches < len(state.batches):
            raise InputError(
                f"{len(state.batches)} batches are assigned already; give the new total."
            )
        changes.append(f"Batches from {state.study.batches} to {batches}.")
    if withdraw:
        study = without(study, withdraw)
        gone = listing(spelled_name(study, name) for name in withdraw)
        changes.append(f"Withdrew the offer {gone}; offers already made stand.")
    if reminders is not None:
        # A study whose bill was certain needed no risk, and keeps its hard cap.
        study = replace(study, reminders=reminders, overspend_risk=study.overspend_risk or 0)
        sequence = [
            f"{f'{one.name!r} on ' * bool(one.name)}day {one.day} at {one.cost}"
            for one in study.reminders or ()
        ]
        changes.append(f"Reminders set to {listing(sequence, len(sequence)) or 'none'}.")
    if fee_percent is not None:
        study = replace(study, fee_percent=fee_percent)
        changes.append(f"Fee set to {study.fee_percent}% of every promise, past and future.")
    if timezone is not None:
        study = replace(study, timezone=timezone)
        changes.append(f"Time zone set to {study.timezone}.")
    for key, value in arrivals.items():
        keys = of_arrivals(state).keys
        study = replace(study, arrivals=replace(study.arrivals or keys, **{key: value}))
        changes.append(f"The arrivals' {key} from {getattr(keys, key):,g} to {float(value):,g}.")
    if worded is not None:
        of_arrivals(state)
        study = expected_frame(replace(study, entry_page=worded.entry_page))[0]
        changes.append("Changed the entry page.")
    if cases is not None:
        new_cases = _new_cases(state, cases)
        new_checksums = _changed_contacts(change, cases)
        added = np.bincount(cases.group[new_cases], minlength=len(state.groups))
        groups = {
            name: replace(group, cases=(group.cases or 0) + int(more))
            for (name, group), more in zip(study.groups.items(), added, strict=True)
        }
        study = replace(study, groups=groups)
        changes.append(f"Added {len(new_cases):,} cases.")
        if new_checksums:
            changes.append("Registered the frame's contact details.")
    if not changes:
        raise InputError(
            "Say what to amend: the budget, batches or days, reminders, fee, time zone, cases, or "
            "an offer to withdraw."
        )
    summary = " ".join(changes)
    if study == state.study and not new_checksums:
        return "Nothing has changed: the study is like that already."
    entry = Entry.new(database, "amendment", summary)
    add_design(entry, study, len(state.batches), summary)
    checksums.store(entry, state.case_positions, new_checksums)
    if cases is not None:
        add_cases(entry, cases, new_cases)
    if study.budget < state.study.budget:
        affording.check_promises_are_covered(change.after, state.study.budget)
    affording.check_still_possible(state, change.after)
    if reminders is not None:
        _confirm_repeats(change)
    if reminders is not None or fee_percent is not None:
        affording.confirm_higher_costs(change)
    if isinstance(state, ArrivalState) and state.recruiting == CLOSED and not state.closed_on:
        resume = command("Campaign.resume", "field resume")
        return f"{summary} Recruiting has ended. To start it again, use {resume}."
    if study.timezone != state.study.timezone and state.last_import:
        return f"{summary} Record your exports again, so that their times are converted to it."
    return f"{summary} {about_overdue(change.after, state.last_day) or ''}".strip()


def _confirm_repeats(change: Change) -> None:
    """Ask if a reminder that has gone out may be back under another name or day."""
    sent, new = change.before.reminders.mailings, change.after.study.reminders or ()
    known = {fold(one.label) for one in change.before.study.reminders or ()}
    dropped = known.intersection(map(fold, sent.name)) - {fold(one.label) for one in new}
    if dropped and (added := [one.label for one in new if fold(one.label) not in known]):
        confirm(
            change.pending,
            f"Reminders went out as {listing(sorted(dropped))}. Those cases will also get "
            f"{listing(added)}, if its day is later. One that keeps its name is not sent again.",
            "Is that meant?",
        )


def withdraw_cases(change: Change, case_ids: list[str]) -> None:
    """Keep some cases from getting any further offer or reminder."""
    database, state = change.database, change.before
    ids = pd.Index([case_id.strip() for case_id in case_ids], dtype=object).unique()
    cases = state.case_ids.get_indexer(ids)
    if (cases < 0).any():
        raise InputError(f"These are not cases in this study: {listing(ids[cases < 0])}.")
    invited = np.isin(cases, state.invitations.case)
    if invited.any() and not state.study.contacts_again:
        raise InputError(
            f"These cases have been invited already: {listing(ids[invited])}. They get no further "
            f"offer. To note a refusal, use {command('Campaign.correct', 'field correct')}."
        )
    # An import that has barred a case may yet be undone, so only a withdrawal makes this a repeat.
    withdrawn = query(
        database,
        "SELECT position FROM withdrawals JOIN entries USING (entry) "
        "WHERE kind = 'withdrawal' AND entry IN standing",
    )
    if len(cases := cases[~np.isin(state.case_positions[cases], withdrawn.position.tolist())]):
        entry = Entry.new(database, "withdrawal", f"Withdrew {len(cases):,} case(s).")
        entry.add_rows("withdrawals", position=state.case_positions[cases].tolist())


def _changed_contacts(change: Change, cases: Cases) -> checksums.Checksums:
    """The checksums to store for the contact details that a frame changes, if it is confirmed."""
    state, frame = change.before, cases.frame
    rows = np.append(cases.rows, -1)[cases.ids.get_indexer(state.case_ids)]
    details = checksums.DetailCheck(change.database, state, frame, cases.row_checksums, rows)
    if doubt := details.mismatch():
        question = "Is this frame right, so that offers and money should go where it says?"
        confirm(change.pending, f"In this frame, {doubt}.", question)
    columns = destinations(frame, frame.unique_headers)
    details.confirm_recipients(columns, np.flatnonzero(rows >= 0), change.pending)
    return details.changed()


def _new_cases(state: StudyState, cases: Cases) -> Places:
    """The indices of the cases not yet in the ledger, so that a grown frame can be given whole."""
    position = state.case_ids.get_indexer(cases.ids)
    differences = {
        "under another group": state.case_groups[position] != cases.group,
        "in another household": state.case_households[position] != cases.household,
        "with another design weight, and new cases must be on the same scale": ~np.isclose(
            state.case_weights[position], cases.weight, rtol=1e-3, atol=0
        ),
    }
    for how, differs in differences.items():
        if (moved := differs & (position >= 0)).any():
            raise InputError(f"These cases are in the ledger {how}: {listing(cases.ids[moved])}.")
    new = cases.ids[position < 0]
    known, given = (
        ids.str.replace(r"^0+|[.,]0+$", "", regex=True).str.casefold()
        for ids in (state.case_ids, new)
    )
    if (respelled := given.isin(known)).any():
        raise InputError(
            "These ids differ from cases in the ledger only in zeros or letter case, and may be "
            f"the same people: {listing(new[respelled])}. Write ids as the ledger has them."
        )
    invited_homes = state.case_households[state.invitations.case]
    joining = (position < 0) & np.isin(cases.household, invited_homes[invited_homes != ALONE])
    if joining.any():
        raise InputError(
            "These new cases are in households that have had their offer, so they cannot get it "
            f"on the same day: {listing(cases.ids[joining])}. Leave them out of the frame."
        )
    return np.flatnonzero(position < 0)


def close(change: Change, on: date | None) -> None:
    """End a study: by default today, or on the ledger's last date if that is later."""
    state = change.before
    day = on or max(date.today(), state.last_day or date.min)
    known = np.concatenate([state.batch_days, state.invitations.day[state.counted]])
    if (known > np.datetime64(day)).any():
        raise InputError(f"Cannot close before the last offer or complete, on {known.max()}.")
    if on:
        confirmations.confirm_date(state, day, change.pending)
    if not state.study.arrivals:
        confirmations.confirm_early_close(state, change.pending)
    Entry.new(change.database, "closing", "Closed.", day).add_row("closures", day=str(day))
    change.settle()
    Unsettled.from_ledger(change.database, change.after).warn()
