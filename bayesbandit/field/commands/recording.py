"""Enter outcomes in the ledger, from an import or as a correction."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Places
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, command
from bayesbandit._util.names import listing, suggestion
from bayesbandit.field.commands import confirmations, staleness
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.imports import arrival_rows, merging, skipped_rows
from bayesbandit.field.imports.days import with_days_settled
from bayesbandit.field.ledger.arrival_state import ArrivalState, read_state
from bayesbandit.field.ledger.dispositions import (
    COMPLETE,
    OUTCOMES,
    REJECTED,
    REVOKING,
    disposition,
    never_again,
)
from bayesbandit.field.ledger.schema import Entry
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.tables.parse.dates import as_date


@dataclass(frozen=True, repr=False)
class Recorded:
    """What an import changed.

    Attributes
    ----------
    changes : pandas.DataFrame
        How many `cases` moved to each `outcome`.
    skipped : pandas.DataFrame
        The rows left out on request: `row`, `case_id` and `problem`.
    """

    changes: pd.DataFrame
    skipped: pd.DataFrame

    @property
    def summary(self) -> str:
        """What the import changed, in a few words."""
        moved = listing(f"{n:,} {outcome}" for outcome, n in self.changes.itertuples(index=False))
        return f"{moved or 'nothing new'}; {len(self.skipped)} row(s) skipped"

    def __repr__(self) -> str:
        return f"<Recorded: {self.summary}>"


def record(
    change: Change, rows: pd.DataFrame, source: str, when: object, skip: bool, up_to_date: bool
) -> Recorded:
    """Store what the rows tell beyond the ledger, so that repeats change nothing."""
    database, state, as_of = change.database, change.before, as_date(when, "as_of")
    if isinstance(state, ArrivalState):
        rows = arrival_rows.with_offers(state, rows)
    rows = skipped_rows.located(state, with_days_settled(state, rows, as_of), as_of)
    rows = rows[(rows.problem == "") | (rows.code != REJECTED)]
    rows = skipped_rows.with_reversals_flagged(state, rows)
    sound, bad = rows[rows.problem == ""], rows[rows.problem != ""]
    confirmations.confirm_date(state, as_of, change.pending)
    warnings = [skipped_rows.refuse_or_skip(bad, len(rows), source, skip, change.pending)]
    news, unused = merging.merged(database, state, rows, as_of)
    vouches = not skipped_rows.are_most(bad, len(rows))  # else it says nothing of who stayed silent
    reaches_further = bool((state.heard_through < np.datetime64(as_of)).any())
    covered = 0
    if isinstance(state, ArrivalState):
        moment = arrival_rows.export_time(state, when)
        if vouches and state.keys.by_export:
            covered, warning = arrival_rows.covered_through(state, sound, moment, up_to_date)
            warnings.append(warning)
        news = arrival_rows.with_verdicts(database, state, news, covered)
        reaches_further, up_to_date = covered > 0, True
    counts = news.outcome.value_counts().sort_index(ascending=False)
    changes = pd.DataFrame(
        {"outcome": [OUTCOMES[k] for k in counts.index], "cases": counts.to_numpy()}
    )
    recorded = Recorded(changes, bad[["case_id", "problem"]].rename_axis("row").reset_index())

    unknown_ids = skipped_rows.changed_unknown_ids(database, state, rows, as_of)
    opted_out = _opted_out(state, rows)
    must_be_kept = (unused.outcome == COMPLETE) | unused.code.isin(REVOKING)
    is_news = len(news) or must_be_kept.any() or not state.withdrawn[opted_out].all()
    if is_news or unknown_ids or reaches_further or state.awaited_export:
        entry = Entry.new(database, "import", f"{recorded.summary.capitalize()}.", as_of)
        entry.add_rows("unknown_ids", ids=[unknown_ids] if unknown_ids else [])
        entry.add_rows("withdrawals", position=state.case_positions[opted_out].tolist())
        entry.add_rows("unused_rows", **_as_stored(state, unused))
        reasons = skipped_rows.reason_for_overruling(news).where(news.overruled, None)
        entry.add_rows("outcomes", **_as_stored(state, news), reason=reasons.tolist())
        entry.add_rows("coverage", position=[covered] if covered else [])
        if vouches:
            warnings.append(_vouch(entry, state, sound, as_of, up_to_date))
    else:
        log.info(
            "This file tells nothing new, so it makes no entry: an undo would take back another."
        )
    change.settle()
    for warning in filter(None, warnings):
        log.warning("%s", warning)
    return recorded


def _vouch(
    entry: Entry, state: StudyState, rows: pd.DataFrame, as_of: date, up_to_date: bool
) -> str:
    """Note the day before which all outcomes are in. Gives a warning if the file seems stale."""
    completed_on = rows.day[rows.outcome == COMPLETE]
    newest = completed_on.max().date() if len(completed_on) else None
    heard_through, warning = as_of, ""
    if not up_to_date and staleness.may_be_stale(state, newest, as_of):
        with_the_rows = read_state(entry.database, state)
        heard_through, warning = staleness.believable_through(with_the_rows, newest, as_of)
    entry.add_row(
        "imports",
        after_batch=len(state.batches),
        as_of=str(as_of),
        heard_through=str(heard_through),
    )
    return warning


def correct(change: Change, case_id: str, outcome: str, day: date | None, reason: str) -> None:
    """Set a case's outcome by hand, voiding all rows that imports have shown of it."""
    state, told = change.before, disposition(outcome.strip())
    if told is None or not outcome.strip():
        raise InputError(f"{outcome!r} is not an outcome. {suggestion(outcome, OUTCOMES)}")
    row = pd.DataFrame({"case_id": [case_id], "outcome": told[0], "code": told[1], "zones": None})
    rows = skipped_rows.located(state, row.assign(day=pd.Timestamp(day)), date.max)
    if problem := rows.problem.iloc[0]:
        withdraw = command("Campaign.withdraw", "field withdraw")
        remedy = f" If it has opted out, use {withdraw}." * (problem == skipped_rows.NEVER_INVITED)
        remedy *= not state.study.arrivals
        raise InputError(f"Case {case_id!r} {problem}.{remedy}")
    if day:
        confirmations.confirm_date(state, day, change.pending)
    entry = Entry.new(change.database, "correction", f"A case became {OUTCOMES[told[0]]}.", day)
    entry.add_rows("withdrawals", position=state.case_positions[_opted_out(state, rows)].tolist())
    entry.add_rows(
        "outcomes",
        **_as_stored(state, rows),
        overrules=[str(date.min)],  # it voids the rows seen, and none by their date alone
        reason=[reason],
    )
    change.settle(meant_to_void=True)


def _opted_out(state: StudyState, rows: pd.DataFrame) -> Places:
    """The cases that these rows bar from further contact. Each entry notes them all, new or not."""
    bars = (
        (rows.invitation >= 0) & never_again(rows.outcome, rows.code) & state.study.contacts_again
    )
    return np.asarray(state.invitations.case[np.unique(rows.invitation[bars])])


def _as_stored(state: StudyState, rows: pd.DataFrame) -> dict[str, list[object]]:
    return {
        "position": state.invitations.position[rows.invitation].tolist(),
        "outcome": [OUTCOMES[outcome] for outcome in rows.outcome],
        "code": rows.code.tolist(),
        "day": rows.day.to_numpy("datetime64[D]").astype(str).tolist(),
        "zones": rows.zones.tolist(),
    }
