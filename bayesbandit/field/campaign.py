"""The public interface to a study in the field: a method for each command."""

import datetime as dt
import os
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesbandit._util.checks import number, whole_number
from bayesbandit._util.consent import Consent, DryRunConsent
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import PathLike
from bayesbandit._util.names import as_names
from bayesbandit.field.commands import (
    amending,
    assigning,
    confirmations,
    creating,
    paying,
    recording,
    recruiting,
    reminding,
    undoing,
)
from bayesbandit.field.commands.cases import read_more_cases
from bayesbandit.field.commands.gate import changing
from bayesbandit.field.commands.outputs import handed_out
from bayesbandit.field.contacts.contacts import Contacts
from bayesbandit.field.contacts.payout_services import service_named
from bayesbandit.field.imports.outcome_files import Reading, outcome_table, outcomes_in
from bayesbandit.field.ledger import connection, payouts
from bayesbandit.field.ledger.arrival_state import read_state, study_of
from bayesbandit.field.ledger.book import OPEN, PAUSED
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.live.desk import Desk
from bayesbandit.field.live.requests import as_time
from bayesbandit.field.live.session import Answer
from bayesbandit.field.results import exports
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.study.reminders import Reminder
from bayesbandit.study.study import Study, as_study
from bayesbandit.tables.parse.dates import as_date
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions

if TYPE_CHECKING:
    from bayesbandit.field.results.monitor import Monitor
    from bayesbandit.field.results.results import Results
    from bayesbandit.field.results.status import Status

type Day = dt.date | str
type Moment = dt.datetime | str
type Money = Decimal | float | str


class Campaign:
    """A study in the field, kept in a ledger. Get one from `create` or `open`.

    Each method is one transaction on the file. Only `offer` and `finish` keep it open between
    calls. Any number of threads and processes may use one ledger at once.

    A step that looks like a slip, such as a date in the wrong year, raises `NeedsConfirmation`
    unless `yes` is true. So does one that could take the bill past a hard cap, unless
    `bill_up_to` names a sum that covers it.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self._desk: Desk | None = None

    @classmethod
    def create(
        cls,
        path: PathLike,
        study: PathLike | Study,
        frame: Source | None = None,
        *,
        case_id: str = "case_id",
        groups: Sequence[str] = (),
        read: ReadOptions | None = None,
    ) -> Self:
        """Start a ledger, with its own copy of the design and the prior.

        Parameters
        ----------
        path : path
            A file that does not exist yet.
        study : path or Study
        frame : path or pandas.DataFrame, optional
            A row per case; by default the study file's. Ids, groups and design weights are
            stored, and checksums of households and contact details. A study of arrivals has none.
        case_id : str
            The frame's column of ids.
        groups : list of str
            Its group columns; by default the study file's, the one called "group", or the
            prior's. The columns of margins are always among them.
        read : ReadOptions, optional
        """
        campaign = cls(path)
        creating.create(campaign.path, as_study(study), frame, case_id, groups, read)
        return campaign

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Open a ledger that `create` made."""
        campaign = cls(path)
        with connection.opened(campaign.path):
            return campaign

    @property
    def study(self) -> Study:
        """The design as it stands, amendments included."""
        with connection.opened(self.path) as database:
            return study_of(database)

    def assign(
        self,
        on: Day,
        *,
        contacts: Contacts | None = None,
        out: PathLike | None = None,
        dry_run: bool = False,
        yes: Consent = False,
        bill_up_to: Money | None = None,
    ) -> pd.DataFrame:
        """Release the next batch. Asked again for the same date, it gives the same offers.

        Parameters
        ----------
        on : date
            The day that the offers go out.
        contacts : Contacts, optional
            Names and addresses to join to the offers.
        out : path, optional
            A file to write them to.
        dry_run : bool
            Show the offers, but store and write nothing.
        yes : bool
        bill_up_to : float, optional

        Returns
        -------
        pandas.DataFrame
            case_id, group, amount (all parts together), batch, the probability that the case had
            of its offer, and that offer's name, prepaid and promised parts, attempt and conditions.
            In a follow-up `attempt` is 2, and `earlier` is the promise that it replaces.
        """
        day = as_date(on, "on")
        with changing(self.path, yes, bill_up_to, dry_run) as change:
            recruiting.refuse_arrivals(change.before, "batches: each arrival asks for its offer")
            if np.datetime64(day) not in change.before.batch_days:
                change.check_running()
            return handed_out(change, assigning.assign(change, day), contacts, out, dry_run)

    def remind(
        self,
        on: Day,
        *,
        contacts: Contacts | None = None,
        out: PathLike | None = None,
        dry_run: bool = False,
        yes: Consent = False,
        bill_up_to: Money | None = None,
    ) -> pd.DataFrame:
        """List who is due which reminder, and charge for them. The same date gives the same list.

        Record the latest outcomes first. A reminder whose day was missed is listed too, unless a
        later one is due as well, or the offer can no longer be completed.

        Parameters
        ----------
        on : date
            The day that the reminders go out.
        contacts, out, dry_run, yes, bill_up_to
            As for `assign`.

        Returns
        -------
        pandas.DataFrame
            case_id, group, the `amount` promised, the `reminder`, `reminded_on`, and the `offer`
            with its date and conditions. It is empty if none is due.
        """
        day = as_date(on, "on")
        with changing(self.path, yes, bill_up_to, dry_run) as change:
            recruiting.refuse_arrivals(change.before, "reminders")
            return handed_out(change, reminding.remind(change, day), contacts, out, dry_run)

    def offer(
        self,
        case_id: str,
        groups: Mapping[str, object] | None = None,
        *,
        at: Moment | None = None,
        test: bool = False,
    ) -> Answer:
        """Answer an arrival, in a study with ``[arrivals]``. The answer is on disk when it returns.

        An id that has been stored always gets the same answer. One that comes while the study is
        paused or closed is only counted.

        Parameters
        ----------
        case_id : str
        groups : dict
            Its level in each of the study's group columns: ``{"age": "18-29"}``.
        at : datetime, optional
            With a time zone. By default, now.
        test : bool
            A test run, which always gets an offer and counts for nothing.

        Returns
        -------
        Answer
            Its `status`, and for an offer the amount `promised` and its `probability`.
        """
        with self._live.session() as session:
            return session.offer(case_id, groups, at, test)

    def finish(self, case_id: str, outcome: str = "complete", *, at: Moment | None = None) -> bool:
        """Report an arrival's outcome. Repeats change nothing.

        Parameters
        ----------
        case_id : str
        outcome : str
            Any that `record` knows. "rejected" takes back a complete that has not been paid.
        at : datetime, optional
            When it happened, with a time zone. By default, now.

        Returns
        -------
        bool
            Whether the case now has a complete that counts and is owed.
        """
        with self._live.session() as session:
            return session.finish(case_id, outcome, at)

    def pause(self, *, at: Moment | None = None) -> str:
        """Make no offers to arrivals until `resume`. The study's days run on."""
        with changing(self.path) as change:
            return recruiting.set_recruiting(change, PAUSED, None if at is None else as_time(at))

    def resume(self, *, at: Moment | None = None) -> str:
        """Recruit again, after a pause or after more money or days were added."""
        with changing(self.path) as change:
            return recruiting.set_recruiting(change, OPEN, None if at is None else as_time(at))

    def mark_tests(self, case_ids: str | Sequence[str]) -> None:
        """Mark arrivals as test runs. They then count for nothing, in money, time or results."""
        with changing(self.path) as change:
            recruiting.mark_tests(change, as_names(case_ids))

    def record(
        self,
        outcomes: Source,
        as_of: Day | Moment,
        *,
        case_id: str | None = None,
        outcome: str | None = None,
        date: str | None = None,
        success: object = None,
        recode: Mapping[Any, str] | None = None,
        submissions: bool = False,
        event: str | None = None,
        export_timezone: str | None = None,
        ignore: Sequence[str] = (),
        skip_invalid: bool = False,
        up_to_date: bool = False,
        dry_run: bool = False,
        yes: Consent = False,
        bill_up_to: Money | None = None,
        read: ReadOptions | None = None,
    ) -> recording.Recorded:
        """Take in outcomes. Exports may be cumulative: repeats change nothing.

        Parameters
        ----------
        outcomes : path or pandas.DataFrame
            With case_id, outcome and date; or a survey platform's export.
        as_of : date
            The day of the export. It vouches that all outcomes before that day are in. In a study
            of arrivals it may be a time, with its zone.
        case_id, outcome, date : str, optional
            The columns, where they have other names.
        success : optional
            The value in the `outcome` column that means a complete, or a list of them.
        recode : dict, optional
            The outcome that each of its other values stands for: ``{"busy": "non-contact"}``.
        submissions : bool
            Each dated row is a complete, and each undated one a partial, unless a status says
            otherwise.
        event : str, optional
            This study's event, in a REDCap project with several.
        export_timezone : str, optional
            The zone of times that state none, such as "UTC". They are converted to the study's.
        ignore : list of str
            Columns that read like a status, but say nothing of who completed.
        skip_invalid : bool
            Leave out rows that cannot be recorded, instead of rejecting the import.
        up_to_date : bool
            Believe `as_of` even if the file has been implausibly silent since its last complete.
            Otherwise those days count as unknown.
        dry_run : bool
            Say what would change, but store nothing.
        yes : bool
        bill_up_to : float, optional
        read : ReadOptions, optional

        Returns
        -------
        Recorded
        """
        as_date(as_of, "as_of")  # refused before a large file is read
        how = Reading(
            case_id=case_id,
            outcome=outcome,
            date=date,
            success=success,
            recode=recode or {},
            submissions=submissions,
            event=event,
            export_timezone=export_timezone,
            ignore=as_names(ignore),
        )
        table = outcome_table(outcomes, how, read)
        with changing(self.path, yes, bill_up_to, dry_run) as change:
            state = change.before
            rows = outcomes_in(table, how, state.first_offered, state.study.timezone)
            return recording.record(change, rows, table.source, as_of, skip_invalid, up_to_date)

    def correct(
        self,
        case_id: str,
        outcome: str,
        *,
        date: Day | None = None,
        reason: str = "",
        yes: Consent = False,
        bill_up_to: Money | None = None,
    ) -> None:
        """Overrule a case's outcome, and all that imports have said of it so far.

        Parameters
        ----------
        case_id, outcome : str
        date : date, optional
            Of the outcome; needed for a complete.
        reason : str
            Kept in the ledger, and left out of reports.
        yes : bool
        bill_up_to : float, optional
        """
        day = None if date is None else as_date(date, "date")
        with changing(self.path, yes, bill_up_to) as change:
            recording.correct(change, str(case_id).strip(), str(outcome), day, reason)

    def amend(
        self,
        *,
        budget: Money | None = None,
        batches: int | None = None,
        frame: Source | None = None,
        withdraw: Sequence[float | str] = (),
        reminders: Sequence[Mapping[str, Any] | Reminder] | None = None,
        fee_percent: Money | None = None,
        timezone: str | None = None,
        days: float | None = None,
        expected: int | None = None,
        entry_page: PathLike | Study | None = None,
        case_id: str = "case_id",
        read: ReadOptions | None = None,
        yes: Consent = False,
        bill_up_to: Money | None = None,
    ) -> str:
        """Change the design from the next batch on.

        Parameters
        ----------
        budget, batches : optional
            The new totals.
        frame : path or pandas.DataFrame, optional
            More cases. For those already in the ledger, its contact details are registered.
        withdraw : list of float or str
            Amounts, or the names of offers, to offer no more.
        reminders : list of dict, optional
            The whole sequence, as in ``[{"day": 7, "cost": 0.55, "name": "postcard"}]``; or ``[]``
            for none. It holds for the offers that are out, too. Those sent stay charged.
        fee_percent : float, optional
            It counts for every promise, including those already paid.
        timezone : str, optional
            Such as "America/New_York", for the imports from now on.
        days, expected : optional
            In a study of arrivals, the new totals.
        entry_page : path or Study, optional
            A study file, whose ``[entry_page]`` takes the place of the ledger's.
        case_id, read
            As for `create`.
        yes : bool
        bill_up_to : float, optional

        Returns
        -------
        str
            What changed.
        """
        with changing(self.path, yes, bill_up_to) as change:
            given = {"days": days, "expected": expected}
            arrivals = {key: value for key, value in given.items() if value is not None}
            if budget is not None or batches is not None or len(as_names(withdraw)) or arrivals:
                change.check_running()
            if batches is not None or frame is not None or reminders is not None:
                recruiting.refuse_arrivals(change.before, "batches, frame or reminders")
            cases = None
            if frame is not None:
                cases = read_more_cases(frame, change.before, case_id, read)
            gone, worded = as_names(withdraw), as_study(entry_page) if entry_page else None
            return amending.amend(
                change,
                budget,
                batches,
                cases,
                gone,
                timezone,
                arrivals,
                worded,
                reminders,
                fee_percent,
            )

    def withdraw(self, case_ids: str | Sequence[str]) -> None:
        """Keep cases that have opted out from getting any further offer or reminder."""
        with changing(self.path) as change:
            recruiting.refuse_arrivals(change.before, "further offers to keep anyone from")
            amending.withdraw_cases(change, as_names(case_ids))

    def pay(
        self,
        on: Day | None = None,
        *,
        contacts: Contacts | None = None,
        out: paying.Out = None,
        service: str | None = None,
        only: Sequence[str] | None = None,
        leave_out: Sequence[str] = (),
        dry_run: bool = False,
        yes: Consent = False,
        bill_up_to: Money | None = None,
    ) -> pd.DataFrame:
        """Put all that is owed into a new, numbered payout. Nobody gets more than they are owed.

        If an earlier payout never reached its file, that one is given again instead.

        Parameters
        ----------
        on : date, optional
            By default, today.
        contacts : Contacts, optional
            Names and addresses to join to the payout.
        out : path or callable, optional
            A file to write it to, or a function to hand it to. Without one, it counts as
            delivered when it is returned. An empty payout is never written.
        service : {"paypal", "prolific"}, optional
            Write `out` as that service takes it. A column named in `contacts` has the recipients.
        only, leave_out : list of str, optional
            Pay only some cases, such as those of a dry run that you have looked over; or not those
            whose address is lacking. The others stay owed.
        dry_run : bool
            Show the payout, but store and write nothing. What would need confirming is a warning.
        yes : bool
        bill_up_to : float, optional

        Returns
        -------
        pandas.DataFrame
            payout, case_id, amount (a Decimal) and currency; empty if nothing is owed. If some
            cases were paid too little before, `top_up` marks the rows that make that up.
        """
        day = as_date(on or dt.date.today(), "on")
        to = paying.Destination(out, service_named(service, out, contacts, dry_run), contacts)
        with changing(
            self.path, DryRunConsent() if dry_run else yes, bill_up_to, dry_run
        ) as change:
            if on:
                confirmations.confirm_date(change.before, day, change.pending)
            named = None if only is None else as_names(only)
            among = paying.chosen(change.before, named, as_names(leave_out))
            return paying.pay(change, day, to, dry_run, among)

    def payout(
        self,
        number: int,
        *,
        contacts: Contacts | None = None,
        out: paying.Out = None,
        service: str | None = None,
        dry_run: bool = False,
        yes: Consent = False,
    ) -> pd.DataFrame:
        """An earlier payout again, as `pay` gave it. The other parameters are as for `pay`."""
        number = whole_number(number, "A payout's number", 1)
        to = paying.Destination(out, service_named(service, out, contacts, dry_run), contacts)
        return paying.pay_again(self.path, number, to, dry_run, DryRunConsent() if dry_run else yes)

    def close(self, on: Day | None = None, *, yes: Consent = False) -> None:
        """End the study. No late complete after that day is owed; open windows still run.

        Parameters
        ----------
        on : date, optional
            By default today, or the ledger's last date if that is later.
        yes : bool
        """
        with changing(self.path, yes) as change:
            change.check_running()
            amending.close(change, as_date(on, "on") if on else None)

    def undo(
        self, entry: int | None = None, *, yes: Consent = False, bill_up_to: Money | None = None
    ) -> str:
        """Take back a change, by a new entry.

        Parameters
        ----------
        entry : int, optional
            Its number in the `log`; by default the last that stands. An import, a correction, a
            withdrawal or the last payout can be undone whatever came after it. An opt-out, or a
            payout that was delivered, must be named.
        yes : bool
            Vouches that no offer or money of that change has gone out. Without it,
            `NeedsConfirmation` says what would be undone.
        bill_up_to : float, optional

        Returns
        -------
        str
            What was undone.
        """
        entry = None if entry is None else whole_number(entry, "An entry's number", 1)
        with changing(self.path, yes, bill_up_to) as change:
            return undoing.undo(change, entry)

    def redate(
        self, entry: int, on: Day, *, yes: Consent = False, bill_up_to: Money | None = None
    ) -> str:
        """Mend the date of an assignment, an import or a closing. Offers and payouts stand.

        Parameters
        ----------
        entry : int
            Its number in the `log`.
        on : date
            The right date.
        yes : bool
        bill_up_to : float, optional

        Returns
        -------
        str
            What changed.
        """
        entry, day = whole_number(entry, "An entry's number", 1), as_date(on, "on")
        with changing(self.path, yes, bill_up_to) as change:
            recruiting.refuse_arrivals(change.before, "dates to mend; undo the entry instead")
            return undoing.redate(change, entry, day)

    def log(self) -> pd.DataFrame:
        """Every change to the study, in order.

        The columns are entry, kind, date, summary, whether it is undone and, for a correction or
        a withdrawal, its cases.
        """
        with connection.opened(self.path) as database:
            return undoing.entries(database)

    def status(self) -> "Status":
        """Money, payouts, progress against targets, the projected end, and warnings."""
        from bayesbandit.field.results.overview import status_of

        return status_of(*self._standing())[0]

    def monitor(self) -> "Monitor":
        """The `status`, with the cases and completes over time and the curves learned so far."""
        from bayesbandit.field.results.monitor import build_monitor

        return build_monitor(*self._standing())

    def results(
        self,
        *,
        frame: Source | None = None,
        columns: Sequence[str] = (),
        answers: Source | None = None,
        items: Sequence[str] = (),
        case_id: str = "case_id",
        read: ReadOptions | None = None,
    ) -> "Results":
        """Response rates, costs, representativeness and what each offer did: the report's numbers.

        Parameters
        ----------
        frame : path or pandas.DataFrame, optional
        columns : list of str
            Its columns on which to measure nonresponse bias.
        answers : path or pandas.DataFrame, optional
            The survey's answers, with a row per case.
        items : list of str
            Its columns to compare across the offers.
        case_id : str
            The column of ids in both.
        read : ReadOptions, optional

        Returns
        -------
        Results
        """
        from bayesbandit.field.results.attributes import attributes_in
        from bayesbandit.field.results.results import build_results

        _check_together(frame, columns, "frame", "columns")
        _check_together(answers, items, "answers", "items")
        with connection.opened(self.path) as database:
            state = read_state(database)
            paid, undone = payouts.overview(database, state), undoing.undone_counts(database)
            unsettled = Unsettled.from_ledger(database, state)
        in_frame = attributes_in(frame, state, as_names(columns), case_id, read)
        answered = attributes_in(answers, state, as_names(items), case_id, read)
        return build_results(state, paid, unsettled, undone, in_frame, answered)

    def export_cases(self, *, trim: float | None = None) -> pd.DataFrame:
        """A row per invited case, with its offers, their probabilities, and weights.

        Parameters
        ----------
        trim : float, optional
            No final weight is above this many times their mean.
        """
        trim = None if trim is None else number(trim, argument("trim"), 1)
        return exports.case_table(self._state(), trim)

    def export_wave(self, name: str | None = None) -> pd.DataFrame:
        """The finished batches as a past wave for `fit_wta`, named by default for its first day."""
        return exports.wave_table(self._state(), name)

    @property
    def _live(self) -> Desk:
        """What keeps the ledger open for arrivals. A forked process gets its own."""
        if self._desk is None or self._desk.process != os.getpid():
            self._desk = Desk(self.path)
        return self._desk

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)

    def _standing(self) -> tuple[StudyState, pd.DataFrame, Unsettled]:
        with connection.opened(self.path) as database:
            state = read_state(database)
            return state, payouts.overview(database, state), Unsettled.from_ledger(database, state)

    def _state(self) -> StudyState:
        with connection.opened(self.path) as database:
            return read_state(database)

    def __repr__(self) -> str:
        return f"<Campaign in {self.path}>"


def _check_together(source: Source | None, columns: object, *arguments: str) -> None:
    if (source is None) == bool(as_names(columns)):
        raise InputError(f"{' and '.join(map(argument, arguments))} go together.")
