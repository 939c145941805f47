"""A row is a complete only if nothing in it says otherwise: use or ask about columns of statuses.

A column that a program keeps is used. One that could be a question is asked about, and on a
platform that we know, every column but a reviewer's could be one.
"""

import re
from collections.abc import Iterable

import numpy as np

from bayesbandit._util.arrays import Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import argument
from bayesbandit._util.names import fold, listing
from bayesbandit.field.imports.outcome_column import Outcomes
from bayesbandit.field.imports.platforms import Platform
from bayesbandit.field.ledger.dispositions import (
    BREAK_OFF,
    COMPLETE,
    PARTIAL,
    REVOKING,
    SILENT,
    Disposition,
    dispositions_among,
)
from bayesbandit.tables.parse import values
from bayesbandit.tables.table import Column, Table, header_key

# Headers, without spaces or punctuation.
_A_REVIEWERS = re.compile(r"(review|validation|approval)(status|state)")
_A_PROGRAMS = re.compile(
    r"(submission|response|interview|survey|assignment|completion|final)?(status|disposition)"
    r"|responsetype|dispcode|(is|survey|interview)?(finished|completed?|approved)(survey)?"
)
_LIKE_A_STATUS = re.compile(r"status|outcome|result|dispo|^state$")
_A_REJECTIONS = re.compile(r"reject(ed|ion)?(time|date|at|reason)?|screen(ed)?out|disqualified")
# Cells.
_DENIAL = re.compile(r"rejected|not ?approved|screen(ed)?[ _-]?out|disqualified")
_APPROVAL = re.compile(r"approved|.*validation_status_approved.*")  # the last in KoboToolbox
_FEW_VALUES, _FEW_WORDS, _ROWS_LOOKED_AT = 12, 4, 1000


class Statuses:
    """The columns of an export that could deny a complete."""

    def __init__(self, table: Table, platform: Platform, other_than: Iterable[str | None]) -> None:
        self.table, self.platform = table, platform
        passed_over = set(map(header_key, [*other_than, *platform.status, *platform.dates]))
        names = table.cells.columns.drop_duplicates(keep=False)
        self.names = [name for name in names if header_key(name) not in passed_over]
        self.programs = [
            table.glance(name)
            for name in self.names
            if _A_REVIEWERS.fullmatch(_key(name))
            or (_A_PROGRAMS.fullmatch(_key(name)) and not platform.is_recognised)
        ]

    def applied(self, outcomes: Outcomes, reviews_only: bool) -> Outcomes:
        """The outcomes as programs' columns leave them.

        Where the user's own column has decided, `reviews_only` lets no more than a rejection or
        the like overrule it.
        """
        said = [(column.name, *_said_in(column)) for column in self.programs]
        if self.platform.dates_decide and not reviews_only:
            for _, says, known in said:  # so that a complete's missing date is reported
                outcomes = outcomes.unless(known & (says.outcome == COMPLETE), says)
        for name, says, known in said:
            denies = known & (says.outcome != COMPLETE)
            if reviews_only:
                denies &= np.isin(says.code, [*REVOKING, BREAK_OFF])
            if count := (denies & (outcomes.outcome == COMPLETE)).sum():
                log.info("By column %r, %s row(s) are no completes.", name, f"{count:,}")
            outcomes = outcomes.unless(
                denies & np.isin(outcomes.outcome, [PARTIAL, COMPLETE]), says
            )
        return outcomes

    def approved(self, named: str | None) -> Mask:
        """The rows that are passed in so many words, by a reviewer or in the column `named`."""
        rows = np.zeros(len(self.table), bool)
        for column in [*self.programs, *map(self.table.glance, filter(None, [named]))]:
            rows |= column.matches(lambda text: _APPROVAL.fullmatch(fold(text)))
        return rows

    def check(self, complete: Mask, has_named_one: bool) -> None:
        """Stop at a `complete` that some column may deny.

        Once the user `has_named_one` as the outcome, only an outright denial is a doubt.
        """
        top = self.table.where(np.arange(len(self.table)) < _ROWS_LOOKED_AT)
        programs = {column.name for column in self.programs}
        for name in self.names:
            like_a_status = name in programs or _LIKE_A_STATUS.search(_key(name))
            is_suspect = like_a_status or _A_REJECTIONS.fullmatch(_key(name))
            if not is_suspect and len(top.glance(name).values) > _FEW_VALUES:
                continue
            column = self.table.glance(name)
            doubted = _denied_in(column)
            if like_a_status and not has_named_one:
                doubted |= self._unlike_a_complete(column, name in programs)
            self.table.refuse(
                name,
                doubted & complete,
                "may mean that this row is no complete; the column holds "
                f"{listing(filter(None, column.texts()), 6)}. Name it with "
                f"{argument('outcome', name)}, and if need be its completes with "
                f"{argument('success')}. If it says nothing of that, give "
                f"{argument('ignore', name)}.",
            )

    def _unlike_a_complete(self, column: Column, is_a_programs: bool) -> Mask:
        says, known = _said_in(column)
        filled, yes = ~values.missing(column), known & (says.outcome == COMPLETE)
        if is_a_programs:  # a word or a code that we do not know can hide a rejection
            is_a_code = column.matches(lambda text: values.answer_key(text).isdecimal())
            return np.asarray(filled & ~known & (is_a_code | self.platform.dates_decide))
        in_words = column.matches(lambda text: re.match(r"(completed?|finished)\b", fold(text)))
        failed = known & ~np.isin(says.outcome, [SILENT, COMPLETE])
        if in_words.any():
            return np.asarray(filled & ~in_words & ~yes)
        # The odd "refused" is also an answer to a question, such as on marital status.
        are_codes = (says.code[filled] != "").all()
        return np.asarray(failed & (2 * failed.sum() > filled.sum() or are_codes))


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", fold(header))


def _said_in(column: Column) -> tuple[Outcomes, Mask]:
    """What a column says of each row, and for which rows that is known."""
    is_yes_or_no = not re.search(r"stat|dispo?|type|outcome|result", _key(column.name))

    def of(key: str, meaning: Disposition | None) -> Disposition | None:
        if key in values.YES_NO and (is_yes_or_no or "complete" in key):
            return COMPLETE if values.YES_NO[key] else PARTIAL, ""
        return None if key in values.YES_NO or key in values.MISSING else meaning

    texts = column.texts()
    meanings = list(map(of, map(values.answer_key, texts), dispositions_among(texts)))
    says = Outcomes.of(column, [meaning or (SILENT, "") for meaning in meanings])
    return says, column.spread(list(map(bool, meanings)), bool)


def _denied_in(column: Column) -> Mask:
    """The rows that are denied outright: in a few words, or by any mark under such a header."""
    if _A_REJECTIONS.fullmatch(_key(column.name)):
        is_a_no = column.matches(lambda text: values.YES_NO.get(values.answer_key(text)) is False)
        return ~values.missing(column) & ~is_a_no
    return column.matches(
        lambda text: len(text.split()) <= _FEW_WORDS and _DENIAL.search(fold(text))
    )
