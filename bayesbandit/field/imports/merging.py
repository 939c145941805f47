"""Which rows of an import tell more than the ledger knows. Exports may repeat, in any order."""

import sqlite3
from datetime import date

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Ints, Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import command
from bayesbandit._util.names import listing
from bayesbandit.field.ledger.dispositions import COMPLETE, OUTCOMES, REVOKING
from bayesbandit.field.ledger.records import as_days, indices
from bayesbandit.field.ledger.schema import query, read
from bayesbandit.field.ledger.state import StudyState

# The rows that imports, even undone ones, had shown when their case was last corrected.
_OVERRULED = """
WITH corrected AS (
    SELECT position, max(entry) AS made_in FROM outcomes
    WHERE overrules NOT NULL AND entry IN standing GROUP BY position
), seen AS (
    SELECT entry, position, outcome, day, zones FROM outcomes WHERE overrules IS NULL
    UNION ALL SELECT entry, position, outcome, day, zones FROM unused_rows
)
SELECT position, outcome, day, zones FROM seen JOIN corrected USING (position)
WHERE seen.entry <= made_in
"""
_DAYS = 10**7  # more than there are between any two dates


def merged(
    database: sqlite3.Connection, state: StudyState, rows: pd.DataFrame, as_of: date
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that become their cases' outcomes, and the others that the ledger has not seen."""
    invited, rows = state.invitations, rows[rows.invitation >= 0]
    imported = state.outcome_log[state.outcome_log.overrules.isna()]
    seen = pd.concat(
        [_as_rows(state, table) for table in (imported, read(database, "unused_rows"))]
    )
    is_latest = state.is_latest_export(as_of)

    overruled = _overruled(database, state, rows)
    barred = invited.stays_ineligible[rows.invitation]
    _say_what_corrections_did(state, rows, overruled | barred)
    overruled |= _rejected_before(state, rows, seen, is_latest)
    sound = rows[(rows.problem == "") & ~overruled & ~barred]
    revoked = _revoking(state, sound if is_latest else sound[:0])
    news = pd.concat([_news(state, sound[~sound.invitation.isin(revoked.invitation)]), revoked])

    is_known = overruled | _are_among(rows, np.concatenate([_keys(seen), _keys(news)]))
    return news, rows[~is_known & ~pd.Index(_keys(rows)).duplicated()]


def _rejected_before(
    state: StudyState, rows: pd.DataFrame, seen: pd.DataFrame, is_latest: bool
) -> Mask:
    """The completes that another export has rejected. Only a later approval lifts that."""
    invited, rejections = state.invitations, seen[seen.code.isin(REVOKING)]
    if rejections.empty:
        return np.zeros(len(rows), bool)
    keys = _keys(rejections.assign(outcome=COMPLETE))
    index, rejected = rows.invitation, rejections.invitation
    undated = rejections.day == state.earliest_day[rejected]  # as it is stored
    undated |= bool(state.study.arrivals)  # an arrival has one submission, whatever its day
    held = np.isin(_keys(rows), [keys - 1, keys, keys + 1]) | index.isin(rejected[undated])
    held &= (rows.outcome == COMPLETE) & (invited.outcome[index] != COMPLETE)
    # Beside its rejection in the same file, a complete is a second submission.
    held &= ~(rows.approved & is_latest) & ~index.isin(index[rows.code.isin(REVOKING)])
    if held.any():
        log.warning(
            "Not counted, as another export has rejected them: %s. If that is wrong, use %s.",
            listing(rows.case_id[held].unique()),
            command("Campaign.correct", "field correct"),
        )
    return np.asarray(held)


def _revoking(state: StudyState, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that reject an unpaid complete: they have its day, or none, and no other stands."""
    invited, completed = state.invitations, rows.invitation[rows.outcome == COMPLETE]
    rows = rows[rows.code.isin(REVOKING) & ~rows.invitation.isin(completed)]
    has_its_day = (
        (_days_from_outcome(state, rows) <= 1) | ~rows.is_dated | bool(state.study.arrivals)
    )
    is_that_one = (invited.outcome[rows.invitation] == COMPLETE) & has_its_day
    return rows[is_that_one & (invited.payout[rows.invitation] == 0)].drop_duplicates("invitation")


def _overruled(database: sqlite3.Connection, state: StudyState, rows: pd.DataFrame) -> Mask:
    """The rows that a correction has voided, and that a cumulative export keeps repeating."""
    if not state.invitations.corrected_in.any():
        return np.zeros(len(rows), bool)
    seen = _as_rows(state, query(database, _OVERRULED))
    void = _are_among(rows, _keys(seen))
    for zones in rows.zones.dropna().unique():  # read in other zones, the same row can be a day off
        others = _keys(seen[seen.zones.notna() & (seen.zones != zones)])
        void |= (rows.zones == zones).to_numpy() & np.isin(_keys(rows), [others - 1, others + 1])
    through = state.invitations.overruled_through[rows.invitation]
    return np.asarray(void | (rows.day.to_numpy("datetime64[D]") <= through))


def _say_what_corrections_did(state: StudyState, rows: pd.DataFrame, void: Mask) -> None:
    invited = state.invitations
    denied = (invited.corrected_in > 0) & (invited.outcome != COMPLETE)
    claims = denied[rows.invitation] & (rows.outcome == COMPLETE) & (rows.problem == "")
    if ids := listing(rows.case_id[claims & void].unique()):
        log.info("Corrections overrule this file's completes for %s.", ids)
    if ids := listing(rows.case_id[claims & ~void].unique()):
        log.warning("These cases had been overruled, and now have a complete: %s.", ids)


def _news(state: StudyState, rows: pd.DataFrame) -> pd.DataFrame:
    """For each case, its most telling row, if that tells more than the ledger knows."""
    invited, redated = state.invitations, _redated(state, rows)
    # A complete that counts tells more than an earlier one between two windows, which does not.
    counts = (rows.outcome == COMPLETE) & state.would_count(
        rows.invitation.to_numpy(), rows.day.to_numpy("datetime64[D]")
    )
    rows = rows.assign(rank=rows.outcome + counts)
    rows = rows.sort_values(["rank", "day", "code"], ascending=[False, True, False])
    best = rows.drop_duplicates("invitation").sort_values("invitation")
    outcome, day = invited.outcome[best.invitation], invited.day[best.invitation]
    no_earlier = (best.day.to_numpy() >= day) | best.code.isin(REVOKING)
    doubted = (outcome == COMPLETE) & (best.outcome != COMPLETE) & no_earlier
    if doubted.any():
        log.warning(
            "Kept as complete, though this file says otherwise: %s. To undo a complete, use %s.",
            listing(best.case_id[doubted]),
            command("Campaign.correct", "field correct"),
        )
    rank = outcome + state.counted[best.invitation]
    tells_more = (best["rank"] > rank) | ((best["rank"] == rank) & (best.day.to_numpy() < day))
    return best[tells_more | best.invitation.isin(redated)]


def _redated(state: StudyState, rows: pd.DataFrame) -> Ints:
    """The invited cases whose complete is in these rows again, moved a day by a new time zone."""
    invited = state.invitations
    rows = rows[(rows.outcome == COMPLETE) & (invited.outcome[rows.invitation] == COMPLETE)]
    invitation, days_apart = rows.invitation.to_numpy(), _days_from_outcome(state, rows)
    zones, were = rows.zones.to_numpy(object), invited.zones[invitation]
    read_anew = pd.notna(zones) & pd.notna(were) & (zones != were)
    return np.setdiff1d(invitation[read_anew & (days_apart == 1)], invitation[days_apart == 0])


def _days_from_outcome(state: StudyState, rows: pd.DataFrame) -> Ints:
    """How far each row's day is from that of its case's outcome, either way."""
    apart = rows.day.to_numpy("datetime64[D]") - state.invitations.day[rows.invitation]
    return np.asarray(abs(apart).astype(np.int64))


def _as_rows(state: StudyState, stored: pd.DataFrame) -> pd.DataFrame:
    """Rows of the ledger, with the columns of an import's. Those of test runs are left out."""
    stored = stored[stored.position.astype(np.int64).isin(state.invitations.position)]
    return stored.assign(
        invitation=np.searchsorted(state.invitations.position, stored.position.to_numpy(np.int64)),
        outcome=indices(stored.outcome, OUTCOMES),
        day=as_days(stored.day),
    )


def _are_among(rows: pd.DataFrame, keys: Ints) -> Mask:
    """Which rows have one of these keys. An undated row matches its case and outcome alone."""
    row_keys = _keys(rows)
    found = np.array(pd.Index(row_keys).isin(keys))
    if (undated := ~rows.is_dated.to_numpy()).any():
        found[undated] = pd.Index(row_keys[undated] // _DAYS).isin(keys // _DAYS)
    return found


def _keys(rows: pd.DataFrame) -> Ints:
    """One number for a case, an outcome and a day. The next day has the next number."""
    case_and_outcome = rows.invitation.to_numpy(int) * len(OUTCOMES) + rows.outcome.to_numpy(int)
    return np.asarray(case_and_outcome * _DAYS + rows.day.to_numpy("datetime64[D]").astype(int))
