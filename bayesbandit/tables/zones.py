"""Time zones as files name them: in a header, a title or beside a time."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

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
_UTC = re.compile(
    r"(?<![a-zA-Z])(?i:utc|gmt)(?![a-z])(\s*(?P<sign>[-+−])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?)?"
    r"|(?<=[a-z])(UTC|Utc|GMT)\b"
)


def zone_in(heading: str, study_zone: str | None) -> str | None:
    """The zone that a heading states, as in "Submitted (UTC)" or "End (America/Denver)"."""
    for name in re.findall(r"[A-Za-z]+(?:/[\w+-]+)+", heading):
        if name in available_timezones():
            return str(name)
    if utc := _UTC.search(heading):
        hours, minutes = int(utc["hours"] or 0), int(utc["minutes"] or 0)
        sign = "+" if utc["sign"] == "+" else "-"
        return f"UTC{sign}{hours:02}:{minutes:02}" if hours or minutes else "UTC"
    short = re.search(r"[(\[:]\s*([A-Z]{3,4})\s*([)\]]|$)", heading)
    return _abbreviated(short[1], study_zone) if short else None


def _abbreviated(short: str, study_zone: str | None) -> str | None:
    """Zones share abbreviations, so the study's own comes first. None for one that is not known."""
    if study_zone:
        in_either_season = (
            datetime(2025, month, 1, tzinfo=ZoneInfo(study_zone)) for month in (1, 7)
        )
        if short in (moment.tzname() for moment in in_either_season):
            return study_zone
    return _ABBREVIATED.get(short)
