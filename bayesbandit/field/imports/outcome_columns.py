"""Read the columns that say what became of each case: the user's, and others of statuses.

A row is a complete only if nothing in it says otherwise. A status that a program keeps is used. One
that could be a survey question is asked about, and on a platform that we know, every column but a
reviewer's could be one.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Ints, Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import as_names, fold, listing, suggestion
from bayesbandit.field.imports.platforms import Platform
from bayesbandit.field.ledger.dispositions import (
    BREAK_OFF,
    COMPLETE,
    INELIGIBLE,
    OUTCOMES,
    PARTIAL,
    REFUSAL,
    REVOKING,
    SILENT,
    UNKNOWN,
    Disposition,
    disposition,
    dispositions_among,
)
from bayesbandit.tables.parse import values
from bayesbandit.tables.table import Column, Table, header_key

_YES, _NO = (COMPLETE, ""), (SILENT, "")
# What it means to finish without the named value, by a part of the column's header.
_BY_HEADER = {"consent": REFUSAL, "elig|screen|qualif": INELIGIBLE}

# Headers of status columns, without spaces or punctuation.
_A_REVIEWERS = re.compile(r"(review|validation|approval)(status|state)")
_A_PROGRAMS = re.compile(
    r"(submission|response|interview|survey|assignment|completion|final)?(status|disposition)"
    r"|responsetype|dispcode|(is|survey|interview)?(finished|completed?|approved)(survey)?"
)
_LIKE_A_STATUS = re.compile(r"status|outcome|result|dispo|^state$")
_A_REJECTIONS = re.compile(r"reject(ed|ion)?(time|date|at|reason)?|screen(ed)?out|disqualified")
# What their cells may say.
_DENIAL = re.compile(r"rejected|not ?approved|screen(ed)?[ _-]?out|disqualified")
_APPROVAL = re.compile(r"approved|.*validation_status_approved.*")  # the last in KoboToolbox
_FEW_VALUES, _FEW_WORDS, _ROWS_LOOKED_AT = 12, 4, 1000


class Outcomes(NamedTuple):
    """An outcome and its code, for every row."""

    outcome: Ints  # indices into OUTCOMES
    code: NDArray[Any]

    @classmethod
    def from_values(cls, column: Column, found: list[Disposition]) -> "Outcomes":
        """From what each of a column's distinct values means."""
        return cls(
            column.spread([outcome for outcome, _ in found], np.int64),
            column.spread([code for _, code in found]),
        )

    def unless(self, rows: Mask, other: "Outcomes") -> "Outcomes":
        """These outcomes, with the `other` ones in some rows."""
        return Outcomes(*(np.where(rows, b, a) for a, b in zip(self, other, strict=True)))


def as_written(column: Column, recode: Mapping[Any, str], by_platform: Outcomes | None) -> Outcomes:
    """Read a column of outcomes. It overrules the platform, but cannot finish a survey."""
    found = _dispositions(column, _recoded(column, recode), may_be_codes=True)
    column.refuse(
        [meaning is None for meaning in found],
        f"is not an outcome. Use {listing(OUTCOMES[:0:-1])}, or an AAPOR code such as 1.1 or "
        f"2.11. Or name the value that means a complete with {argument('success')}, and any "
        f"others as in {argument('recode', {'busy': 'non-contact'})}.",
    )
    said = Outcomes.from_values(column, list(filter(None, found)))
    if by_platform is None:
        return said
    finished = by_platform.outcome == COMPLETE
    said.outcome[finished & (said.outcome == SILENT)] = _by_header(column.name) or UNKNOWN
    return said.unless((said.outcome == COMPLETE) & ~finished, by_platform)


def by_success(
    column: Column,
    success: object,
    recode: Mapping[Any, str],
    by_platform: Outcomes | None,
    self_administered: bool,
) -> Outcomes:
    """Read a column whose `success` values are completes. Names of outcomes still count."""
    hits, texts = values.equals(column, success), _recoded(column, recode)
    finished = np.ones(len(hits), bool) if by_platform is None else by_platform.outcome == COMPLETE
    # A mistyped value would otherwise turn every complete into a failure.
    if finished.any() and not hits.any():
        raise InputError(
            f"No row has {listing(map(repr, as_names(success)))} in column {column.name!r}, which "
            f"holds {listing(column.texts(), 6)}. If nobody has completed, record a bare header."
        )

    def presumed(is_no: bool) -> int:
        """For a value that names no outcome. Ineligibles raise the rate, so they need a sign."""
        if by_platform is None:
            return SILENT if is_no else UNKNOWN
        return _by_header(column.name) or (INELIGIBLE if is_no and self_administered else UNKNOWN)

    # Beside a number that means a complete, 2, 3 and 4 are the user's own coding.
    may_be_codes = not any(values.answer_key(name).isdecimal() for name in as_names(success))
    found, names_an_outcome = [], []
    for meaning, text, written in zip(
        _dispositions(column, texts, may_be_codes), texts, column.texts(), strict=True
    ):
        only_yes_or_no = meaning in (_YES, _NO) and text == written
        names_an_outcome.append(meaning is not None and not only_yes_or_no)
        found.append(meaning if meaning and not only_yes_or_no else (presumed(meaning == _NO), ""))
    said = Outcomes.from_values(column, found)
    guessed = ~column.spread(names_an_outcome, bool) & ~hits
    said.code[hits & (said.outcome != COMPLETE)] = ""
    said.outcome[hits] = COMPLETE
    _say_what_was_presumed(column, said, guessed & finished)
    if by_platform is None:
        return said
    return said.unless(~finished & (guessed | (said.outcome == COMPLETE)), by_platform)


def _by_header(header: str) -> int | None:
    return next(
        (outcome for part, outcome in _BY_HEADER.items() if re.search(part, fold(header))), None
    )


def _say_what_was_presumed(column: Column, said: Outcomes, rows: Mask) -> None:
    texts = np.array(column.texts(), dtype=object)
    for outcome in np.unique(said.outcome[rows & (said.outcome != SILENT)]):
        these = rows & (said.outcome == outcome)
        log.info(
            "Took as %s the %s row(s) with %s in %r. If that is wrong, use %s.",
            OUTCOMES[outcome],
            f"{these.sum():,}",
            listing(map(repr, texts[np.unique(column.codes[these])]), 6),
            column.name,
            argument("recode", {"VALUE": "OUTCOME"}),
        )


def _recoded(column: Column, recode: Mapping[Any, str]) -> list[str]:
    for outcome in map(str, recode.values()):
        if disposition(outcome) is None:
            raise InputError(f"{outcome!r} is not an outcome. {suggestion(outcome, OUTCOMES)}")
    return list(map(str, values.recoded(column, recode)))


def _dispositions(column: Column, texts: list[str], may_be_codes: bool) -> list[Disposition | None]:
    """What each of a column's distinct values means; None for one that names no outcome."""
    are_codes = _whole_numbers_are_codes(column, texts, may_be_codes)

    def interpret(text: str, value: object, meaning: Disposition | None) -> Disposition | None:
        if (key := values.answer_key(text)) in ("2", "3", "4"):
            return disposition(f"{key}.0") if are_codes else None
        # An AAPOR code may carry a label that we do not know.
        return meaning or (disposition(str(value)) if _has_decimals(value) else None)

    return list(map(interpret, texts, column.values, dispositions_among(texts)))


def _whole_numbers_are_codes(column: Column, texts: list[str], may_be_codes: bool) -> bool:
    """Whether 2, 3 and 4 are AAPOR's 2.0 and so on, as in a workbook, and not steps of a scale."""
    whole = {key for key in map(values.answer_key, texts) if key.isdecimal()}
    others = [disposition(text) for text in texts if values.answer_key(text) not in whole]
    beside_codes = any(meaning and meaning[1][:1].isdigit() for meaning in others)
    if beside_codes or any(map(_has_decimals, column.values)):
        return True
    beside_words = any(meaning and meaning[0] != SILENT for meaning in others)
    like_a_scale = "0" in whole or "1" in texts or whole <= {"1", "2"}
    return may_be_codes and (beside_words or not like_a_scale)


def _has_decimals(value: object) -> bool:
    return isinstance(value, float) and value % 1 > 0


class Statuses:
    """The columns of an export that could deny a complete."""

    def __init__(self, table: Table, platform: Platform, other_than: Iterable[str | None]) -> None:
        self.table, self.platform = table, platform
        passed_over = set(map(header_key, [*other_than, *platform.status, *platform.dates]))
        self.names = [name for name in table.unique_headers if header_key(name) not in passed_over]
        is_recognised = platform.told_by or platform.status  # so we know which columns it keeps
        self.programs = [
            table.glance(name)
            for name in self.names
            if _A_REVIEWERS.fullmatch(_key(name))
            or (_A_PROGRAMS.fullmatch(_key(name)) and not is_recognised)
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

    def interpret(key: str, meaning: Disposition | None) -> Disposition | None:
        if key in values.YES_NO and (is_yes_or_no or "complete" in key):
            return COMPLETE if values.YES_NO[key] else PARTIAL, ""
        return None if key in values.YES_NO or key in values.MISSING else meaning

    texts = column.texts()
    meanings = list(map(interpret, map(values.answer_key, texts), dispositions_among(texts)))
    says = Outcomes.from_values(column, [meaning or (SILENT, "") for meaning in meanings])
    return says, column.spread(list(map(bool, meanings)), bool)


def _denied_in(column: Column) -> Mask:
    """The rows that are denied outright: in a few words, or by any mark under such a header."""
    if _A_REJECTIONS.fullmatch(_key(column.name)):
        is_a_no = column.matches(lambda text: values.YES_NO.get(values.answer_key(text)) is False)
        return ~values.missing(column) & ~is_a_no
    return column.matches(
        lambda text: len(text.split()) <= _FEW_WORDS and _DENIAL.search(fold(text))
    )
