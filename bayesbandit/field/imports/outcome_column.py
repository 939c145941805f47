"""Read a column in which the user, and not a platform, says what became of each case."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Ints, Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import fold, listing, names_of, suggestion
from bayesbandit.field.ledger.dispositions import (
    COMPLETE,
    INELIGIBLE,
    OUTCOMES,
    REFUSAL,
    SILENT,
    UNKNOWN,
    Disposition,
    disposition,
    dispositions_among,
)
from bayesbandit.tables.parse import values
from bayesbandit.tables.table import Column

_YES, _NO = (COMPLETE, ""), (SILENT, "")
# What it means to finish without the named value, by a part of the column's header.
_BY_HEADER = {"consent": REFUSAL, "elig|screen|qualif": INELIGIBLE}


class Outcomes(NamedTuple):
    """One of each for every row."""

    outcome: Ints  # places in OUTCOMES
    code: NDArray[Any]

    @classmethod
    def of(cls, column: Column, found: list[Disposition]) -> "Outcomes":
        return cls(
            column.spread([own[0] for own in found], np.int64),
            column.spread([own[1] for own in found]),
        )

    def unless(self, rows: Mask, other: "Outcomes") -> "Outcomes":
        return Outcomes(*(np.where(rows, b, a) for a, b in zip(self, other, strict=True)))


def as_written(column: Column, recode: Mapping[Any, str], by_platform: Outcomes | None) -> Outcomes:
    """The column overrules the platform, but cannot finish an unfinished survey."""
    found = _dispositions(column, _recoded(column, recode), may_be_codes=True)
    column.refuse(
        [own is None for own in found],
        f"is not an outcome. Use {listing(OUTCOMES[:0:-1])}, or an AAPOR code such as 1.1 or "
        f"2.11. Or name the value that means a complete with {argument('success')}, and any "
        f"others as in {argument('recode', {'busy': 'non-contact'})}.",
    )
    own = Outcomes.of(column, [each for each in found if each])
    if by_platform is None:
        return own
    finished = by_platform.outcome == COMPLETE
    own.outcome[finished & (own.outcome == SILENT)] = _by_header(column.name) or UNKNOWN
    return own.unless((own.outcome == COMPLETE) & ~finished, by_platform)


def by_success(
    column: Column,
    success: object,
    recode: Mapping[Any, str],
    by_platform: Outcomes | None,
    self_administered: bool,
) -> Outcomes:
    """The named values are completes, and other words and codes for outcomes keep their meaning."""
    hits, texts = values.equals(column, success), _recoded(column, recode)
    finished = np.ones(len(hits), bool) if by_platform is None else by_platform.outcome == COMPLETE
    # A mistyped value would otherwise turn every complete into a failure.
    if finished.any() and not hits.any():
        raise InputError(
            f"No row has {listing(map(repr, names_of(success)))} in column {column.name!r}, which "
            f"holds {listing(column.texts(), 6)}. If nobody has completed, record a bare header."
        )

    def presumed(is_no: bool) -> int:
        """For a value that names no outcome. Ineligibles raise the rate, so they need a sign."""
        if by_platform is None:
            return SILENT if is_no else UNKNOWN
        return _by_header(column.name) or (INELIGIBLE if is_no and self_administered else UNKNOWN)

    # Beside a number that means a complete, 2, 3 and 4 are the user's own coding.
    may_be_codes = not any(values.answer_key(name).isdecimal() for name in names_of(success))
    found, names_an_outcome = [], []
    for meaning, text, written in zip(
        _dispositions(column, texts, may_be_codes), texts, column.texts(), strict=True
    ):
        only_yes_or_no = meaning in (_YES, _NO) and text == written
        names_an_outcome.append(meaning is not None and not only_yes_or_no)
        found.append(meaning if meaning and not only_yes_or_no else (presumed(meaning == _NO), ""))
    own, guessed = Outcomes.of(column, found), ~column.spread(names_an_outcome, bool) & ~hits
    own.code[hits & (own.outcome != COMPLETE)] = ""
    own.outcome[hits] = COMPLETE
    _say_what_was_presumed(column, own, guessed & finished)
    if by_platform is None:
        return own
    return own.unless(~finished & (guessed | (own.outcome == COMPLETE)), by_platform)


def _by_header(header: str) -> int | None:
    return next((own for part, own in _BY_HEADER.items() if re.search(part, fold(header))), None)


def _say_what_was_presumed(column: Column, own: Outcomes, rows: Mask) -> None:
    texts = np.array(column.texts(), dtype=object)
    for outcome in np.unique(own.outcome[rows & (own.outcome != SILENT)]):
        these = rows & (own.outcome == outcome)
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
    """Of each distinct value. None for one that names no outcome."""
    are_codes = _whole_numbers_are_codes(column, texts, may_be_codes)

    def of(text: str, value: object, meaning: Disposition | None) -> Disposition | None:
        if (key := values.answer_key(text)) in ("2", "3", "4"):
            return disposition(f"{key}.0") if are_codes else None
        # An AAPOR code may carry a label that we do not know.
        return meaning or (disposition(str(value)) if _has_decimals(value) else None)

    return list(map(of, texts, column.values, dispositions_among(texts)))


def _whole_numbers_are_codes(column: Column, texts: list[str], may_be_codes: bool) -> bool:
    """A workbook holds AAPOR's 2.0 as 2, which could also be a step on the user's own scale."""
    whole = {key for key in map(values.answer_key, texts) if key.isdecimal()}
    others = [disposition(text) for text in texts if values.answer_key(text) not in whole]
    beside_codes = any(own and own[1][:1].isdigit() for own in others)
    if beside_codes or any(map(_has_decimals, column.values)):
        return True
    beside_words = any(own and own[0] != SILENT for own in others)
    like_a_scale = "0" in whole or "1" in texts or whole <= {"1", "2"}
    return may_be_codes and (beside_words or not like_a_scale)


def _has_decimals(value: object) -> bool:
    return isinstance(value, float) and value % 1 > 0
