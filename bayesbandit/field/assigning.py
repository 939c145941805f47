"""Turn a batch decision into offers to particular cases."""

import sqlite3
from datetime import date, timedelta
from itertools import repeat

import numpy as np
import pandas as pd

from bayesbandit.consent import Consent
from bayesbandit.display import log
from bayesbandit.errors import InputError, command
from bayesbandit.field import slips
from bayesbandit.field.dealing import NO_OFFER, deal
from bayesbandit.field.exports import offer_table
from bayesbandit.field.schema import Entry, query
from bayesbandit.field.state import Places, StudyState


def assign(database: sqlite3.Connection, state: StudyState, on: date, yes: Consent) -> pd.DataFrame:
    """The offers of a day: those in the ledger if it has that batch, and otherwise new ones."""
    if same := np.flatnonzero(state.batch_days == np.datetime64(on)).tolist():
        log.info("Batch %d was assigned on %s; these are the same offers.", same[0] + 1, on)
        own = state.invitations.batch == same[0]
        case, offer = state.invitations.case[own], state.invitations.offer[own]
        return offer_table(state, same[0] + 1, case, offer, state.probabilities[same[0]])
    _check_timing(state, on, yes)

    from bayesbandit.allocation.decide import decide
    from bayesbandit.field.forecasting import inputs_of
    from bayesbandit.numerics.streams import new_streams

    number, seed = len(state.batches) + 1, state.study.seed or 0
    # Outcomes dated after the day of the decision have no say in it.
    ages = np.minimum(state.ages, state.ages_on(on))
    batch = decide(*inputs_of(state, ages), new_streams([seed, number, 0]))
    drawn_before = _undone_draw(database, state, number)
    dealt = deal(state, batch.offers.astype(np.int64), drawn_before, [seed, number, 1])
    case = np.flatnonzero(dealt != NO_OFFER)
    offer = dealt[case]
    if (drawn_before != NO_OFFER).any() and (differing := (dealt != drawn_before).sum()):
        log.warning(
            "The date or the study differs from when batch %d was undone, so %d case(s) fare "
            "differently in it now. Send only these offers, and none from the earlier file.",
            number,
            differing,
        )
    table = offer_table(state, number, case, offer, batch.probabilities)
    if not len(case) and _unheard(state, on):
        log.warning("No money is free until those outcomes are in. No batch was used up.")
        return table
    if not len(case):
        log.warning("Batch %d is empty: no cases are left, or no money is free.", number)

    entry = Entry.new(database, "assignment", f"Batch {number}: {len(case):,} offers.", on)
    decision = entry.add_row("decisions", batch=number, day=str(on), risk=batch.risk)
    groups, offers = np.indices(batch.offers.shape).reshape(2, -1)
    entry.add_rows(
        "probabilities",
        decision=repeat(decision),
        group_id=groups.tolist(),
        name=state.offer_names[offers],
        probability=batch.probabilities.ravel().tolist(),
    )
    entry.add_rows(
        "offers",
        decision=repeat(decision),
        position=state.case_positions[case].tolist(),
        name=state.offer_names[offer],
    )
    return table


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
    slips.confirm_date(state, on, yes)
    slips.confirm_early_batch(state, on, yes)
    if on < due:
        log.warning("This is a new batch, ahead of its date (%s). The last was on %s.", due, last)
    if unheard := _unheard(state, on):
        log.warning(
            "The window of batch %d has ended, but no import has reached its end, so money is "
            "still held for it. Record fresh outcomes before assigning.",
            unheard[0],
        )


def _unheard(state: StudyState, on: date) -> list[int]:
    """The batches whose window has ended by a day, though no import says so."""
    ended = state.ages_on(on) >= state.study.response_window_days
    return [int(place) + 1 for place in np.flatnonzero(ended & ~state.window_closed)]


def _undone_draw(database: sqlite3.Connection, state: StudyState, batch: int) -> Places:
    """Each case's offer in the first draw of this batch, if there was one and it was undone."""
    rows = query(
        database,
        "SELECT position, name FROM offers "
        "WHERE decision = (SELECT min(decision) FROM decisions WHERE batch = ?)",
        batch,
    )
    case = pd.Index(state.case_positions).get_indexer(rows.position)
    offer = pd.Index(state.offer_names).get_indexer(rows.name)
    drawn = np.full(len(state.case_ids), NO_OFFER)
    drawn[case[case >= 0]] = offer[case >= 0]
    return drawn
