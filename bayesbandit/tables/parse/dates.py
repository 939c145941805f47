"""Read dates, times and time zones, refusing to guess between day-first and month-first."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from dateutil import parser
from numpy.typing import NDArray

from bayesbandit._util.arrays import Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument
from bayesbandit.tables.parse.values import MISSING
from bayesbandit.tables.table import Column

_TIME = re.compile(
    r"([T,\s]+(at )?|(?<=\d{4}):)(?P<hour>\d{1,2}):(?P<minute>\d\d)(:\d\d([.,]\d+)?)?"
    r"\s*((?P<half>[AaPp])\.? ?[Mm]\b\.?)?\s*(?P<zone>[A-Z][a-z]+(/\w+)+|Z|[A-Z]{3,4})?"
    r"\s*((?P<sign>[-+])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?(?!\d))?"
    r"(?P<note>\s*[(\[][^)\]]*[)\]])?"
)
_UTC_NAMES = ("Z", "UTC", "GMT")
_FURTHEST_WEST, _FURTHEST_EAST = np.timedelta64(-12, "h"), np.timedelta64(14, "h")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_EARLIEST, _LATEST = np.datetime64("1981"), np.datetime64("2100")  # beyond: stand-ins for no date

# Some exports say "EST" all year, so an abbreviation stands for a region and not for an offset.
_REGIONS = {
    "America/New_York": "EST EDT",
    "America/Chicago": "CST CDT",
    "America/Denver": "MST MDT",
    "America/Los_Angeles": "PST PDT",
    "Europe/London": "BST",
    "Europe/Berlin": "CET CEST MEZ MESZ",
    "Europe/Athens": "EET EEST",
    "Africa/Nairobi": "EAT",
    "Africa/Johannesburg": "SAST",
    "Asia/Tokyo": "JST",
    "Australia/Sydney": "AEST AEDT",
    "Pacific/Auckland": "NZST NZDT",
}
_ABBREVIATED = {short: zone for zone, names in _REGIONS.items() for short in names.split()}
_AMERICAN = {"Eastern": "EST", "Central": "CST", "Mountain": "MST", "Pacific": "PST"}
_OFFSET = re.compile(r"(?i:utc|gmt|\()\s*([-+−])(1[0-4]|0?\d)(?::?([0-5]\d))?(?!\d|\w| [a-z])")
_UTC = re.compile(r"((?<![a-zA-Z])(?i:utc|gmt)|(?<=[a-z])(UTC|Utc|GMT))(?![a-z]|\s*[-+−]\d)")


class Days(NamedTuple):
    """For each row: its day and, where only a time zone could settle that, what else it may be."""

    day: NDArray[Any]
    earliest: NDArray[Any]
    latest: NDArray[Any]
    is_timed: Mask  # so that another zone could give it another day

    @classmethod
    def from_dates(cls, day: NDArray[Any]) -> "Days":
        return cls(day, day, day, np.zeros(len(day), bool))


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


def _spelled_out(text: str) -> str:
    """A moment that a machine wrote as one number, as a date and a time."""
    if not text[:5].isdecimal():
        return text
    if serial := re.fullmatch(r"([3-6]\d{4})([.,]\d+)?", text):
        seconds = round(86_400 * float(serial[0].replace(",", ".")))
        return str(_SPREADSHEET_EPOCH + timedelta(seconds=seconds))
    if packed := re.fullmatch(r"(20\d{6})T?(\d\d)(\d\d)(\d\d)(Z|[-+]\d{4})?", text):
        return "{}T{}:{}:{}{}".format(*packed.groups(""))
    if epoch := re.fullmatch(r"([1-3]\d{9})(\d{3}){0,3}([.,]\d+)?", text):  # down to nanoseconds
        return datetime.fromtimestamp(int(epoch[1]), UTC).isoformat()
    return text


def _reading(text: str, day_first: bool) -> date | None:
    try:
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
    column: Column,
    zone: str | None = None,
    written_in: str | None = None,
    stamped: bool = False,
    needed: Mask | None = None,
) -> Days:
    """The days in a time `zone`. Blanks become NaT, as do bad dates in rows that are not `needed`.

    A time is in the zone that its own offset gives, or else the one named beside it, or else the
    one that it is `written_in`. Any other is taken as written, as all are without a
    `zone` to convert to. So is a column of midnights, which is how some programs write dates,
    unless a platform's clock has `stamped` it.
    """
    texts = list(map(_spelled_out, column.texts()))
    needed = np.ones(len(column.codes), bool) if needed is None else needed
    written = _calendar_dates(column, texts, needed)
    clocks = pd.DataFrame(map(_clock, texts), columns=["minutes", "offset", "zone"])
    minutes, offsets = clocks.minutes.to_numpy(float), clocks.offset.to_numpy(float)
    if not (stamped or np.nansum(minutes)):
        return Days.from_dates(column.spread(written, "datetime64[D]"))
    local = pd.DatetimeIndex(written.astype("datetime64[s]")) + pd.to_timedelta(minutes, "min")
    in_utc = (local - pd.to_timedelta(offsets, "min")).tz_localize("UTC")
    for name in clocks.zone[np.isnan(offsets)].unique():
        if source := zone_in(f"({name})", zone) or written_in:
            placed = local.tz_localize(
                source, ambiguous=np.ones(len(local), bool), nonexistent="shift_forward"
            )
            in_utc = in_utc.where(in_utc.notna() | (clocks.zone != name), placed.tz_convert("UTC"))
        elif name and zone:
            log.warning(
                "Times in %s were taken as written. To convert them, name their zone with %s.",
                name,
                argument("export_timezone"),
            )
    offsets = np.where(np.isnan(offsets) & (written_in == "UTC"), 0, offsets)

    def days(moments: pd.DatetimeIndex, wanted: Any) -> NDArray[Any]:
        found = moments.tz_localize(None).to_numpy().astype("datetime64[D]")
        return column.spread(np.where(wanted & moments.notna(), found, written), "datetime64[D]")

    is_timed = column.spread(~np.isnan(minutes), bool)
    if zone:
        day = days(in_utc.tz_convert(zone), True)
        return Days(day, day, day, is_timed)
    # Any other offset is taken to be the study's own. UTC is a server's.
    shifts = (np.timedelta64(0, "h"), _FURTHEST_WEST, _FURTHEST_EAST)
    day, earliest, latest = (days(in_utc + shift, offsets == 0) for shift in shifts)
    return Days(day, earliest, latest, is_timed)


def _clock(text: str) -> tuple[float, float, str]:
    """The minutes since midnight, those ahead of UTC, and a zone's name: NaN or "" if not given."""
    if not (time := _TIME.search(text)):
        return np.nan, np.nan, ""
    named = time["zone"] or (time["note"] or "").strip(" ()[]")
    hour, offset = int(time["hour"]), 0 if named in _UTC_NAMES else np.nan
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] in "Pp")
    if time["sign"]:
        offset = int(time["sign"] + "1") * (60 * int(time["hours"]) + int(time["minutes"] or 0))
    return 60 * hour + int(time["minute"]), offset, named


def _calendar_dates(column: Column, texts: list[str], needed: Mask) -> NDArray[Any]:
    """The date of each distinct value as written, whatever time or zone follows it."""
    texts = [_TIME.sub(" ", text, count=1).strip() for text in texts]
    blank = np.array([text.casefold() in MISSING for text in texts], bool)
    order = column.table.options.date_order
    if order is None and all("." in text for text in texts if re.search(r"\d", text)):
        order = "dmy"  # nobody writes month.day.year

    def readings(day_first: bool) -> NDArray[Any]:
        known = {text: _reading(text, day_first) for text in set(texts)}
        return np.array([known[text] for text in texts], dtype="datetime64[D]")

    def refuse(bad: Mask, problem: str) -> None:
        column.table.refuse(column.name, column.spread(bad, bool) & needed, problem)

    day_first, month_first = readings(order != "mdy"), readings(order == "dmy")
    unreadable = np.isnat(day_first) & np.isnat(month_first)
    refuse(unreadable & ~blank, "is not a date. Write dates as 2027-01-04.")
    not_dmy, not_mdy = np.isnat(day_first) & ~unreadable, np.isnat(month_first) & ~unreadable
    if not_dmy.any() and not_mdy.any():
        column.refuse(not_dmy, "puts the month first, but other rows put the day first.")
    ambiguous = (day_first != month_first) & ~unreadable & ~(not_dmy.any() or not_mdy.any())
    refuse(
        ambiguous,
        "could be day-first or month-first, and no other date settles which. "
        f"Use {argument('date_order', 'dmy')} or {argument('date_order', 'mdy')}.",
    )
    days = month_first if not_dmy.any() else day_first
    is_needed = np.bincount(column.codes, needed, len(texts)) > 0
    no_date = ambiguous | (((days < _EARLIEST) | (days > _LATEST)) & ~is_needed)
    return np.where(no_date, np.datetime64("NaT", "D"), days)


def zone_in(text: str, study_zone: str | None) -> str | None:
    """The zone that some words state, as in "Submitted (UTC)" or "End (America/Denver)"."""
    for name in re.findall(r"[A-Z][A-Za-z]+(?:/[\w+-]+)+", text):
        if name in available_timezones():
            return str(name)
    if offset := _OFFSET.search(text):
        hours, minutes, sign = int(offset[2]), int(offset[3] or 0), offset[1].replace("−", "-")
        return f"UTC{sign}{hours:02}:{minutes:02}" if hours or minutes else "UTC"
    if _UTC.search(text):
        return "UTC"
    spelled = re.findall(rf"({'|'.join(_AMERICAN)})(?: Standard| Daylight)? Time", text)
    names = [*(_AMERICAN[name] for name in spelled), *re.findall(r"\b[A-Z]{3,4}\b", text)]
    return next(filter(None, (_abbreviated(name, study_zone) for name in names)), None)


def _abbreviated(short: str, study_zone: str | None) -> str | None:
    """The zone of an abbreviation, or None. Zones share them, so the study's comes first."""
    if study_zone:
        zone = ZoneInfo(study_zone)
        if short in (zone.tzname(datetime(2025, month, 1)) for month in (1, 7)):  # either season
            return study_zone
    return _ABBREVIATED.get(short)
