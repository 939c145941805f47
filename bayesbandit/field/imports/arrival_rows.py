"""What an export means for a study of arrivals: whose rows matter, and which holds it ends."""

import math
import sqlite3
from datetime import datetime, time

import numpy as np
import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import listing
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import NO_OFFER
from bayesbandit.field.ledger.dispositions import COMPLETE, LATE, UNFUNDED
from bayesbandit.tables.parse.dates import as_date

IMPLAUSIBLE = 0.01


def export_time(state: ArrivalState, as_of: object) -> float:
    """The moment of an export. A date alone stands for the start of that day."""
    day = as_date(as_of, "as_of")
    if str(as_of).strip() == str(day):
        return datetime.combine(day, time(), state.zone).timestamp()
    try:
        moment = datetime.fromisoformat(str(as_of).strip())
    except ValueError:
        moment = None
    if moment is None or not (moment.tzinfo or state.study.timezone):
        raise InputError(
            f"{argument('as_of')} must be a date, or a time with its zone such as "
            f"{day}T14:30+01:00, not {as_of!r}."
        )
    return moment.replace(tzinfo=moment.tzinfo or state.zone).timestamp()


def with_offers(state: ArrivalState, rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out those who had no offer. A platform takes them to have finished, too."""
    known = state.book.by_id
    is_known = np.array([case_id in known for case_id in rows.case_id], bool)
    without = np.array(
        [
            one is not None and (one.is_test or one.offer == NO_OFFER)
            for one in map(known.get, rows.case_id)
        ],
        bool,
    )
    if without.any():
        log.info("Left out %s row(s) of test runs and of those turned away.", f"{without.sum():,}")
    # No id is stored for those who come while it is paused or closed. More than came is an error.
    ours, theirs = (ids.str.lstrip("0").str.casefold() for ids in (state.case_ids, rows.case_id))
    strangers = ~is_known & ~theirs.isin(ours).to_numpy()  # one that is only mistyped is an error
    if 0 < strangers.sum() <= state.visits:
        log.warning(
            "Left out %s row(s) whose id is unknown, and which are taken to be of those who came "
            "while the study was paused or closed: %s.",
            f"{strangers.sum():,}",
            listing(rows.case_id[strangers]),
        )
        without |= strangers
    return rows[~without]


def covered_through(
    state: ArrivalState, rows: pd.DataFrame, as_of: float, up_to_date: bool
) -> tuple[int, str]:
    """The position of the last arrival whose hold an export ends; and a warning if it is stale.

    An old file under a new date, or a list of rejections, would free money that people have
    earned. So it must not be implausibly silent about the offers after its newest complete.
    """
    book, invited = state.book, state.invitations
    count, warning = book.expired_by(min(as_of, book.now) if book.by_clock else as_of), ""
    newest = int(invited.case[rows.invitation[rows.outcome == COMPLETE]].max(initial=-1))
    done = np.union1d(rows.invitation[rows.outcome == COMPLETE], np.flatnonzero(state.counted))
    expected = state.prior.mean[invited.group, invited.offer]
    # The prior's rates are scaled to the completes so far, as in a gamma-Poisson model.
    shape = 1 + (invited.case[done.astype(int)] <= newest).sum()
    before = 1 + expected[invited.case <= newest].sum()
    after = expected[(invited.case > newest) & (invited.case < count) & state.latest_is_open].sum()
    if not up_to_date and (before / (before + after)) ** shape < IMPLAUSIBLE:
        made = state.times[newest] if newest >= 0 else -math.inf
        count = book.expired_by(made)
        sign = "it has no completes"
        if newest >= 0:
            sign = f"its newest complete arrived on {state.moment(made):%Y-%m-%d at %H:%M %Z}"
        warning = (
            f"This file seems out of date: {sign}, though later offers should have brought "
            "completes. Their money stays held. Record a fresh export; or, if nobody did complete, "
            f"record this one again with {argument('up_to_date', True)}."
        )
    return (book.arrivals[count - 1].position if count > book.settled else 0), warning


def with_verdicts(
    database: sqlite3.Connection, state: ArrivalState, news: pd.DataFrame, covered: int
) -> pd.DataFrame:
    """Mark the new completes that came late, or find no money free."""
    book = state.read_book(database)  # a copy to try them on
    index = news.invitation.to_numpy()
    arrivals = [book.by_position[position] for position in state.invitations.position[index]]
    outcomes, codes = news.outcome.to_numpy(), news.code.to_numpy(object).copy()
    in_time = state.would_count(index, news.day.to_numpy("datetime64[D]"))
    # Rejections free their money first. Completes that have lost their hold get what is left.
    needs_money = (outcomes == COMPLETE) & ~state.counted[index]
    turn = needs_money * (2 - state.latest_is_open[index])
    for stage in range(3):
        for row in np.flatnonzero(turn == stage):
            if needs_money[row] and not in_time[row]:
                codes[row] = LATE
            elif needs_money[row] and not book.can_pay(arrivals[row]):
                codes[row] = UNFUNDED
            book.set_outcome(arrivals[row], int(outcomes[row]), codes[row])
        if stage == 1:
            book.cover(covered)
    as_before = np.isin(codes, [LATE, UNFUNDED]) & (codes == state.invitations.code[index])
    return news.assign(code=codes)[~as_before]
