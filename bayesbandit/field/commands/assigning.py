"""Turn a batch decision into offers to particular cases."""

import json
import logging
import sqlite3
from datetime import date, timedelta
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Mask, Places
from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.display import chance_text, log
from bayesbandit._util.errors import InputError, command
from bayesbandit.field.commands import confirmations
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.ledger.reminders import about_overdue
from bayesbandit.field.ledger.schema import Entry, query
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.exports import offer_table
from bayesbandit.field.results.unsettled import about_awaited_export
from bayesbandit.study.describing import HELD_FOR_A_REMINDER

if TYPE_CHECKING:  # these load numba, which giving a batch again does not need
    from bayesbandit.allocation.decide import Batch
    from bayesbandit.allocation.history import History
    from bayesbandit.allocation.problem import Problem
    from bayesbandit.field.commands.dealing import Dealt


def assign(change: Change, on: date) -> pd.DataFrame:
    """The offers of a day: those in the ledger if it has that batch, and otherwise new ones."""
    database, state = change.database, change.before
    if same := np.flatnonzero(state.batch_days == np.datetime64(on)).tolist():
        log.info("Batch %d was assigned on %s; these are the same offers.", same[0] + 1, on)
        return offer_table(state, same[0])
    _check_timing(state, on, change.pending)

    from bayesbandit.field.commands.dealing import deal
    from bayesbandit.field.forecasting import decision_inputs

    number = len(state.batches) + 1
    # Outcomes dated after the day of the decision have no say in it.
    problem, history = decision_inputs(state, np.minimum(state.ages, state.ages_on(on)))
    drawn_before, took_part = _undone_draw(database, state, number)
    dealt = deal(state, problem, history, drawn_before, took_part)
    if (drawn_before >= 0).any() and (differing := (dealt.offer != drawn_before).sum()):
        log.warning(
            "The date or the study differs from when batch %d was undone, so %d case(s) fare "
            "differently in it now. Send only these offers, and none from the earlier file.",
            number,
            differing,
        )
    release = state.study.release or ()
    is_a_pause = number <= len(release) and not release[number - 1] and not state.study.follow_up
    if not dealt.batch.offers.any() and _unheard(state, on) and not is_a_pause:
        log.warning("No offer can be made until those outcomes are in. No batch was used up.")
        return offer_table(state, number - 1)
    if not dealt.batch.offers.any():
        held = f" {HELD_FOR_A_REMINDER}" * state.study.holds_for_a_reminder
        log.warning(
            "Batch %d is empty: no case is due an offer, or no money is free.%s", number, held
        )
    _tell_what_follows(state, problem, history, dealt.batch)
    _store(database, state, on, dealt, int((history.age >= problem.schedule.window).sum()))
    return offer_table(change.after, number - 1)


def _store(
    database: sqlite3.Connection, state: StudyState, on: date, dealt: "Dealt", closed: int
) -> None:
    number, batch, follows = len(state.batches) + 1, dealt.batch, state.study.follows
    case = np.flatnonzero(dealt.offer >= 0)
    attempt = state.study.attempts[dealt.offer[case]]
    again = attempt == 2
    of_them = f", {again.sum():,} of them follow-ups" if again.any() else ""
    entry = Entry.new(database, "assignment", f"Batch {number}: {len(case):,} offers{of_them}.", on)
    decision = entry.add_row(
        "decisions", batch=number, day=str(on), risk=float(batch.added_risk[0]), closed=closed
    )
    log_chances(entry, state, decision, batch.selection[0][:, 1 + follows], batch.probabilities[0])
    chances = map(dealt.household_chances.get, case.tolist())
    entry.add_rows(
        "offers",
        decision=repeat(decision),
        position=state.case_positions[case].tolist(),
        attempt=attempt.tolist(),
        name=state.offer_names[dealt.offer[case]],
        chances=(row and json.dumps(row) for row in chances),
    )


def log_chances(
    entry: Entry, state: StudyState, decision: int, selection: Floats, probabilities: Floats
) -> None:
    """Store a decision's chances (group, offer): of any offer in that choice, and then of it."""
    groups, offers = np.indices(probabilities.shape).reshape(2, -1)
    entry.add_rows(
        "probabilities",
        decision=repeat(decision),
        group_id=groups.tolist(),
        name=state.offer_names[offers],
        selection=selection.ravel().tolist(),
        probability=probabilities.ravel().tolist(),
    )


def _tell_what_follows(
    state: StudyState, problem: "Problem", history: "History", batch: "Batch"
) -> None:
    """Say if a release puts the budget at risk, and how many cases the study will leave out."""
    from bayesbandit.allocation.rollout import offers_to_come
    from bayesbandit.allocation.state import DecisionState

    study, done = state.study, len(state.batches)
    # Under a hard cap the gate asks, with the exact sum.
    if done < len(study.release_shares) and batch.risk[0] > problem.risk and not study.has_hard_cap:
        log.warning(
            "release invites these cases whatever they cost. Even at the cheapest offer, the "
            "chance of passing the budget is now %s. Before sending them, add to the budget.",
            chance_text(min(batch.risk[0], 1.0)),
        )
    all_are_bound = study.release_shares.sum() > 0.999 and done < len(study.release_shares)
    if all_are_bound or not state.uninvited.any():
        return
    to_come = offers_to_come(DecisionState.from_history(problem, history), batch)
    if left := int(history.uninvited.sum() - to_come[:, : problem.first_offers].sum()):
        # While nothing has been sent, many cases left out are worth a second thought.
        log.log(
            logging.WARNING if not done and left > len(state.case_ids) / 2 else logging.INFO,
            "%s of the %s cases will never be invited: the money does more for the sample "
            "elsewhere.%s",
            f"{left:,}" if done + 1 == study.batches else f"About {left:,}",
            f"{len(state.case_ids):,}",
            " A study with release = [1] invites everyone." * (not study.release),
        )


def _check_timing(state: StudyState, on: date, yes: Consent) -> None:
    study, done = state.study, len(state.batches)
    if not done:
        return
    last = state.batch_days[-1].item()
    if on < last:
        raise InputError(
            f"No batch was assigned on {on}, and a new one cannot come before {last}. "
            f"If that date is wrong, mend it with {command('Campaign.redate', 'field redate')}."
        )
    if done >= study.batches:
        raise InputError(
            f"All {done} batches are assigned, the last on {last}. To add more, use "
            f"{command('Campaign.amend(batches=...)', 'field amend --batches')}."
        )
    due = last + timedelta(study.days_between_batches)
    confirmations.confirm_date(state, on, yes)
    confirmations.confirm_early_batch(state, on, yes)
    if state.awaited_export:
        confirm(
            yes, about_awaited_export(state.awaited_export), "Do you want to assign without it?"
        )
    if on < due:
        log.warning("This is a new batch, ahead of its date (%s). The last was on %s.", due, last)
    if overdue := about_overdue(state, on):
        log.warning("%s", overdue)
    if unheard := _unheard(state, on):
        without_follow_ups = (
            " None of its cases is followed up in this batch. To mend that, send nothing: use "
            f"{command('Campaign.undo', 'field undo')}, record, and assign again."
        )
        log.warning(
            "The window of batch %d has ended, but no import has reached its end, so money is "
            "still held for it. Record fresh outcomes before assigning.%s",
            unheard[0],
            without_follow_ups * bool(study.follow_up),
        )


def _unheard(state: StudyState, on: date) -> list[int]:
    """The batches whose window has ended by a day, though no import says so."""
    ended = state.ages_on(on) >= state.study.response_window_days
    return [int(batch) + 1 for batch in np.flatnonzero(ended & ~state.window_closed)]


def _undone_draw(
    database: sqlite3.Connection, state: StudyState, batch: int
) -> tuple[Places, Mask]:
    """Each case's offer in the first draw of a batch that was undone, or −1; and who was in it."""
    drawn, statement = np.full(len(state.case_ids), -1), "SELECT * FROM decisions WHERE batch = ?"
    decisions = query(database, f"{statement} ORDER BY decision", batch)
    if decisions.empty:
        return drawn, drawn >= 0
    decision, entry, closed = map(int, decisions[["decision", "entry", "closed"]].iloc[0])
    rows = query(database, "SELECT position, name FROM offers WHERE decision = ?", decision)
    case = pd.Index(state.case_positions).get_indexer(rows.position)
    offer = pd.Index(state.offer_names).get_indexer(rows.name)
    drawn[case[case >= 0]] = offer[case >= 0]

    (last,) = database.execute(
        "SELECT max(position) FROM cases WHERE entry < ?", [entry]
    ).fetchone()
    took_part = state.case_positions <= last
    took_part[state.invitations.case[state.invitations.batch >= closed]] = False  # still open then
    return drawn, took_part
