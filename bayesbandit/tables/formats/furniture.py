"""Rows under a header that are not data: a second header of labels, the header again, footnotes."""

import re

import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.parse.values import MISSING, YES_NO
from bayesbandit.tables.table import cell_text

_ROWS_LOOKED_AT = 200
_NOTE = re.compile(r"(data )?(sources?|(foot)?notes?|base|quelle|anmerkung|fuente|notas?)\s*:")
_A_SENTENCE = 4  # words
_NUMBER_OR_DATE = re.compile(r"[\W\dTZ]*\d[\W\dTZ]*")


def furniture_in(body: pd.DataFrame, names: list[str], source: str) -> list[int]:
    """Its rows. `body` has all that hold something, by their numbers in the file."""
    found: list[int] = []
    finders = {
        "the header again": lambda rows: _repeated_headers(rows, names),
        "notes under the table": lambda rows: _footnotes(rows, sum(map(bool, names))),
        "a second header, of labels": _labels,
    }
    for kind, find in finders.items():
        if len(body) and (rows := find(body)):
            log.warning("Left out row %s of %s as %s.", listing(rows), source, kind)
            body, found = body.drop(rows), found + rows
    return found


def _texts(rows: pd.DataFrame) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in rows.to_numpy()]


def _repeated_headers(body: pd.DataFrame, names: list[str]) -> list[int]:
    """As where several exports were pasted together."""
    place, name = max((place, name) for place, name in enumerate(names) if name)
    alike = body[body[place] == name]
    return [row for row, texts in zip(alike.index, _texts(alike), strict=True) if texts == names]


def _footnotes(body: pd.DataFrame, columns: int) -> list[int]:
    """The last rows, if each starts like a note or is prose in one cell."""
    last = body.tail(_ROWS_LOOKED_AT)
    notes = []
    after_a_gap = last.index.to_series().diff() > 1
    for row, texts in zip(last.index[::-1], _texts(last)[::-1], strict=True):
        # A lone id can be several words, so prose needs more of a sign where there is one column.
        is_marked = after_a_gap[row] or texts[0].startswith(tuple("*†‡©"))
        words = (2 if is_marked else _A_SENTENCE) if columns > 1 else _A_SENTENCE
        is_prose = not any(texts[1:]) and len(texts[0].split()) >= words
        if not (_NOTE.match(fold(texts[0])) or (is_prose and (columns > 1 or is_marked))):
            break
        notes.append(row)
    return notes[::-1] if len(notes) < len(body) else []


def _labels(body: pd.DataFrame) -> list[int]:
    """The first row, if it has words where others have numbers, and nothing that a case would."""
    first, *rest = _texts(body.head(_ROWS_LOOKED_AT))
    over_numbers = over_digits = 0
    for text, *cells in zip(first, *rest, strict=True):
        below = [cell for cell in cells if fold(cell) not in MISSING]
        if fold(text) in MISSING or not below:
            continue
        if _could_be_data(text, below):
            return []
        if all(map(_NUMBER_OR_DATE.fullmatch, below)):
            over_numbers += 1
        elif all(map(_has_digit, below)) and not _has_digit(text):
            over_digits += 1
    return [body.index[0]] if over_numbers and over_numbers + over_digits >= 2 else []


def _could_be_data(text: str, below: list[str]) -> bool:
    is_an_answer = fold(text) in YES_NO and not fold(text).startswith("complete")
    if text in below or is_an_answer or "@" in text or _NUMBER_OR_DATE.fullmatch(text):
        return True
    # Ids and times of one kind differ only in their digits, or else are codes of one length.
    if re.sub(r"\d+", "0", text) in {re.sub(r"\d+", "0", cell) for cell in below}:
        return True
    is_a_code = len(text) > 3 and text.isalnum() and (text.isupper() or _has_digit(text))
    return is_a_code and all(len(cell) == len(text) and not cell.isdecimal() for cell in below)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
