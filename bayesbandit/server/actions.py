"""What the owner can do from the page: each step is shown first, and asks as the command does."""

import logging
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import pandas as pd
from starlette.datastructures import UploadFile

from bayesbandit._util.consent import Consent, NeedsConfirmation
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, command_line
from bayesbandit.field.campaign import Campaign
from bayesbandit.field.contacts.contacts import Contacts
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

    @property
    def contacts(self) -> Contacts | None:
        if self.file is None:
            return None
        options: Any = {"columns": self.listed("columns"), "qualtrics": bool(self["qualtrics"])}
        return Contacts(self.file, case_id=self["case_id"] or "case_id", read=self.read, **options)


class Result(NamedTuple):
    """What a step did, or would do."""

    summary: str
    table: pd.DataFrame
    is_empty: bool = False  # so there is nothing to go on with


# It takes a campaign, a form, a folder for files, the consent so far, and whether it is a dry run.
type Step = Callable[[Campaign, Form, Path, Consent, bool], Result]


def record(campaign: Campaign, form: Form, _: Path, yes: Consent, dry_run: bool) -> Result:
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
        form.file, as_of, read=form.read, yes=yes, dry_run=dry_run, **options
    )
    return Result(
        f"{'This would record' if dry_run else 'Recorded'}: {recorded.summary}.", recorded.changes
    )


def pay(campaign: Campaign, form: Form, folder: Path, yes: Consent, dry_run: bool) -> Result:
    out = folder / f"payout_{datetime.now():%Y-%m-%d_%H%M%S}.csv"
    rows = campaign.pay(
        contacts=form.contacts, out=out, service=form["service"], yes=yes, dry_run=dry_run
    )
    if rows.empty:
        return Result("Nothing is owed.", rows, is_empty=True)
    total = f"{rows.amount.sum():,} {rows.currency.iloc[0]} to {len(rows):,} cases"
    if dry_run:
        return Result(f"This would pay {total}, and any who complete meanwhile.", rows)
    return Result(f"Payout {rows.payout.iloc[0]}: {total}. Send its file once only.", rows)


def assign(campaign: Campaign, form: Form, folder: Path, yes: Consent, dry_run: bool) -> Result:
    day = form["on"] or ""
    out = folder / f"offers_{re.sub(r'[^0-9-]', '', day)[:10]}.csv"
    rows = campaign.assign(day, contacts=form.contacts, out=out, yes=yes, dry_run=dry_run)
    if dry_run:
        return Result(f"This would make {len(rows):,} offers. Do not send them yet.", rows)
    return Result(f"Assigned {len(rows):,} offers. Send them from their file.", rows)


STEPS: dict[str, tuple[str, Step]] = {
    "record": ("Record an export", record),
    "pay": ("Make a payout", pay),
    "assign": ("Assign a batch", assign),
}


@dataclass
class Action:
    """A step that the owner has begun."""

    title: str
    step: Step
    form: Form
    agreed: set[str] = field(default_factory=set)
    question: str | None = None
    is_shown: bool = False

    def agree(self) -> None:
        """Take a yes to the question or, without one, to what the step would do."""
        if self.question:
            self.agreed.add(self.question)
        else:
            self.is_shown = True

    def advance(self, campaign: Campaign, folder: Path) -> dict[str, Any]:
        """Go as far as the owner has agreed. Gives what to show, and if it `waits` for more."""
        self.question, result, error = None, None, None
        folder.mkdir(mode=0o700, exist_ok=True)
        with _notes() as notes, command_line():
            try:
                result = self.step(campaign, self.form, folder, self.agreed, not self.is_shown)
            except NeedsConfirmation as doubt:
                self.question = doubt.question
            except InputError as refusal:
                error = str(refusal)
        waits = bool(self.question or (result and not result.is_empty and not self.is_shown))
        question, error, *notes = (self._plain(text) for text in (self.question, error, *notes))
        return {
            "result": result,
            "question": question,
            "error": error,
            "notes": notes,
            "waits": waits,
        }

    def _plain(self, text: str | None) -> str:
        return re.sub(re.escape(self.form.folder.name) + r"[/\\]", "", text or "")


@contextmanager
def _notes() -> Iterator[list[str]]:
    """What this thread logs."""
    notes, thread = list[str](), threading.get_ident()

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notes.append(record.getMessage())

    log.addHandler(keeper := Keeper())
    try:
        yield notes
    finally:
        log.removeHandler(keeper)
