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
_AMERICAN = {"Eastern": "EST", "Central": "CST", "Mountain": "MST", "Pacific": "PST"}
_OFFSET = re.compile(r"(?i:utc|gmt|\()\s*([-+−])(1[0-4]|0?\d)(?::?([0-5]\d))?(?!\d|\w| [a-z])")
_UTC = re.compile(r"((?<![a-zA-Z])(?i:utc|gmt)|(?<=[a-z])(UTC|Utc|GMT))(?![a-z]|\s*[-+−]\d)")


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
    """Zones share abbreviations, so the study's own comes first. None for one that is not known."""
    if study_zone:
        in_either_season = (
            datetime(2025, month, 1, tzinfo=ZoneInfo(study_zone)) for month in (1, 7)
        )
        if short in (moment.tzname() for moment in in_either_season):
            return study_zone
    return _ABBREVIATED.get(short)
