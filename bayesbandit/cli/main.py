"""The `bayesbandit` command."""

import gc
import io
import itertools
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, command_line
from bayesbandit.cli import arrivals, field, init, learn, planning, reporting
from bayesbandit.cli.options import App
from bayesbandit.cli.output import printable, say, show
from bayesbandit.version import __version__

app = App(no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"bayesbandit {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Decide what to pay survey respondents: learn from past waves, adapt within a budget."""


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="A new folder; by default demo-output.")] = None,
) -> None:
    """Run the whole journey on example data, and leave every file."""
    from bayesbandit.demo import run_demo

    def tell(result: Any) -> None:
        (say if isinstance(result, str) else show)(result)
        say("")

    names = (Path(f"demo-output-{n}" if n > 1 else "demo-output") for n in itertools.count(1))
    run_demo(out or next(name for name in names if not name.exists()), tell)


def serve(
    ledger: field.Ledger,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[
        str, typer.Option(help="By default only this machine can reach it.")
    ] = "127.0.0.1",
) -> None:
    """Put a study behind a survey, with a page to watch it and run it from."""
    from bayesbandit.field.campaign import Campaign
    from bayesbandit.server import app

    app.serve(Campaign.open(ledger), host, port)


for _command in (
    learn.inspect,
    learn.fit,
    learn.curve,
    learn.effects,
    learn.compare,
    learn.prior,
    reporting.report,
    learn.backtest,
    planning.simulate,
    init.init,
    planning.plan,
    serve,
):
    app.command()(_command)
for _step in (
    arrivals.offer,
    arrivals.finish,
    arrivals.pause,
    arrivals.resume,
    arrivals.mark_tests,
):
    field.app.command()(_step)
app.add_typer(field.app, name="field")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        print(kind + printable(record.getMessage()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends it with one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # piped CSV must not depend on the code page
    notes, level = _Notes(), log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        with command_line():
            app(arguments, prog_name="bayesbandit")
    except (InputError, OSError) as error:
        log.error("%s", " ".join([str(error), *getattr(error, "__notes__", [])]))
        sys.exit(2)
    finally:
        log.removeHandler(notes)
        log.setLevel(level)


def program() -> None:
    """`main`, in a process of its own."""
    # Python would spend a fifth of a command looking for garbage among modules and rows in use,
    # and look through them all once more on the way out.
    gc.set_threshold(500_000)
    try:
        main()
    finally:
        gc.freeze()
