"""Read outcomes from a plain table, or from a survey platform's export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.names import fold, listing, position, suggestion
from bayesbandit.field.imports import outcome_columns, platforms
from bayesbandit.field.imports.days import has_times, interview_or_upload, read_days
from bayesbandit.field.imports.id_column import ids_in, no_id_column
from bayesbandit.field.imports.outcome_columns import Outcomes, Statuses
from bayesbandit.field.imports.platforms import NO_RESPONSE, Platform, Rule
from bayesbandit.field.ledger.dispositions import COMPLETE, REJECTED, SILENT
from bayesbandit.field.ledger.schema import zones_key
from bayesbandit.study.study import timezone_named
from bayesbandit.tables.parse import values
from bayesbandit.tables.parse.dates import zone_in
from bayesbandit.tables.parse.totals import without_totals
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions, Table, cell_text, header_key

_PLAIN_HEADERS = ["case_id", "outcome", "date"]
_PLAIN = Platform(name="plain", dates=("date",))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user says about a file: the options of these names in `Campaign.record`."""

    case_id: str | None = None
    outcome: str | None = None
    date: str | None = None
    success: object = None
    recode: Mapping[Any, str] = field(default_factory=dict)
    submissions: bool = False
    event: str | None = None
    export_timezone: str | None = None
    ignore: Sequence[str] = ()


def outcome_table(source: Source, how: Reading, read: ReadOptions | None) -> Table:
    headers = [*filter(None, [how.case_id, how.outcome, how.date]), *_PLAIN_HEADERS]
    if isinstance(source, pd.DataFrame) and source.empty:
        source = pd.DataFrame(columns=list(dict.fromkeys(headers)))
    return read_table(source, [*headers, *platforms.HEADERS], read)


def outcomes_in(table: Table, how: Reading, offered: pd.Series, zone: str | None) -> pd.DataFrame:
    """The rows that tell something, for a study in this time `zone`.

    `offered` has the day of each case's first offer, by its id. The columns are:

    - case_id, those of `Outcomes` and `Days`, and whether a reviewer has `approved` the row;
    - the `zones` that its time was read under, and its `day_if_utc`, where that is in doubt;
    - three by which a forgotten option is noticed later: the `platform`, whether the user's column
      `overruled` its complete, and whether it was `unchecked` by any.
    """
    export_zone = _export_zone(how.export_timezone, zone)
    whole, named = table, how.outcome or ("outcome" if table.has("outcome") else None)
    platform = platforms.detect_platform(table, named)
    if platform is None and how.submissions:
        platform = platforms.any_submissions(table, how.date)
    table = _in_event(without_totals(table, []), platform or _PLAIN, how.event)
    if platform is None:
        platform, by_platform = _PLAIN, None
        _check_plain(table, how, named)
    else:
        table, by_platform = _by_rules(table, platform)
    statuses = Statuses(table, platform, [named, how.date, *map(table.header, how.ignore)])
    has_named_one, finished = named is not None, np.zeros(len(table), bool)
    if by_platform is not None:
        is_platforms = header_key(named) in map(header_key, platform.status + platform.dates)
        by_platform = statuses.applied(by_platform, reviews_only=is_platforms)
        if is_platforms and how.success is None and not how.recode:
            named = None
        finished = by_platform.outcome == COMPLETE
    found = statuses.applied(_outcomes(table, how, named, platform, by_platform), reviews_only=True)
    statuses.check(found.outcome == COMPLETE, has_named_one)

    told = found.outcome != SILENT
    table = table.where(told)
    if how.case_id or platform is _PLAIN:
        ids = values.ids(table.column(how.case_id or "case_id"))
    else:
        ids = ids_in(table, whole, platform, offered.index)
    complete = found.outcome[told] == COMPLETE
    days = read_days(table, platform, how.date, complete, zone, export_zone)
    interview_times = () if how.date else platform.interview_times
    if interviewed := next((name for name in interview_times if has_times(table, name)), None):
        by_device = read_days(table, platform, interviewed, complete, zone, export_zone)
        days = interview_or_upload(by_device, days, offered.reindex(ids).to_numpy())
    if_utc = days
    if platform.may_be_utc and zone and not export_zone:
        if_utc = read_days(table, platform, how.date, complete, zone, "UTC")
    zones = np.where(days.is_timed, zones_key(export_zone, zone), np.array(None))
    columns = {
        "case_id": pd.Series(ids, table.cells.index, dtype=object),
        **{name: column[told] for name, column in found._asdict().items()},
        **days._asdict(),
        "zones": pd.Series(zones, table.cells.index, dtype=object),
        "approved": statuses.approved(named)[told],
        "day_if_utc": if_utc.day,
        "overruled": (finished & (found.outcome != COMPLETE))[told],
    }
    return pd.DataFrame(columns).assign(platform=platform.name, unchecked=named is None)


def _export_zone(name: str | None, study_zone: str | None) -> str | None:
    if name and not study_zone:
        amend = command("amend(timezone=...)", "field amend --timezone")
        raise InputError(f"The study has no timezone to convert {name} to. Set it with {amend}.")
    return name and (zone_in(f"({name})", study_zone) or timezone_named(name))


def _check_plain(table: Table, how: Reading, named: str | None) -> None:
    if named is None:
        raise InputError(
            f"{table.source} has no column 'outcome'. Name it with {argument('outcome')} or, if "
            f"each dated row is a complete, use {argument('submissions', True)}. "
            f"{suggestion('outcome', list(table.cells.columns))}"
        )
    if not (how.case_id or table.has("case_id")):
        raise no_id_column(table)
    if how.success is not None:
        return
    if platforms.redcap_timestamp(named):
        raise InputError(
            f"Column {named!r} looks like REDCap's, where 1 is not a complete, but has no "
            f"timestamp beside it. Name the value that means a complete with {argument('success')}."
        )
    if table.has(date := how.date or "date") and "" not in how.recode:
        unexplained = values.missing(table.column(named)) & ~values.missing(table.column(date))
        table.refuse(named, unexplained, 'has a date beside it. Fill it in, if only with "no".')


def _in_event(table: Table, platform: Platform, event: str | None) -> Table:
    """The rows of this study's event, in a longitudinal project with a row per case and event."""
    name = next(filter(table.has, platform.events), None)
    if name is None:
        if event is not None and len(table):
            raise InputError(f"{table.source} has no events, so leave out {argument('event')}.")
        return table
    if event is None:
        with_the_form = table.where(~table.column(platform.status[0]).blank())
        if len(events := with_the_form.column(name).texts()) > 1:
            raise InputError(
                f"{table.source} has the events {listing(events, 30)}. Name this study's with "
                f"{argument('event')}."
            )
        return table
    column = table.column(name)
    if len(table):
        position(event, column.texts(), "event")  # which refuses one that is not there
    return table.where(column.matches(lambda text: fold(text) == fold(event)))


def _by_rules(table: Table, platform: Platform) -> tuple[Table, Outcomes]:
    """The real responses, and what the platform says of them."""
    for rule in platform.rules:
        if rule.becomes == NO_RESPONSE and (rows := _passing(table, rule, platform)).any():
            log.warning(
                "Left out %s row(s) that %s marks as previews, tests or spam: row %s.",
                f"{rows.sum():,}",
                platform.name,
                listing(table.cells.index[rows]),
            )
            table = table.where(~rows)
    said = Outcomes(np.full(len(table), COMPLETE), np.full(len(table), "", dtype=object))
    for rule in platform.rules:
        if rule.becomes != NO_RESPONSE:
            rows = _passing(table, rule, platform) & (rule.was is None or said.outcome == rule.was)
            said.outcome[rows], said.code[rows] = rule.becomes, rule.code
    return table, said


def _passing(table: Table, rule: Rule, platform: Platform) -> Mask:
    """The rows whose cell in one of a rule's columns passes its test."""
    rows = np.zeros(len(table), dtype=bool)
    for column in map(table.column, filter(table.has, rule.columns)):
        by_label = [rule.test(values.answer_key(text)) for text in column.texts()]
        passed = [
            rule.test(values.answer_key(cell_text(code))) if verdict is None else verdict
            for verdict, code in zip(by_label, column.values, strict=True)
        ]
        problem = f"is not what {platform.name} writes there. Export numbers instead of labels."
        column.refuse([verdict is None for verdict in passed], problem)
        rows |= column.spread(passed, bool)
    return rows


def _outcomes(
    table: Table, how: Reading, named: str | None, platform: Platform, by_platform: Outcomes | None
) -> Outcomes:
    """What the platform says, together with any column that the user has `named`."""
    if by_platform is not None and named is None:
        if how.success is not None or how.recode:
            option = argument("recode" if how.success is None else "success")
            raise InputError(f"Name the column that {option} is about with {argument('outcome')}.")
        return by_platform
    column = table.column(str(named))
    if how.success is None:
        found = outcome_columns.as_written(column, how.recode, by_platform)
    else:
        found = outcome_columns.by_success(
            column, how.success, how.recode, by_platform, platform.self_administered
        )
    if by_platform is None:
        return found
    return found.unless(by_platform.code == REJECTED, by_platform)
