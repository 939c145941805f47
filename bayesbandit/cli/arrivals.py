"""The field commands that only a study without a frame has."""

from typing import Annotated

from typer import Argument, Option

import bayesbandit as bb
from bayesbandit._util.display import log
from bayesbandit.cli import options as shared
from bayesbandit.cli.field import Ledger
from bayesbandit.cli.options import parse_pairs
from bayesbandit.cli.output import Format, say, show

At = Annotated[str | None, Option(help="A time with its zone; by default now.")]


def offer(
    ledger: Ledger,
    case_id: Annotated[str, Argument(help="The arrival.")],
    groups: Annotated[
        list[str] | None, Argument(help="Its answers, as COLUMN=LEVEL, such as age=18-29.")
    ] = None,
    at: At = None,
    test: Annotated[bool, Option("--test", help="A test run, which counts for nothing.")] = False,
    form: shared.Form = Format.table,
) -> None:
    """Answer one arrival, in a study without a frame."""
    import pandas as pd

    levels = parse_pairs(groups, "An answer")
    answer = bb.Campaign.open(ledger).offer(case_id, levels, at=at, test=test)
    show(pd.DataFrame([answer]), form)


def finish(
    ledger: Ledger,
    case_id: Annotated[str, Argument(help="The arrival.")],
    outcome: Annotated[str, Argument(help="Such as complete, refusal or rejected.")] = "complete",
    at: At = None,
) -> None:
    """Report one arrival's outcome."""
    counts = bb.Campaign.open(ledger).finish(case_id, outcome, at=at)
    say(f"Case {case_id} has {'a' if counts else 'no'} complete that counts.")


def pause(ledger: Ledger, at: At = None) -> None:
    """Make no offers to arrivals for now."""
    say(bb.Campaign.open(ledger).pause(at=at))


def resume(ledger: Ledger, at: At = None) -> None:
    """Make offers to arrivals again."""
    say(bb.Campaign.open(ledger).resume(at=at))


def mark_tests(
    ledger: Ledger, case_ids: Annotated[list[str], Argument(help="One or more arrivals.")]
) -> None:
    """Mark arrivals as test runs, which count for nothing."""
    bb.Campaign.open(ledger).mark_tests(case_ids)
    log.info("%d arrival(s) now count for nothing.", len(set(case_ids)))
