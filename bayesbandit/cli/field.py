"""Commands that run a study in the field."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesbandit as bb
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import listing
from bayesbandit.cli import options as shared
from bayesbandit.cli.asking import Yes, confirmed
from bayesbandit.cli.options import (
    parse_numbers,
    parse_pairs,
    parse_reminders,
    read_options,
    with_options,
)
from bayesbandit.cli.output import Format, say, show

app = shared.App(help="Run a study: assign offers, record outcomes, pay.", no_args_is_help=True)

Ledger = Annotated[Path, Argument(help="The study's ledger, such as study.db.")]
Out = Annotated[
    Path | None, Option(help="Write a .csv, .tsv, .xlsx, .dta or .parquet instead of printing.")
]
Frame = Annotated[Path | None, Option(help="Join names and addresses from this frame.")]
Columns = Annotated[
    list[str] | None, Option("--column", help="Another column of the frame to copy. Repeatable.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would happen, and store nothing.")]
BillUpTo = Annotated[
    str | None, Option(metavar="SUM", help="Accept a bill of up to this sum, past a hard cap.")
]
STANDARD_OUTPUT = Path("-")


def _check_out(out: Path | None, *inputs: Path | None) -> None:
    from bayesbandit.tables.write import check_table_output

    if out:
        check_table_output(out, *inputs)


def _contacts(frame: Path | None, columns: list[str] | None, **options: Any) -> Any:
    if frame:
        return bb.Contacts(frame, columns=columns or (), **options)
    if columns or options.get("qualtrics"):
        raise InputError("--column and --qualtrics take names and addresses from --frame: give it.")
    return None


def _wrote(table: Any, out: Path) -> None:
    log.info("Wrote %s rows to %s.", f"{len(table):,}", out)


@app.command()
@with_options(read=read_options)
def create(
    ledger: Ledger,
    study: Annotated[Path, Argument(help="The study file.")],
    read: Any,
    frame: Annotated[
        Path | None, Argument(help="A row per case, with its id and group; by default the study's.")
    ] = None,
    case_id: shared.CaseId = "case_id",
    groups: shared.Groups = None,
) -> None:
    """Start a ledger from a study file and, unless it is of arrivals, a frame."""
    bb.Campaign.create(ledger, study, frame, case_id=case_id, groups=groups or (), read=read)
    log.info("Created %s.", ledger)


@dataclass
class _ListOptions:
    out: Out = None
    frame: Frame = None
    columns: Columns = None
    case_id: shared.CaseId = "case_id"
    qualtrics: Annotated[bool, Option("--qualtrics", help="As a Qualtrics contact list.")] = False
    dry_run: DryRun = False
    yes: Yes = False
    bill_up_to: BillUpTo = None
    form: shared.Form = Format.table


@app.command()
@with_options(given=_ListOptions, read=read_options)
def assign(
    ledger: Ledger,
    on: Annotated[str, Option(help="The day the offers go out, such as 2027-01-04.")],
    given: _ListOptions,
    read: Any,
) -> None:
    """Release the next batch of offers. The same date gives the same offers again."""
    _hand_out(partial(bb.Campaign.open(ledger).assign, on), "offers", given, read)


@app.command()
@with_options(given=_ListOptions, read=read_options)
def remind(
    ledger: Ledger,
    on: Annotated[str, Option(help="The day the reminders go out, such as 2027-01-11.")],
    given: _ListOptions,
    read: Any,
) -> None:
    """List who is due which reminder, and charge for them. The same date gives the same list."""
    _hand_out(partial(bb.Campaign.open(ledger).remind, on), "reminders", given, read)


def _hand_out(step: Callable[..., Any], what: str, given: _ListOptions, read: Any) -> None:
    _check_out(given.out, given.frame)
    options = {"case_id": given.case_id, "qualtrics": given.qualtrics, "read": read}
    contacts = _contacts(given.frame, given.columns, **options)
    step = partial(step, contacts=contacts, out=given.out, dry_run=given.dry_run)
    rows = confirmed(given.yes, step, bill_up_to=given.bill_up_to)
    if given.dry_run:
        log.info(
            "A dry run: these %s are not stored, and no file is written. Do not send them.", what
        )
    if given.out and not given.dry_run:
        _wrote(rows, given.out)
    else:
        show(rows, given.form)


@dataclass
class _RecordOptions:
    case_id: Annotated[str | None, Option(help="The column of ids.")] = None
    outcome: Annotated[str | None, Option(help="The column of outcomes.")] = None
    date: Annotated[str | None, Option(help="The column of dates.")] = None
    success: shared.Success = None
    recode: Annotated[
        list[str] | None, Option(help="VALUE=OUTCOME, such as busy=non-contact. Repeatable.")
    ] = None
    submissions: Annotated[
        bool, Option("--submissions", help="A dated row is a complete, an undated one a partial.")
    ] = False
    event: Annotated[str | None, Option(help="This study's event in REDCap.")] = None
    export_timezone: Annotated[
        str | None, Option(help="The zone of times that state none, such as UTC.")
    ] = None
    ignore: Annotated[
        list[str] | None, Option(help="A column that only reads like a status. Repeatable.")
    ] = None
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Leave out rows that cannot be recorded.")
    ] = False
    up_to_date: Annotated[
        bool, Option("--up-to-date", help="The export is fresh, though its last days are silent.")
    ] = False
    dry_run: DryRun = False


@app.command()
@with_options(read=read_options, options=_RecordOptions)
def record(
    ledger: Ledger,
    outcomes: Annotated[Path, Argument(help="case_id, outcome and date; or a platform's export.")],
    as_of: Annotated[
        str, Option(help="The export's day, or for arrivals its time: all before it is in.")
    ],
    read: Any,
    options: _RecordOptions,
    yes: Yes = False,
    bill_up_to: BillUpTo = None,
    form: shared.Form = Format.table,
) -> None:
    """Take in outcomes. Exports may be cumulative."""
    step = partial(bb.Campaign.open(ledger).record, read=read, bill_up_to=bill_up_to)
    given = vars(options) | {"recode": parse_pairs(options.recode, "--recode")}
    changes = confirmed(yes, step, outcomes, as_of, **given).changes
    show(changes, form)
    done = "A dry run: would record" if options.dry_run else "Recorded"
    log.info("%s %s new outcomes.", done, f"{changes.cases.sum():,}")


@app.command()
def correct(
    ledger: Ledger,
    case_id: Annotated[str, Argument(help="The case.")],
    outcome: Annotated[str, Argument(help="Its true outcome, such as ineligible.")],
    date: Annotated[str | None, Option(help="The outcome's date; needed for a complete.")] = None,
    reason: Annotated[str, Option(help="Kept in the ledger.")] = "",
    yes: Yes = False,
    bill_up_to: BillUpTo = None,
) -> None:
    """Overrule one case's outcome, such as to undo a complete."""
    step = bb.Campaign.open(ledger).correct
    confirmed(yes, step, case_id, outcome, date=date, reason=reason, bill_up_to=bill_up_to)
    log.info("Case %s is now %s.", case_id, outcome)


@app.command()
@with_options(read=read_options)
def amend(
    ledger: Ledger,
    read: Any,
    budget: Annotated[str | None, Option(help="The new total.")] = None,
    batches: Annotated[int | None, Option(help="The new total.")] = None,
    frame: Annotated[
        Path | None, Option(help="A frame with more cases, or with mended contact details.")
    ] = None,
    withdraw: Annotated[
        list[str] | None,
        Option(help="An amount, or an offer's name, to offer no more. Repeatable."),
    ] = None,
    reminders: shared.Reminders = None,
    no_reminders: shared.NoReminders = False,
    fee_percent: shared.FeePercent = None,
    timezone: Annotated[str | None, Option(help="Such as America/New_York.")] = None,
    days: Annotated[float | None, Option(help="For arrivals: the new total.")] = None,
    expected: Annotated[int | None, Option(help="For arrivals: a new guess at them all.")] = None,
    entry_page: Annotated[
        Path | None, Option(help="A study file whose entry page is to replace the ledger's.")
    ] = None,
    case_id: shared.CaseId = "case_id",
    yes: Yes = False,
    bill_up_to: BillUpTo = None,
) -> None:
    """Change the budget, batches or days, cases, menu, reminders, fee or time zone."""
    campaign, gone = bb.Campaign.open(ledger), withdraw or []
    if gone and campaign.study.amounts:
        gone = [str(amount) for text in gone for amount in parse_numbers(text, "--withdraw")]
    step = partial(campaign.amend, frame=frame, case_id=case_id, read=read)
    step = partial(step, days=days, expected=expected, entry_page=entry_page, bill_up_to=bill_up_to)
    step = partial(
        step, reminders=parse_reminders(reminders, no_reminders), fee_percent=fee_percent
    )
    say(confirmed(yes, step, budget=budget, batches=batches, withdraw=gone, timezone=timezone))


@app.command()
def withdraw(
    ledger: Ledger, case_ids: Annotated[list[str], Argument(help="One or more cases.")]
) -> None:
    """Keep cases that have opted out from getting any further offer or reminder."""
    bb.Campaign.open(ledger).withdraw(case_ids)
    log.info("%d case(s) will get no further offer or reminder.", len(set(case_ids)))


@app.command()
@with_options(read=read_options)
def pay(
    ledger: Ledger,
    read: Any,
    out: Annotated[
        Path | None,
        Option(help="A .csv, .tsv, .xlsx, .dta or .parquet to write; or - for standard output."),
    ] = None,
    again: Annotated[
        int | None, Option(help="Export this earlier payout instead of making one.")
    ] = None,
    on: Annotated[str | None, Option(help="The payout's date; by default, today.")] = None,
    service: Annotated[
        str | None, Option(help="paypal or prolific: write --out as that service takes it.")
    ] = None,
    leave_out: Annotated[
        list[str] | None, Option(help="A case that is to stay owed for now. Repeatable.")
    ] = None,
    frame: Frame = None,
    columns: Columns = None,
    case_id: shared.CaseId = "case_id",
    dry_run: DryRun = False,
    yes: Yes = False,
    bill_up_to: BillUpTo = None,
    form: shared.Form = Format.table,
) -> None:
    """Put all that is owed into a numbered payout, and export it."""
    if out is None and again is None and not dry_run:
        raise InputError(
            "Say where the payout goes: --out FILE, or --out - for standard output. To see what "
            "is owed without paying it, use --dry-run."
        )
    file, only_shows = None if out == STANDARD_OUTPUT else out, dry_run or out is None
    _check_out(file, frame)
    campaign = bb.Campaign.open(ledger)
    is_export = bool(frame and campaign.study.arrivals)
    contacts = _contacts(frame, columns, case_id=case_id, is_export=is_export, read=read)
    new = partial(campaign.pay, on, leave_out=leave_out or (), bill_up_to=bill_up_to)
    to = file or partial(show, form=form)
    step = new if again is None else partial(campaign.payout, again)
    rows = confirmed(yes, step, contacts=contacts, out=to, service=service, dry_run=only_shows)
    if only_shows or (rows.empty and not file):
        show(rows, form)
    if rows.empty:
        log.info("Nothing is owed, so no file is written.")
        for last in campaign.log().query("kind == 'payout' and not undone").summary.tail(1):
            log.info("The last was %s To write it to a file, give its number to --again.", last)
        return
    total = f"{rows.amount.sum():,} {rows.currency.iloc[0]} to {len(rows):,} cases"
    if "top_up" in rows:
        topped_up = listing(rows.case_id[rows.top_up == 1])
        total += f", with top-ups for cases that were paid too little before: {topped_up}"
    if dry_run and again is None:
        log.info(
            "A dry run: this would pay %s. Nothing is stored or written. Do not send it.", total
        )
    else:
        log.info("Payout %d: %s.", rows.payout.iloc[0], total)


@app.command()
def close(
    ledger: Ledger,
    on: Annotated[str | None, Option(help="By default, today.")] = None,
    yes: Yes = False,
) -> None:
    """End the study, and with it the liability for late completes."""
    campaign = bb.Campaign.open(ledger)
    confirmed(yes, campaign.close, on)
    state = campaign.status()
    say(f"{state.headline} Still owed: {state.owed:,} {state.currency}.")


@app.command()
def undo(
    ledger: Ledger,
    entry: Annotated[
        int | None, Argument(help="The number of an entry in `field log`; by default the last.")
    ] = None,
    yes: Annotated[
        bool, Option("--yes", help="Vouch that none of its offers or money has gone out.")
    ] = False,
    bill_up_to: BillUpTo = None,
) -> None:
    """Take back a change, after showing what that will do."""
    say(confirmed(yes, bb.Campaign.open(ledger).undo, entry, bill_up_to=bill_up_to))


@app.command()
def redate(
    ledger: Ledger,
    entry: Annotated[int, Argument(help="The number of an entry in `field log`.")],
    on: Annotated[str, Option(help="Its right date.")],
    yes: Yes = False,
    bill_up_to: BillUpTo = None,
) -> None:
    """Mend the date of a batch, an import or a closing. Offers and payouts stand."""
    say(confirmed(yes, bb.Campaign.open(ledger).redate, entry, on, bill_up_to=bill_up_to))


@app.command("log")
def show_log(ledger: Ledger, form: shared.Form = Format.table) -> None:
    """Show every change to the study, in order."""
    show(bb.Campaign.open(ledger).log(), form)


@app.command()
def status(ledger: Ledger, form: shared.Form = Format.table) -> None:
    """Show the money, progress against targets, and the projected end."""
    state = bb.Campaign.open(ledger).status()
    say(f"{state.headline}\n", form)
    if form == Format.table:
        money, *others = state.tables
        show(money)
        for table in filter(len, (*others, state.unsettled)):
            say("")
            show(table)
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
    trim: Annotated[
        float | None, Option(help="Keep final weights within this many times their mean.")
    ] = None,
    yes: Yes = False,
    form: shared.Form = Format.table,
) -> None:
    """Export the invited cases, with probabilities and weights; or the study as a past wave."""
    _check_out(out)
    if wave is not None and trim is not None:
        raise InputError("--wave gives counts, which have no weights to --trim.")
    campaign = bb.Campaign.open(ledger)
    table = campaign.export_cases(trim=trim) if wave is None else campaign.export_wave(wave)
    if out is None:
        show(table, form)
        return
    from bayesbandit.field.commands.outputs import check_replaceable

    confirmed(yes, check_replaceable, out, table)
    bb.write_table(table, out)
    _wrote(table, out)
