"""A row is a complete only if nothing in it says otherwise: use or ask about columns of statuses.

A column that a program keeps, such as "Status", is used. One that could be a question, such as
"loan_status", is asked about.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayesbandit.arrays import Mask
from bayesbandit.display import log
from bayesbandit.errors import argument
from bayesbandit.field.dispositions import (
    COMPLETE,
    PARTIAL,
    REJECTED,
    RETURNED,
    SILENT,
    Disposition,
    disposition,
    dispositions_among,
)
from bayesbandit.field.outcome_column import Outcomes
from bayesbandit.names import fold, listing
from bayesbandit.tables import values
from bayesbandit.tables.table import Column, Table, header_key

_LIKE_A_STATUS = re.compile(r"status|outcome|result|dispo")
_KEPT_BY_A_PROGRAM = re.compile(
    r"(submission|response|interview|survey|assignment|review|validation|approval|completion|final)?"
    r"(status|disposition|outcome)|reviewstate|responsetype|dispcode|(is)?finished"
)
_FLAGS = re.compile(
    r"completed?|finished|approved|rejected|bounced|disqualified|terminated|screened[ _-]?out"
)
_ROWS_LOOKED_AT, _MOST_VALUES = 1000, 12  # to pass over columns of other things quickly
_NEARLY_ALL = 0.8


class Status(NamedTuple):
    """What one column says of each row."""

    name: str
    says: Outcomes  # of the rows that are `known`
    known: Mask
    unknown: Mask  # filled with something else
    is_a_programs: bool
    reads_like_one: bool

    @property
    def says_no(self) -> Mask:
        return np.asarray(self.known & (self.says.outcome != COMPLETE))


def statuses_in(table: Table, other_than: Iterable[str | None]) -> list[Status]:
    """The columns whose header or words could be a status's."""
    passed_over, found = set(map(header_key, other_than)), []
    top = table.where(np.arange(len(table)) < _ROWS_LOOKED_AT)
    for name in table.cells.columns.drop_duplicates(keep=False):
        if header_key(name) in passed_over:
            continue
        key = re.sub(r"[\W_]", "", fold(name))
        is_a_programs = bool(_KEPT_BY_A_PROGRAM.fullmatch(key))
        header_fits = is_a_programs or bool(_LIKE_A_STATUS.search(key) or _flag_meaning(name))
        if header_fits or _has_status_words(top.glance(name)):
            found.append(_status(table.glance(name), is_a_programs, header_fits))
    return found


def _has_status_words(column: Column) -> bool:
    if len(column.values) > _MOST_VALUES:
        return False
    return any(meaning and not meaning[1][:1].isdigit() for meaning in _meanings(column))


def _status(column: Column, is_a_programs: bool, header_fits: bool) -> Status:
    meanings = _meanings(column)
    known, filled = column.spread(list(map(bool, meanings)), bool), ~values.missing(column)
    says = Outcomes.of(column, [meaning or (SILENT, "") for meaning in meanings])
    yes, no = known & (says.outcome == COMPLETE), known & (says.outcome != COMPLETE)
    if header_fits:
        # The odd "refused" is also an answer to a question, such as on marital status.
        reads_like_one = yes.any() or 2 * no.sum() > filled.sum()
    else:
        reads_like_one = yes.any() and no.any() and known.sum() > _NEARLY_ALL * filled.sum()
    return Status(column.name, says, known, filled & ~known, is_a_programs, bool(reads_like_one))


def _meanings(column: Column) -> list[Disposition | None]:
    """Of each distinct value. A yes or a no is a status only under a header that is itself one."""
    texts, by_answer = column.texts(), {}
    if flag := _flag_meaning(column.name):
        by_answer = {True: flag, False: (PARTIAL if flag[0] == COMPLETE else COMPLETE, "")}

    def of(key: str, meaning: Disposition | None) -> Disposition | None:
        if key.startswith("complete"):
            return COMPLETE, ""
        if key in ("incomplete", "not completed"):
            return PARTIAL, ""
        if key in values.YES_NO:
            return by_answer.get(values.YES_NO[key])
        return None if key in values.MISSING else meaning

    return list(map(of, map(values.answer_key, texts), dispositions_among(texts)))


def _flag_meaning(header: str) -> Disposition | None:
    """What a yes means under a header such as "Finished" or "Screened out?"."""
    word = re.sub(r"^is[\W_]*|\?$", "", fold(header))
    return disposition(word) if _FLAGS.fullmatch(word) else None


def applied(statuses: list[Status], outcomes: Outcomes, dates_decide: bool) -> Outcomes:
    """The outcomes as programs' statuses leave them.

    Where only `dates_decide` what is a complete, a status also finishes an undated row, so that
    its lack of a date is reported.
    """
    used = [status for status in statuses if status.is_a_programs and status.reads_like_one]
    for status in used * dates_decide:
        outcomes = outcomes.unless(status.known & ~status.says_no, status.says)
    for status in used:
        if (denied := status.says_no & (outcomes.outcome == COMPLETE)).any():
            log.info("By column %r, %s row(s) are no completes.", status.name, f"{denied.sum():,}")
        open_to_it = np.isin(outcomes.outcome, [PARTIAL, COMPLETE])
        outcomes = outcomes.unless(status.says_no & open_to_it, status.says)
    return outcomes


def with_rejections(statuses: list[Status], outcomes: Outcomes) -> Outcomes:
    """In a plain table the user's column decides, but it cannot overrule a reviewer."""
    for status in statuses:
        if status.is_a_programs:
            outcomes = outcomes.unless(status.says.code == REJECTED, status.says)
    return outcomes


def check_none_says_otherwise(
    table: Table, statuses: list[Status], complete: Mask, dates_decide: bool, dated_in: str
) -> None:
    """Stop at a `complete` whose status might deny it, unless that status was `applied`."""
    for status in statuses:
        doubted, column = np.zeros(len(table), bool), table.glance(status.name)
        if status.reads_like_one:
            doubted = status.says_no | (status.unknown & (status.known & ~status.says_no).any())
        elif status.is_a_programs and (dates_decide or "review" in fold(status.name)):
            # Codes or words that we do not know can hide a rejection, if they are not all alike.
            vary = len(set(column.codes[complete & status.unknown])) > 1
            doubted = status.unknown & (vary | column.matches(lambda text: fold(text) == RETURNED))
        table.refuse(
            status.name,
            doubted & complete,
            f"may mean that this row is no complete; the column holds "
            f"{listing(filter(None, column.texts()), 6)}. Name it with "
            f"{argument('outcome', status.name)}, and if need be its completes with "
            f"{argument('success')}. If it is only a question, give "
            f"{argument('outcome', dated_in)}.",
        )
