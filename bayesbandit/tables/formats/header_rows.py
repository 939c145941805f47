"""Headers that take more than one row, as Qualtrics and SurveyMonkey write them."""

import re
from typing import NamedTuple

from bayesbandit._util.names import fold
from bayesbandit.tables.table import header_key

type Rows = list[list[str]]

_ON_ZONES = re.compile(r"time ?zone|\btimes\b|timestamps", re.IGNORECASE)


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
    """Its names are followed by question texts and, in CSV, by import ids."""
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
    """A question stands over the first of its columns, and the second row names each one."""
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
