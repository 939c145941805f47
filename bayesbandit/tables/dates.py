"""Read calendar dates, refusing to guess between day-first and month-first."""

import re
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from bayesbandit.errors import InputError, argument
from bayesbandit.tables.table import Column
from bayesbandit.tables.values import MISSING

_TIME = re.compile(
    r"[T,\s]+(at )?\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AaPp]\.?[Mm]\.?)?"
    r"\s*(Z|[A-Z]{3,4})?\s*([-+]\d\d(:?\d\d)?)?"
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def as_date(value: object, name: str) -> date:
    """Take an argument given as a date, a timestamp or YYYY-MM-DD."""
    try:
        return date.fromisoformat(_TIME.sub("", str(value)))
    except ValueError:
        raise InputError(
            f"{argument(name)} must be a date such as 2027-01-04, not {value!r}."
        ) from None


def _reading(text: str, day_first: bool) -> date | None:
    try:
        if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
            return _SPREADSHEET_EPOCH + timedelta(days=int(text[:5]))
        if parts := re.fullmatch(r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)", text) or re.fullmatch(
            r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text
        ):
            return date(*map(int, parts.groups()))
        if parts := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", text):
            first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
            day, month = (first, second) if day_first else (second, first)
            return date(year + 2000 * (year < 100), month, day)
        if not re.search("[A-Za-z]{3}", text):
            return None
        # dateutil fills in what is missing, so two different defaults expose a partial date.
        one, other = (parser.parse(text, default=datetime(n, n, n)) for n in (4, 8))
        return date(one.year, one.month, one.day) if one == other else None
    except (ValueError, OverflowError):
        return None


def dates(column: Column) -> NDArray[Any]:
    """Read the calendar date as written, whatever time or zone follows it. Blanks become NaT."""
    texts = [_TIME.sub("", text, count=1) for text in column.texts()]
    blank = [text.casefold() in MISSING or text.casefold() == "[not completed]" for text in texts]
    order = column.table.options.date_order
    if order is None and all("." in text or no for text, no in zip(texts, blank, strict=True)):
        order = "dmy"  # nobody writes month.day.year

    def readings(day_first: bool) -> NDArray[Any]:
        known = {text: _reading(text, day_first) for text in set(texts)}
        return np.array([known[text] for text in texts], dtype="datetime64[D]")

    day_first, month_first = readings(order != "mdy"), readings(order == "dmy")
    filled = ~np.array(blank, dtype=bool)
    not_dmy, not_mdy = np.isnat(day_first) & filled, np.isnat(month_first) & filled
    column.refuse(not_dmy & not_mdy, "is not a date. Write dates as 2027-01-04.")
    if not_dmy.any() and not_mdy.any():
        column.refuse(not_dmy, "puts the month first, but other rows put the day first.")
    if not (not_dmy.any() or not_mdy.any()):
        column.refuse(
            (day_first != month_first) & filled,
            "could be day-first or month-first, and no other date settles which. "
            f"Use {argument('date_order', 'dmy')} or {argument('date_order', 'mdy')}.",
        )
    return column.spread(month_first if not_dmy.any() else day_first, "datetime64[D]")
