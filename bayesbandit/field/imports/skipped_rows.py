"""Rows of an import that cannot be recorded: find them, and refuse them or keep track of them."""

import json
import sqlite3
from datetime import date

import numpy as np
import pandas as pd

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit.field.ledger.dispositions import COMPLETE, INELIGIBLE, OUTCOMES
from bayesbandit.field.ledger.records import NO_DAY
from bayesbandit.field.ledger.schema import read
from bayesbandit.field.ledger.state import StudyState

NEVER_INVITED = "was never invited"
_LOST_ZEROS = "is not a case in this study; it seems to have lost its leading zeros"
_TOO_EARLY = "is dated before its offer"
_ROWS_NAMED = 10
# So many invalid rows, and such a share of all, suggest the wrong file rather than a few errors.
_MANY_ROWS, _MANY_OF_ALL = 5, 0.2


def located(state: StudyState, rows: pd.DataFrame, as_of: date) -> pd.DataFrame:
    """Add each row's `invitation`, its `problem` if any, and a day if it has none.

    `invitation` is an index into `state.invitations`, or −1.
    """
    case = state.case_ids.get_indexer(rows.case_id)
    invitation = state.among_invited(case)
    offered = np.append(state.earliest_day, NO_DAY)[invitation]
    day = rows.day.to_numpy("datetime64[D]")
    unknown = case < 0
    stripped = np.zeros(len(rows), dtype=bool)
    if unknown.any():
        stripped = unknown & rows.case_id.isin(state.case_ids.str.lstrip("0")).to_numpy()
    problems = {
        "has no case id": (rows.case_id == "").to_numpy(bool),
        _LOST_ZEROS: stripped,
        "is not a case in this study": unknown,
        NEVER_INVITED: invitation < 0,
        "is a complete without a date": np.isnat(day) & (rows.outcome == COMPLETE).to_numpy(),
        _TOO_EARLY: day < offered,
        f"is dated after the import's own date, {as_of}": day > np.datetime64(as_of),
    }
    first = np.select(list(problems.values()), range(1, len(problems) + 1), 0)
    problem = np.array(["", *problems], dtype=object)[first]
    is_dated = ~np.isnat(day)
    day = np.where(is_dated, day, offered)
    return rows.assign(invitation=invitation, problem=problem, is_dated=is_dated, day=day)


def with_reversals_flagged(state: StudyState, rows: pd.DataFrame) -> pd.DataFrame:
    """Flag a row that comes back as a complete, as when an option is forgotten one week."""
    sound, invited = rows[rows.problem == ""], state.invitations
    index, was = sound.invitation, invited.outcome[sound.invitation]
    still_ineligible = index.isin(index[sound.outcome == INELIGIBLE])
    same_row = (sound.day.to_numpy() == invited.day[index]) & ~still_ineligible
    was_overruled = sound.unchecked & (invited.reason[index] == reason_for_overruling(sound))
    corrected = invited.corrected_in[index] > 0
    flagged = ((was == INELIGIBLE) & same_row) | was_overruled
    flagged &= ~corrected & (sound.outcome == COMPLETE) & ~sound.approved
    rows = rows.copy()
    rows.loc[sound.index[flagged], "problem"] = [
        f"was {OUTCOMES[outcome]} in an earlier import; give {argument('outcome')} and "
        f"{argument('success')} as then, or correct the case"
        for outcome in was[flagged]
    ]
    return rows


def reason_for_overruling(rows: pd.DataFrame) -> pd.Series:
    """What the ledger notes where the user's own column has overruled a platform's complete."""
    return ("Finished in " + rows.platform).astype(object)


def are_most(bad: pd.DataFrame, rows: int) -> bool:
    return 2 * len(bad) > rows


def refuse_or_skip(bad: pd.DataFrame, rows: int, source: str, skip: bool, yes: Consent) -> str:
    """Stop at rows that cannot be recorded or, if asked to leave them out, describe them."""
    if bad.empty:
        return ""
    lines = [
        f"\n  row {r.Index}: {r.case_id!r} {r.problem}" for r in bad.head(_ROWS_NAMED).itertuples()
    ]
    more = f"\n  and {len(bad) - _ROWS_NAMED:,} more." if len(bad) > _ROWS_NAMED else ""
    named = f"{len(bad):,} of {rows:,} row(s) that cannot be recorded:{''.join(lines)}{more}"
    most, many = are_most(bad, rows), len(bad) >= _MANY_ROWS and len(bad) > _MANY_OF_ALL * rows
    if 2 * (bad.problem == _LOST_ZEROS).sum() > len(bad):
        cause = (
            "These ids differ from the study's only by lost leading zeros, as happens when a CSV "
            "is saved from a spreadsheet. Export the file again, and leave it unopened."
        )
    elif 2 * (bad.problem == _TOO_EARLY).sum() > len(bad):
        redate = command("Campaign.redate", "field redate")
        cause = f"If this is this study's file, a batch has the wrong date: mend it with {redate}."
    else:
        cause = "Check that this is this study's file, and that its id and date columns are right."
    if not skip:
        skipping = f"Mend them, or leave them out with {argument('skip_invalid', True)}."
        remedy = cause if most or many else skipping
        raise InputError(f"{source} has {named}\nNothing was recorded. {remedy}")
    if most or many:
        question = f"Record the other {rows - len(bad):,} row(s) even so?"
        confirm(yes, f"{source} has {named}\n{cause}", question)
    return f"Skipped {named}" + "\nThis import closes no window." * most


def unknown_ids(database: sqlite3.Connection) -> dict[str, dict[str, str | None]]:
    """The ids of skipped completes that are no invited case's, and the file that each was in."""
    stored = read(database, "unknown_ids").ids
    return dict(json.loads(stored.iloc[-1])) if len(stored) else {}


def changed_unknown_ids(
    database: sqlite3.Connection, state: StudyState, rows: pd.DataFrame, as_of: date
) -> str | None:
    """`unknown_ids` after an import, as the ledger keeps them; None if they are as before.

    Nobody can tell which id a mended one became. So an id is settled once its file comes again
    without it: one that is no older and repeats a complete from `beside` it or, if there was
    none, one of the same date.
    """
    before, completes = unknown_ids(database), rows[rows.outcome == COMPLETE]
    recorded = completes.case_id[completes.problem == ""]
    repeated = set(recorded) if before and state.is_latest_export(as_of) else set()
    after = {
        case_id: file
        for case_id, file in before.items()
        if not (file["beside"] in repeated if file["beside"] else file["as_of"] == str(as_of))
    }
    this_file = {"beside": next(iter(recorded), None), "as_of": str(as_of)}
    after |= dict.fromkeys(completes.case_id[completes.invitation < 0], this_file)
    return None if after.keys() == before.keys() else json.dumps(after)
