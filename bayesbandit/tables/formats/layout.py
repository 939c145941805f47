"""Tell a grid's data from its headers and notes.

Qualtrics and SurveyMonkey write headers of several rows. Under any header there may be a row of
labels, the header again, or footnotes.
"""

import re
from typing import NamedTuple

import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.parse.values import MISSING, YES_NO
from bayesbandit.tables.table import cell_text, header_key

type Rows = list[list[str]]

_ON_ZONES = re.compile(r"time ?zone|\btimes\b|timestamps", re.IGNORECASE)

_ROWS_LOOKED_AT = 200
_NOTE = re.compile(r"(data )?(sources?|(foot)?notes?|base|quelle|anmerkung|fuente|notas?)\s*:")
_A_SENTENCE = 4  # words
_NUMBER_OR_DATE = re.compile(r"[\W\dTZ]*\d[\W\dTZ]*")


class Header(NamedTuple):
    names: list[str]
    first_row: int  # of the data, counted from 0
    zones: dict[str, str]  # by column: the time zone, where the header gives it


def header_at(top: Rows, likeliest: int) -> Header:
    """The header of a file that begins with these rows, given the row that looks most like one."""
    found = _surveymonkey(top) or _qualtrics(top, likeliest)
    return found or Header(top[likeliest], likeliest + 1, {})


def zones_around(names: list[str], rows: Rows) -> dict[str, str]:
    """By column, the words of titles, labels and notes that could state its time zone."""
    labels = [row for row in rows if sum(map(bool, row)) > 2]
    notes = [" ".join(row) for row in rows if row not in labels]
    on_all = " ".join(filter(_ON_ZONES.search, notes))
    return {name: " ".join([*(row[n] for row in labels), on_all]) for n, name in enumerate(names)}


def _qualtrics(top: Rows, at: int) -> Header | None:
    """Qualtrics' header, whose names are followed by question texts and, in CSV, import ids."""
    for start in range(max(at - 1, 0), min(at + 1, len(top) - 1)):
        first, second = top[start : start + 2]
        if [fold(name) for name in first[:2]] == ["v1", "v2"] and fold(second[0]) == "responseid":
            # The legacy form calls its own fields V1 to V10 and names them in the second row.
            pairs = zip(first, second, strict=True)
            names = [b if re.fullmatch(r"v\d+", fold(a)) else a for a, b in pairs]
            return Header(names, start + 2, {})
        if any('"ImportId"' in cell for row in top[start + 2 : start + 3] for cell in row):
            said = (re.search(r'"timeZone": ?"([^"]+)"', cell) for cell in top[start + 2])
            zones = {
                name: "UTC" if zone[1] == "Z" else zone[1]
                for name, zone in zip(first, said, strict=True)
                if zone
            }
            return Header(first, start + 3, zones)
        keys = [header_key(name) for name in first]
        if {"startdate", "responseid"} <= set(keys):
            date = second[keys.index("startdate")]
            return Header(first, start + 1 + bool(date and not re.search(r"\d", date)), {})
    return None


def _surveymonkey(top: Rows) -> Header | None:
    """SurveyMonkey's header: a question over its first column, then a name for each column."""
    keys = [header_key(name) for name in top[0]]
    if len(top) < 2 or not {"respondentid", "collectorid"} <= set(keys):
        return None
    if top[1][keys.index("respondentid")]:  # someone has deleted the second row
        return None
    names, question = [], ""
    for above, below in zip(top[0], top[1], strict=True):
        question = above or question
        names.append(above or (below and f"{question} - {below}"))
    return Header(names, 2, {})


def non_data_rows(body: pd.DataFrame, names: list[str], source: str) -> list[int]:
    """The rows under a header that are not data. `body` is indexed by row number in the file."""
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


def row_texts(rows: pd.DataFrame) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in rows.to_numpy()]


def _repeated_headers(body: pd.DataFrame, names: list[str]) -> list[int]:
    """The rows that repeat the header, as where several exports were pasted together."""
    index, name = max((index, name) for index, name in enumerate(names) if name)
    alike = body[body[index] == name]
    return [row for row, texts in zip(alike.index, row_texts(alike), strict=True) if texts == names]


def _footnotes(body: pd.DataFrame, columns: int) -> list[int]:
    """The last rows, if each starts like a note or is prose in one cell."""
    last = body.tail(_ROWS_LOOKED_AT)
    notes = []
    after_a_gap = last.index.to_series().diff() > 1
    for row, texts in zip(last.index[::-1], row_texts(last)[::-1], strict=True):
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
    first, *rest = row_texts(body.head(_ROWS_LOOKED_AT))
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
