"""The command that reports on a fit or a study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesbandit as bb
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import fit_or_ledger
from bayesbandit.cli import options as shared
from bayesbandit.cli.asking import Yes, check_out, confirmed
from bayesbandit.cli.options import parse_amounts, parse_pairs, read_options, with_options


@with_options(read=read_options)
def report(
    source: Annotated[Path, Argument(help="A fit or a ledger.")],
    read: Any,
    out: Annotated[Path, Option(help="Where to write the page.")] = Path("report.html"),
    tables: shared.Tables = None,
    amounts: shared.Amounts = None,
    at: shared.At = None,
    backtest: Annotated[bool, Option("--backtest", help="Include a backtest of the fit.")] = False,
    frame: Annotated[Path | None, Option(help="For a study: the frame, to measure bias.")] = None,
    columns: Annotated[
        list[str] | None, Option("--column", help="A column of that frame. Repeatable.")
    ] = None,
    answers: Annotated[Path | None, Option(help="For a study: the survey's answers.")] = None,
    items: Annotated[
        list[str] | None, Option("--item", help="A column of them to compare by offer. Repeatable.")
    ] = None,
    case_id: Annotated[str, Option(help="The column of ids in those two.")] = "case_id",
    note: Annotated[str, Option(help="A line to show under the title.")] = "",
    yes: Yes = False,
) -> None:
    """Write an HTML report on a fit or on a study."""
    check_out(out, "report", yes, source, frame, answers)
    subject: Any
    if fit_or_ledger(source) == "ledger":
        subject = bb.Campaign.open(source).results(
            frame=frame,
            columns=columns or (),
            answers=answers,
            items=items or (),
            case_id=case_id,
            read=read,
        )
    elif frame or columns or answers or items:
        raise InputError("--frame, --column, --answers and --item are for the report on a study.")
    else:
        subject = bb.load_fit(source)
    settings: dict[str, Any] = {"amounts": parse_amounts(amounts), "at": parse_pairs(at, "--at")}
    bb.report(subject, out, backtest=backtest, note=note, yes=True, **settings)
    log.info("Wrote %s.", out)
    if tables:
        confirmed(yes, bb.write_tables, subject, tables, **settings)
        log.info("Wrote its tables to %s.", tables)
