"""Read dates and times, refusing to guess between day-first and month-first."""

import re
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dateutil import parser
from numpy.typing import NDArray

from bayesbandit.errors import InputError, argument
from bayesbandit.tables.table import Column
from bayesbandit.tables.values import MISSING

_TIME = re.compile(
    r"[T,\s]+(at )?(?P<hour>\d{1,2}):(?P<minute>\d\d)(:\d\d([.,]\d+)?)?"
    r"\s*((?P<half>[AaPp])\.? ?[Mm]\b\.?)?\s*(?P<zone>Z|[A-Z]{3,4})?"
    r"\s*((?P<sign>[-+])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?(?!\d))?(\s*\([^)]*\))?"
)
# Other abbreviations are not trusted: zones share them, and some exports say "EST" all year.
_UTC_NAMES = ("Z", "UTC", "GMT")
_FURTHEST_WEST, _FURTHEST_EAST = np.timedelta64(-12, "h"), np.timedelta64(14, "h")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class Days(NamedTuple):
    """For each row: its day and, where only a time zone could settle that, what else it may be."""

    day: NDArray[Any]
    earliest: NDArray[Any]
    latest: NDArray[Any]
    zones: NDArray[Any]  # between which its time was converted; None if it is as written

    @classmethod
    def as_written(cls, day: NDArray[Any]) -> "Days":
        return cls(day, day, day, np.full(len(day), None))


def has_time(text: str) -> bool:
    return bool(_TIME.search(text))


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
        padded = re.fullmatch(r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)", text)
        if parts := padded or re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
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


def days_in(
    column: Column, zone: str | None = None, written_in: str | None = None, stamped: bool = False
) -> Days:
    """The days in a time `zone`. Blanks become NaT.

    A time is in the zone that its own offset gives, or else the one that it is `written_in`. One
    of neither is taken as written, as all are without a `zone` to convert to. So is a column of
    midnights, which is how some programs write dates, unless a platform's clock has `stamped` it.
    """
    written = _calendar_dates(column)
    minutes, offsets = np.array([_clock(text) for text in column.texts()]).reshape(-1, 2).T
    if not (stamped or np.nansum(minutes)):
        return Days.as_written(column.spread(written, "datetime64[D]"))
    local = pd.DatetimeIndex(written.astype("datetime64[s]")) + pd.to_timedelta(minutes, "min")
    in_utc = (local - pd.to_timedelta(offsets, "min")).tz_localize("UTC")
    if written_in:
        its_own = local.tz_localize(
            written_in, ambiguous=np.ones(len(local), bool), nonexistent="shift_forward"
        )
        in_utc = in_utc.where(in_utc.notna(), its_own.tz_convert("UTC"))
        offsets = np.where(np.isnan(offsets) & (written_in == "UTC"), 0, offsets)

    def days(moments: pd.DatetimeIndex, wanted: Any) -> NDArray[Any]:
        found = moments.tz_localize(None).to_numpy().astype("datetime64[D]")
        return column.spread(np.where(wanted & moments.notna(), found, written), "datetime64[D]")

    if zone:
        day = days(in_utc.tz_convert(zone), True)
        zones = np.where(in_utc.notna(), f"{written_in or 'offset'} to {zone}", np.array(None))
        return Days(day, day, day, column.spread(zones))
    # Any other offset is taken to be the study's own. UTC is a server's.
    shifts = (np.timedelta64(0, "h"), _FURTHEST_WEST, _FURTHEST_EAST)
    day, earliest, latest = (days(in_utc + shift, offsets == 0) for shift in shifts)
    return Days.as_written(day)._replace(earliest=earliest, latest=latest)


def _clock(text: str) -> tuple[float, float]:
    """The minutes since midnight, and those ahead of UTC. Either is NaN if it is not given."""
    if not (time := _TIME.search(text)):
        return np.nan, np.nan
    hour, offset = int(time["hour"]), 0 if time["zone"] in _UTC_NAMES else np.nan
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] in "Pp")
    if time["sign"]:
        offset = int(time["sign"] + "1") * (60 * int(time["hours"]) + int(time["minutes"] or 0))
    return 60 * hour + int(time["minute"]), offset


def _calendar_dates(column: Column) -> NDArray[Any]:
    """Of each distinct value, as written, whatever time or zone follows it."""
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
    return month_first if not_dmy.any() else day_first
