"""Read outcomes from a plain table, or from a Qualtrics, REDCap, ODK or SurveyCTO export."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.display import log
from bayesbandit.errors import InputError, argument
from bayesbandit.field import dispositions as kinds
from bayesbandit.names import fold, listing, suggestion
from bayesbandit.tables import values
from bayesbandit.tables.dates import dates
from bayesbandit.tables.read import Source, read_table, without_totals
from bayesbandit.tables.table import Column, ReadOptions, Table, header_key

type Outcomes = NDArray[np.int64]  # places in OUTCOMES

REJECTED = "rejected"  # in place of a code

_PLAIN = ["case_id", "outcome", "date"]
_PLATFORM_HEADERS = ["ResponseId", "Finished", "EndDate", "SubmissionDate", "KEY", "record_id"]
_NOT_RESPONSES = {"1", "2", "9", "17", "survey preview", "survey test", "offline preview"}


class Layout(NamedTuple):
    """A file's real responses, their id and date columns, and what the platform says of them."""

    table: Table
    case_id: str
    date: str
    outcome: Outcomes | None = None
    own_column: str = ""  # where the platform says so
    rejected: Any = False  # the rows that a reviewer threw out


def read_outcomes(
    source: Source,
    *,
    case_id: str | None = None,
    outcome: str | None = None,
    date: str | None = None,
    success: object = None,
    read: ReadOptions | None = None,
) -> tuple[pd.DataFrame, str]:
    """The rows that tell something (case_id, outcome, code, day), and the source's name."""
    named = [name for name in (case_id, outcome, date) if name]
    if isinstance(source, pd.DataFrame) and source.empty:
        source = pd.DataFrame(columns=list(dict.fromkeys([*named, *_PLAIN])))
    table = read_table(source, [*named, *_PLAIN, *_PLATFORM_HEADERS], read)
    outcome = outcome or ("outcome" if table.has("outcome") else None)
    layout = _layout(table, outcome, success)
    table, found = layout.table, layout.outcome
    if success is not None and outcome is None:
        raise InputError(
            f"Name the column that holds the {argument('success')} value with "
            f"{argument('outcome')}."
        )
    outcome_name, codes = outcome or "outcome", np.full(len(table), "", dtype=object)
    if success is not None:
        found = _by_success(table.column(outcome_name), success, found)
    elif found is None or (outcome and header_key(outcome) != header_key(layout.own_column)):
        own, codes = _dispositions(table, outcome_name)
        # The user's own column overrules the platform, but cannot finish an unfinished survey.
        found = own if found is None else np.where(own == kinds.COMPLETE, found, own)
    codes[layout.rejected] = REJECTED

    id_name, date_name = case_id or layout.case_id, date or layout.date
    if not case_id and not table.has(id_name):
        known = suggestion(id_name, list(table.cells.columns))
        raise InputError(
            f"Name the column of case ids in {table.source} with {argument('case_id')}. {known}"
        )
    if layout.outcome is None and success is None and table.has(date_name):
        blank = values.missing(table.column(outcome_name))
        dated = ~values.missing(table.column(date_name))
        problem = 'has a date beside it. Fill it in, if only with "no".'
        table.refuse(outcome_name, blank & dated, problem)
    told = found != kinds.SILENT
    table = table.where(told)
    if date or table.has(date_name) or (found == kinds.COMPLETE).any():
        days = dates(table.column(date_name))
    else:
        days = np.full(len(table), "NaT", dtype="datetime64[D]")
    rows = {"outcome": found[told], "code": codes[told], "day": days}
    ids = pd.Series(values.ids(table.column(id_name)), table.cells.index, dtype=object)
    return pd.DataFrame({"case_id": ids, **rows}), table.source


def _by_success(column: Column, success: object, platform: Outcomes | None) -> Outcomes:
    hits = values.equals(column, success)
    # A mistyped value would otherwise turn every complete into a failure.
    if not hits.any() and (len(hits) if platform is None else (platform == kinds.COMPLETE).any()):
        raise InputError(
            f"No row has {success!r} in column {column.name!r}, which holds "
            f"{listing(column.texts(), 6)}. If nobody has completed yet, record a bare header."
        )
    if platform is not None:
        # Whoever reached an end of the survey without the named value was screened out.
        return np.where((platform == kinds.COMPLETE) & ~hits, kinds.INELIGIBLE, platform)
    told = [kinds.disposition(text) or (kinds.UNKNOWN, "") for text in column.texts()]
    # Beside the named value, only an AAPOR code can still mean a complete.
    others = [kinds.UNKNOWN if each == (kinds.COMPLETE, "") else each[0] for each in told]
    return np.where(hits, kinds.COMPLETE, column.spread(others, np.int64))


def _dispositions(table: Table, name: str) -> tuple[Outcomes, NDArray[Any]]:
    column = table.column(name)
    # An AAPOR code may carry a label that we do not know. A whole number could mean anything.
    told = [
        kinds.disposition(text)
        or (isinstance(value, float) and value % 1 > 0 and kinds.disposition(str(value)))
        for text, value in zip(column.texts(), column.values, strict=True)
    ]
    column.refuse(
        [not each for each in told],
        f"is not an outcome. Use {listing(kinds.OUTCOMES[:0:-1])}, or an AAPOR code such as 1.1 "
        f"or 2.11; or name the value that means a complete with {argument('success')}.",
    )
    pairs = [each for each in told if each]
    return column.spread([p[0] for p in pairs], np.int64), column.spread([p[1] for p in pairs])


def _layout(table: Table, outcome: str | None, success: object) -> Layout:
    """Tell the platform by its columns."""
    if table.has("Finished") and table.has("EndDate"):
        return _qualtrics(table)
    if table.has("SubmissionDate") and table.has("KEY"):
        return _odk(table)
    forms = [name for name in table.cells.columns if _timestamp_of(name)]
    if surveys := [name for name in forms if table.has(_timestamp_of(name))]:
        named = [name for name in forms if header_key(name) == header_key(outcome)]
        return _redcap(table, named or (surveys if outcome else forms))
    if outcome and _timestamp_of(outcome) and success is None:
        raise InputError(
            f"Column {outcome!r} looks like REDCap's, where 1 is not a complete, but has no "
            f"timestamp beside it. Name the value that means a complete with {argument('success')}."
        )
    return Layout(without_totals(table, []), "case_id", "date")


def _timestamp_of(name: str) -> str:
    """The REDCap timestamp that goes with a form's status column; "" for any other column."""
    form, _, kind = fold(name).rpartition("_")
    return f"{form}_timestamp" if form and kind == "complete" else ""


def _first(table: Table, *names: str) -> str:
    return next(filter(table.has, names), names[0])


def _marked(table: Table, marks: dict[str, set[str]]) -> NDArray[np.bool_]:
    """The rows with one of a column's marks, in whichever of the columns the table has."""
    rows = np.zeros(len(table), dtype=bool)
    for name in filter(table.has, marks):
        column = table.column(name)
        rows |= column.spread(
            [values.answer_key(text) in marks[name] for text in column.texts()], bool
        )
    return rows


def _qualtrics(table: Table) -> Layout:
    trials = _marked(table, {"Status": _NOT_RESPONSES, "DistributionChannel": {"preview", "test"}})
    if trials.any():
        log.info("Left out %d preview(s) and test(s).", trials.sum())
    table = table.where(~trials)
    outcome = np.where(values.yes_no(table.column("Finished")), kinds.COMPLETE, kinds.PARTIAL)
    outcome[_marked(table, {"Q_TerminateFlag": {"screened", "quotamet"}})] = kinds.INELIGIBLE
    id_name = _first(table, "ExternalReference", "ExternalDataReference", "case_id")
    if table.has("case_id") and table.column(id_name).blank().all():
        id_name = "case_id"
    return Layout(table, id_name, "EndDate", outcome, "Finished")


def _redcap(table: Table, forms: list[str]) -> Layout:
    if len(forms) > 1:
        raise InputError(
            f"{table.source} has several REDCap forms. Name the survey's with "
            f"{argument('outcome')}: {listing(forms)}."
        )
    status, stamp = table.column(forms[0]), _timestamp_of(forms[0])
    states = {
        "2": kinds.COMPLETE,
        "complete": kinds.COMPLETE,
        "1": kinds.PARTIAL,
        "unverified": kinds.PARTIAL,
    }
    states |= dict.fromkeys(["0", "incomplete", ""], kinds.SILENT)
    keys = [values.answer_key(text) for text in status.texts()]
    status.refuse([key not in states for key in keys], "is not a REDCap status: 0, 1 or 2.")
    outcome = status.spread([states[key] for key in keys], np.int64)
    # Status 0 covers both a survey never opened and one left unfinished.
    outcome[_marked(table, {stamp: {"[not completed]"}}) & (outcome == kinds.SILENT)] = (
        kinds.PARTIAL
    )
    id_name = "case_id" if table.has("case_id") else table.cells.columns[0]
    return Layout(table, id_name, stamp, outcome, forms[0])


def _odk(table: Table) -> Layout:
    rejected = _marked(table, {"ReviewState": {"rejected"}, "review_status": {"rejected"}})
    outcome = np.where(rejected, kinds.OTHER, kinds.COMPLETE)
    return Layout(table, "case_id", "SubmissionDate", outcome, "KEY", rejected)
