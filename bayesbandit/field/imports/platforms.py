"""What each survey platform's export means, as data. docs/files.md says the same in words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import fold, listing
from bayesbandit.field.ledger.dispositions import (
    BREAK_OFF,
    COMPLETE,
    INELIGIBLE,
    OTHER,
    PARTIAL,
    REFUSAL,
    REJECTED,
    SILENT,
)
from bayesbandit.tables.parse.values import MISSING, YES_NO
from bayesbandit.tables.table import Table, header_key

type Names = tuple[str, ...]
# A test of a cell in lower case. It returns None for one that the platform would never write.
type Test = Callable[[str], bool | None]

NO_RESPONSE = -1  # in place of an outcome: the row is left out
_LEAST_PROGRESS = 50  # percent of the survey: AAPOR's own example of where a partial begins


class Rule(NamedTuple):
    """What a row `becomes` if it `was` some outcome and a cell in the `columns` passes a test."""

    columns: Names
    test: Test
    becomes: int
    was: int | None = None
    code: str = ""


@dataclass(frozen=True, kw_only=True)
class Platform:
    """How to read one platform's export.

    A row starts as a complete. The `rules` apply in order, and then a reviewer's word.
    """

    name: str
    told_by: tuple[Names, ...] = ()  # its export has a column from each of these lists
    ids: Names = ()  # where a case's id may be, besides case_id
    numbering: Names = ()  # its own numbers for the rows, which are no ids
    record_id: str | None = None  # a column that can be either
    interview_times: Names = ()  # a form need not have these
    dates: Names
    in_utc: Names = ()  # columns whose times are UTC and do not say so
    may_be_utc: bool = False  # some of its versions keep times in UTC, and others do not
    no_date: str | None = None  # what it writes where it kept none
    status: Names = ()  # naming this or a date as the outcome means to take the platform's word
    events: Names = ()
    rules: tuple[Rule, ...] = ()
    self_administered: bool = True
    dates_decide: bool = False  # nothing is known of it, so a row with a date is a complete


def _one_of(*texts: str) -> Test:
    return set(texts).__contains__


def _unfinished(text: str) -> bool | None:
    return not YES_NO[text] if text in YES_NO else None


def _little_progress(text: str) -> bool:
    return text.isdecimal() and int(text) < _LEAST_PROGRESS


def _is_preview_test_or_spam(status: str) -> bool | None:
    """Qualtrics' Status is a sum of flags: 1 preview, 2 test, 4 imported, 8 spam, 16 offline..."""
    if status.isdecimal():
        return bool(int(status) & (1 | 2 | 8))
    words = set(status.split())
    if words & {"preview", "test", "spam"}:
        return True
    return False if words <= {"ip", "address", "normal", "imported", "offline", "ex"} else None


QUALTRICS = Platform(
    name="Qualtrics",
    told_by=(("Finished",), ("EndDate",)),
    ids=("ExternalReference", "ExternalDataReference"),
    dates=("EndDate",),
    status=("Finished",),
    rules=(
        Rule(("Status",), _is_preview_test_or_spam, NO_RESPONSE),
        Rule(("DistributionChannel",), _one_of("preview", "test"), NO_RESPONSE),
        Rule(("Finished",), _unfinished, PARTIAL),
        Rule(("Progress",), _little_progress, REFUSAL, was=PARTIAL, code=BREAK_OFF),
        Rule(("Q_TerminateFlag",), _one_of("screened", "quotamet"), INELIGIBLE),
    ),
)
ODK = Platform(
    name="ODK or SurveyCTO",
    told_by=(("SubmissionDate",), ("KEY",)),
    numbering=("SubmitterID",),
    interview_times=("end", "endtime", "CompletionDate"),
    dates=("SubmissionDate",),
    status=("KEY",),
    self_administered=False,
)
KOBO = Platform(
    name="KoboToolbox",
    told_by=(("_submission_time",), ("_uuid", "_id")),
    numbering=("_id", "_index"),
    interview_times=("end",),
    dates=("_submission_time",),
    in_utc=("_submission_time",),
    status=("_review_status",),
    rules=(
        Rule(
            ("_validation_status", "_validation_status.uid"),
            lambda text: "not approved" in text.replace("_", " "),
            OTHER,
            code=REJECTED,
        ),
        Rule(("_review_status",), _one_of("2", "rejected"), OTHER, code=REJECTED),  # in Ona
    ),
    self_administered=False,
)
_SUBMITTED, _LAST_PAGE = ("submitdate", "Date submitted"), ("lastpage",)
LIMESURVEY = Platform(
    name="LimeSurvey",
    told_by=(_SUBMITTED, _LAST_PAGE),
    ids=("token", "Access code"),
    numbering=("id", "Response ID"),
    dates=_SUBMITTED,
    may_be_utc=True,
    no_date="1980-01-01",
    rules=(
        Rule(_SUBMITTED, _one_of(*MISSING), PARTIAL),
        Rule(_LAST_PAGE, _one_of("0", "-1", *MISSING), REFUSAL, was=PARTIAL, code=BREAK_OFF),
        Rule(("quota_exit",), lambda quota: quota not in {"0", *MISSING}, INELIGIBLE),
    ),
)
_PLATFORMS = (QUALTRICS, ODK, KOBO, LIMESURVEY)

_REDCAP_LABELS = ("Complete?", "Survey Timestamp")
_REDCAP_STATUS = {"2": COMPLETE, "1": PARTIAL, "0": SILENT, "": SILENT}
_REDCAP_STATUS |= {"complete": COMPLETE, "unverified": PARTIAL, "incomplete": SILENT}
_SUBMISSION_DATES = ("Timestamp", "End Date", "date_modified", "date")  # the last may be a question

# These show which row of a file is its header.
HEADERS = [
    *(name for platform in _PLATFORMS for names in platform.told_by for name in names),
    *_REDCAP_LABELS,
    *_SUBMISSION_DATES,
    "ResponseId",
    "record_id",
]


def detect_platform(table: Table, outcome: str | None) -> Platform | None:
    """Tell an export's platform by its columns. The user may have named one as `outcome`."""
    for platform in _PLATFORMS:
        if all(any(map(table.has, names)) for names in platform.told_by):
            return platform
    if form := _redcap_form(table, outcome):
        return _redcap(*form, record_id=table.cells.columns[0])
    return None


def any_submissions(table: Table, date: str | None) -> Platform:
    """A stand-in for a platform that we do not know, in which a dated row is a complete."""
    dated = (date or next(filter(table.has, _SUBMISSION_DATES), "date"),)
    return Platform(
        name="submissions",
        numbering=("Respondent ID", "Collector ID"),
        dates=dated,
        dates_decide=True,
        rules=(Rule(dated, _one_of(*MISSING), PARTIAL),),
    )


def _redcap(status: str, timestamp: str, record_id: str) -> Platform:
    """REDCap as a platform, whose columns are named after the form."""

    def means(outcome: int) -> Test:
        return lambda text: _REDCAP_STATUS[text] == outcome if text in _REDCAP_STATUS else None

    return Platform(
        name="REDCap",
        ids=("redcap_survey_identifier", "Survey Identifier"),
        record_id=record_id,
        dates=(timestamp,),
        status=(status,),
        events=("redcap_event_name", "Event Name"),
        rules=(
            Rule((status,), means(PARTIAL), PARTIAL),
            Rule((status,), means(SILENT), SILENT),
            # Status 0 covers both a survey never opened and one left unfinished.
            Rule((timestamp,), _one_of("[not completed]"), PARTIAL, was=SILENT),
        ),
    )


def _redcap_form(table: Table, outcome: str | None) -> tuple[str, str] | None:
    """The survey's status column and its timestamp."""
    if all(map(table.has, _REDCAP_LABELS)):
        if list(table.cells.columns).count(_REDCAP_LABELS[0]) > 1:
            raise InputError(
                f"{table.source} has several REDCap forms, which its labels do not tell apart. "
                "Export the raw data, or only the survey's form."
            )
        return _REDCAP_LABELS
    forms = [name for name in table.cells.columns if redcap_timestamp(name)]
    if not (surveys := [name for name in forms if table.has(redcap_timestamp(name))]):
        return None
    named = [name for name in forms if header_key(name) == header_key(outcome)]
    forms = named or (surveys if outcome else forms)
    if len(forms) > 1:
        raise InputError(
            f"{table.source} has several REDCap forms. Name the survey's with "
            f"{argument('outcome')}: {listing(forms)}."
        )
    return forms[0], redcap_timestamp(forms[0])


def redcap_timestamp(name: str) -> str:
    """The timestamp that goes with a form's status column; "" for any other column."""
    form, _, kind = fold(name).rpartition("_")
    return f"{form}_timestamp" if form and kind == "complete" else ""
