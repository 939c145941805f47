"""What the owner can do from the page: each step is shown first, and asks as the command does."""

import logging
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import pandas as pd
from starlette.datastructures import UploadFile

from bayesbandit._util.consent import WOULD_ASK, Consent, NeedsConfirmation
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, command_line
from bayesbandit.field.campaign import Campaign
from bayesbandit.field.contacts.contacts import Contacts
from bayesbandit.tables.parse.dates import as_date
from bayesbandit.tables.table import ReadOptions


class Form:
    """A form's fields. Its upload is kept in a private folder for as long as the form is."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._texts = {
            name: value.strip() for name, value in fields.items() if isinstance(value, str)
        }
        self.folder, self.file = tempfile.TemporaryDirectory(), None
        upload = fields.get("file")
        if isinstance(upload, UploadFile) and upload.filename:
            name = re.sub(r"[^\w .-]", "_", PureWindowsPath(upload.filename).name)[-60:].lstrip(".")
            self.file = Path(self.folder.name) / (name or "upload")
            with self.file.open("wb") as stream:
                shutil.copyfileobj(upload.file, stream)

    def __getitem__(self, name: str) -> str | None:
        return self._texts.get(name) or None

    def listed(self, name: str) -> list[str]:
        return [part.strip() for part in (self[name] or "").split(",") if part.strip()]

    @property
    def read(self) -> ReadOptions:
        return ReadOptions(sheet=self["sheet"], date_order=self["date_order"])

    def contacts(self, is_export: bool = False) -> Contacts | None:
        if self.file is None:
            return None
        options: Any = {"columns": self.listed("column"), "qualtrics": bool(self["qualtrics"])}
        options["is_export"] = is_export
        return Contacts(self.file, case_id=self["case_id"] or "case_id", read=self.read, **options)


class Result(NamedTuple):
    """What a step did, or would do."""

    summary: str
    table: pd.DataFrame
    is_empty: bool = False  # so there is nothing to go on with
    files: Sequence[str] = ()


# It takes a campaign, a form, a folder for files, the consent so far, and the result of its dry
# run. Without that, it is the dry run.
type Step = Callable[[Campaign, Form, Path, Consent, Result | None], Result]


def record(campaign: Campaign, form: Form, _: Path, yes: Consent, shown: Result | None) -> Result:
    if form.file is None or not (as_of := form["as_of"]):
        raise InputError("Choose the export's file, and say when it was made.")
    if "T" in as_of and not campaign.study.timezone:
        as_of += "Z"  # the form says that its times are in UTC
    options: Any = {
        name: form[name] for name in ("case_id", "outcome", "date", "event", "export_timezone")
    }
    options |= {name: bool(form[name]) for name in ("submissions", "skip_invalid", "up_to_date")}
    options |= {"success": form.listed("success") or None, "ignore": form.listed("ignore")}
    options["recode"] = dict(pair.partition("=")[::2] for pair in form.listed("recode"))
    recorded = campaign.record(
        form.file, as_of, read=form.read, yes=yes, dry_run=not shown, **options
    )
    return Result(
        f"{'Recorded' if shown else 'This would record'}: {recorded.summary}.", recorded.changes
    )


def pay(campaign: Campaign, form: Form, folder: Path, yes: Consent, shown: Result | None) -> Result:
    """Only the cases that were shown are paid, since bots may have come meanwhile."""
    out = folder / f"payout_{shown.table.payout.iloc[0] if shown else 'to_come'}.csv"
    options: Any = {"only": shown.table.case_id} if shown else {"dry_run": True}
    options |= {"leave_out": form.listed("leave_out"), "service": form["service"]}
    rows = campaign.pay(
        contacts=form.contacts(bool(campaign.study.arrivals)), out=out, yes=yes, **options
    )
    if rows.empty:
        return Result("Nothing is owed.", rows, is_empty=True)
    total = f"{rows.amount.sum():,} {rows.currency.iloc[0]} to {len(rows):,} cases"
    if not shown:
        return Result(f"This would pay {total}.", rows)
    number, payouts = rows.payout.iloc[0], campaign.status().payouts
    files = payouts.file[payouts.payout == number].item().split(", ")
    return Result(f"Payout {number}: {total}. Send its file once only.", rows, files=files)


def assign(
    campaign: Campaign, form: Form, folder: Path, yes: Consent, shown: Result | None
) -> Result:
    out = folder / offers_file(day := as_date(form["on"], "on"))
    rows = campaign.assign(day, contacts=form.contacts(), out=out, yes=yes, dry_run=not shown)
    if not shown:
        return Result(f"This would make {len(rows):,} offers. Do not send them yet.", rows)
    return Result(
        f"Assigned {len(rows):,} offers. Send them from their file.", rows, files=[out.name]
    )


def remind(
    campaign: Campaign, form: Form, folder: Path, yes: Consent, shown: Result | None
) -> Result:
    out = folder / reminders_file(day := as_date(form["on"], "on"))
    rows = campaign.remind(day, contacts=form.contacts(), out=out, yes=yes, dry_run=not shown)
    if rows.empty:
        return Result("No reminder is due.", rows, is_empty=True)
    if not shown:
        return Result(f"This would list {len(rows):,} reminders. Do not send them yet.", rows)
    return Result(f"Listed {len(rows):,} reminders. Send them once.", rows, files=[out.name])


def offers_file(day: object) -> str:
    return f"offers_{day}.csv"


def reminders_file(day: object) -> str:
    return f"reminders_{day}.csv"


STEPS: dict[str, tuple[str, Step]] = {
    "record": ("Record an export", record),
    "pay": ("Make a payout", pay),
    "assign": ("Assign a batch", assign),
    "remind": ("List reminders", remind),
}


@dataclass
class Action:
    """A step that the owner has begun."""

    title: str
    step: Step
    form: Form
    agreed: set[str] = field(default_factory=set)
    question: str | None = None
    result: Result | None = None  # the latest
    shown: Result | None = None  # the dry run's, once that is agreed to

    def agree(self) -> None:
        """Take a yes to the question or, without one, to what the step would do."""
        if self.question:
            self.agreed.add(self.question)
        else:
            self.shown = self.result

    def advance(self, campaign: Campaign, folder: Path) -> dict[str, Any]:
        """Go as far as the owner has agreed. Gives what to show, and if it `waits` for more."""
        self.question, self.result, error = None, None, None
        folder.mkdir(mode=0o700, exist_ok=True)
        with _notes() as notes, command_line():
            try:
                self.result = self.step(campaign, self.form, folder, self.agreed, self.shown)
            except NeedsConfirmation as doubt:
                self.question = doubt.question
            except InputError as refusal:
                error = str(refusal)
        waits = bool(self.question or (self.result and not self.result.is_empty and not self.shown))
        question, error, *notes = (self._plain(text) for text in (self.question, error, *notes))
        return {
            "result": self.result,
            "question": question,
            "error": error,
            "notes": notes,
            "waits": waits,
        }

    def _plain(self, text: str | None) -> str:
        return re.sub(re.escape(self.form.folder.name) + r"[/\\]", "", text or "")


@contextmanager
def _notes() -> Iterator[list[str]]:
    """What this thread would log. It may name people, so it goes to the page and to no log."""
    notes, thread = list[str](), threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        # What a dry run says would be asked is asked on the next page.
        if record.thread == thread and record.msg != WOULD_ASK:
            notes.append(record.getMessage())
        return record.thread != thread

    log.addFilter(keep)
    try:
        yield notes
    finally:
        log.removeFilter(keep)
