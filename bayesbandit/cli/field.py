"""Commands that run a study in the field."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import bayesbandit as bb
from bayesbandit.cli import options as shared
from bayesbandit.cli.options import numbers_of, read_options, with_options
from bayesbandit.cli.output import Format, say, show
from bayesbandit.display import log
from bayesbandit.errors import InputError

app = Typer(help="Run a study: assign offers, record outcomes, pay.", no_args_is_help=True)

Ledger = Annotated[Path, Argument(help="The study's ledger, such as study.db.")]
Out = Annotated[
    Path | None, Option(help="Write a .csv, .tsv, .xlsx, .dta or .parquet instead of printing.")
]
Contacts = Annotated[Path | None, Option(help="Join names and addresses from this frame.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would happen, and store nothing.")]


def _check_out(out: Path | None, *inputs: Path | None) -> None:
    from bayesbandit.tables.write import check_table_output

    if out:
        check_table_output(out, *inputs)


@contextmanager
def _on_failure(hint: str) -> Iterator[None]:
    """The ledger is written before any export, so a failed export must say how to remake it."""
    try:
        yield
    except (InputError, OSError) as error:
        error.add_note(hint)
        raise


def _deliver(table: Any, out: Path | None, form: Format) -> None:
    if out:
        bb.write_table(table, out)
        log.info("Wrote %s rows to %s.", f"{len(table):,}", out)
    else:
        show(table, form)


@app.command()
@with_options(read=read_options)
def create(
    ledger: Ledger,
    study: Annotated[Path, Argument(help="The study file.")],
    frame: Annotated[Path, Argument(help="A row per case, with its id and group.")],
    read: Any,
    case_id: shared.CaseId = "case_id",
    groups: shared.Groups = None,
) -> None:
    """Start a ledger from a study file and a frame."""
    bb.Campaign.create(ledger, study, frame, case_id=case_id, groups=groups or (), read=read)
    log.info("Created %s.", ledger)


@app.command()
@with_options(read=read_options)
def assign(
    ledger: Ledger,
    on: Annotated[str, Option(help="The day the offers go out, such as 2027-01-04.")],
    read: Any,
    out: Out = None,
    frame: Contacts = None,
    case_id: shared.CaseId = "case_id",
    qualtrics: Annotated[bool, Option("--qualtrics", help="As a Qualtrics contact list.")] = False,
    dry_run: DryRun = False,
    form: shared.Form = Format.table,
) -> None:
    """Release the next batch of offers. The same date gives the same offers again."""
    _check_out(out, frame)
    if qualtrics and not frame:
        raise InputError("A contact list needs names and emails: give --frame.")
    rows = bb.Campaign.open(ledger).assign(on, dry_run=dry_run)
    if dry_run:
        log.info(
            "A dry run: these offers are not stored, and no file is written. Do not send them."
        )
    with _on_failure(
        "" if dry_run else "The batch is in the ledger; the same --on gives it again."
    ):
        if frame:
            rows = bb.with_contacts(rows, frame, case_id=case_id, qualtrics=qualtrics, read=read)
        _deliver(rows, None if dry_run else out, form)


@app.command()
@with_options(read=read_options)
def record(
    ledger: Ledger,
    outcomes: Annotated[Path, Argument(help="case_id, outcome and date; or a platform's export.")],
    as_of: Annotated[str, Option(help="The day of the export: all outcomes before it are in.")],
    read: Any,
    case_id: Annotated[str | None, Option(help="The column of ids.")] = None,
    outcome: Annotated[str | None, Option(help="The column of outcomes.")] = None,
    date: Annotated[str | None, Option(help="The column of dates.")] = None,
    success: shared.Success = None,
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Leave out rows that cannot be recorded.")
    ] = False,
    up_to_date: Annotated[
        bool, Option("--up-to-date", help="The export is fresh, though its last days are silent.")
    ] = False,
    dry_run: DryRun = False,
    form: shared.Form = Format.table,
) -> None:
    """Take in outcomes. Exports may be cumulative."""
    recorded = bb.Campaign.open(ledger).record(
        outcomes,
        as_of,
        case_id=case_id,
        outcome=outcome,
        date=date,
        success=success,
        skip_invalid=skip_invalid,
        up_to_date=up_to_date,
        dry_run=dry_run,
        read=read,
    )
    show(recorded.changes, form)
    log.info(
        "%s %s new outcomes.",
        "A dry run: would record" if dry_run else "Recorded",
        f"{recorded.changes.cases.sum():,}",
    )


@app.command()
def correct(
    ledger: Ledger,
    case_id: Annotated[str, Argument(help="The case.")],
    outcome: Annotated[str, Argument(help="Its true outcome, such as ineligible.")],
    date: Annotated[str | None, Option(help="The outcome's date; needed for a complete.")] = None,
    reason: Annotated[str, Option(help="Kept in the ledger.")] = "",
) -> None:
    """Overrule one case's outcome, such as to undo a complete."""
    bb.Campaign.open(ledger).correct(case_id, outcome, date=date, reason=reason)
    log.info("Case %s is now %s.", case_id, outcome)


@app.command()
@with_options(read=read_options)
def amend(
    ledger: Ledger,
    read: Any,
    budget: Annotated[str | None, Option(help="The new total.")] = None,
    batches: Annotated[int | None, Option(help="The new total.")] = None,
    frame: Annotated[Path | None, Option(help="A frame with more cases.")] = None,
    withdraw: Annotated[
        list[str] | None,
        Option(help="An amount, or an offer's name, to offer no more. Repeatable."),
    ] = None,
    case_id: shared.CaseId = "case_id",
) -> None:
    """Change the budget, the batches, the cases or the menu."""
    campaign, gone = bb.Campaign.open(ledger), withdraw or []
    if gone and campaign.study.amounts:
        gone = [str(amount) for text in gone for amount in numbers_of(text, "--withdraw")]
    say(
        campaign.amend(
            budget=budget, batches=batches, frame=frame, withdraw=gone, case_id=case_id, read=read
        )
    )


@app.command()
@with_options(read=read_options)
def pay(
    ledger: Ledger,
    read: Any,
    out: Out = None,
    again: Annotated[
        int | None, Option(help="Export this earlier payout instead of making one.")
    ] = None,
    on: Annotated[str | None, Option(help="The payout's date; by default, today.")] = None,
    frame: Contacts = None,
    case_id: shared.CaseId = "case_id",
    form: shared.Form = Format.table,
) -> None:
    """Put all that is owed into a numbered payout, and export it."""
    _check_out(out, frame)
    campaign = bb.Campaign.open(ledger)
    rows = campaign.pay(on) if again is None else campaign.payout(again)
    if len(rows):
        number = rows.payout.iloc[0]
        total = f"{rows.amount.sum():,} {rows.currency.iloc[0]}"
        log.info("Payout %d: %s to %d cases.", number, total, len(rows))
        hint = f"Payout {number} is in the ledger; export it with --again {number}."
    else:
        log.info("%s", hint := "Nothing is owed. To export an earlier payout, use --again NUMBER.")
    with _on_failure(hint):
        _deliver(
            bb.with_contacts(rows, frame, case_id=case_id, read=read) if frame else rows, out, form
        )


@app.command()
def close(
    ledger: Ledger, on: Annotated[str | None, Option(help="By default, today.")] = None
) -> None:
    """End the study, and with it the liability for late completes."""
    campaign = bb.Campaign.open(ledger)
    campaign.close(on or max(dt.date.today(), campaign.status().as_of or dt.date.min))
    state = campaign.status()
    say(f"{state.headline} Still owed: {state.owed:,} {state.currency}.")


@app.command()
def status(ledger: Ledger, form: shared.Form = Format.table) -> None:
    """Show the money, progress against targets, and the projected end."""
    state = bb.Campaign.open(ledger).status()
    say(f"{state.headline}\n", form)
    if form == Format.table:
        show(state.money)
        say("")
        show(state.groups)
        for note in state.notes:
            say(f"\n{note}")
    else:
        show(state.table, form)
    for warning in state.warnings:
        log.warning("%s", warning)


@app.command()
def export(
    ledger: Ledger,
    out: Out = None,
    wave: Annotated[
        str | None, Option(help="Give counts for `fit` instead, as the wave of this name.")
    ] = None,
    form: shared.Form = Format.table,
) -> None:
    """Export the invited cases, with probabilities and weights; or the study as a past wave."""
    _check_out(out)
    campaign = bb.Campaign.open(ledger)
    _deliver(campaign.export_cases() if wave is None else campaign.export_wave(wave), out, form)
