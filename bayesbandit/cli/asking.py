"""Ask before a step that looks like a slip: at a terminal. A script is refused instead."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesbandit._util.consent import NeedsConfirmation
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import check_output, check_replacing
from bayesbandit.cli.output import printable

Yes = Annotated[bool, typer.Option("--yes", help="Go ahead where this would otherwise ask.")]


def at_terminal() -> bool:
    """Whether someone is there to answer a question."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirmed[T](yes: bool, step: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call a step that takes `yes`, and again whenever the user agrees to a question from it."""
    agreed: set[str] = set()
    while True:
        try:
            return step(*arguments, **options, yes=agreed or yes)
        except NeedsConfirmation as doubt:
            if not at_terminal():
                raise
            if not typer.confirm(printable(doubt.question), err=True):
                raise InputError("Stopped. Nothing was changed.") from None
            agreed.add(doubt.question)


def check_out(out: Path, kind: str, yes: bool, *inputs: Path | None) -> None:
    """Settle, before any long work, that a fit, a prior or a report may be written here."""
    check_output(out, *inputs)
    confirmed(yes, check_replacing, out, kind)
