"""Show things to people: progress, notes, numbers, notebook tables."""

import html
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

log = logging.getLogger("bayesbandit")


@contextmanager
def progress_bar(task: str, total: int, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a bar on stderr, in a terminal or notebook; yields a function that sets its count."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, force_jupyter=False, force_terminal=Console().is_jupyter or None)
    hidden = not (show and console.is_terminal)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        handle = bar.add_task(task, total=total)
        yield lambda done: bar.update(handle, completed=done)


def amount_text(amount: float | Decimal) -> str:
    """Write an amount as people do: 5, 2.50, 0.125."""
    whole, _, cents = f"{amount:.6f}".rstrip("0").partition(".")
    return f"{whole}.{cents:0<2}" if cents else whole


def notebook_html(headline: str, table: Any) -> str:
    """A sentence over a DataFrame, with all text escaped."""
    body = table.to_html(index=False, float_format="{:,.3f}".format, max_rows=60)
    return f"<p>{html.escape(headline)}</p>{body}"


def chance_text(chance: float) -> str:
    """A chance from a model, which is never quite none and never quite certain."""
    return "under 0.1%" if chance < 0.001 else "over 99%" if chance > 0.99 else f"{chance:.1%}"


def _figure(value: Any, pattern: str) -> str:
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "–"
    return "unbounded" if math.isinf(value) else format(value, pattern).replace("-", "−")


def percent(value: Any, places: int = 1) -> str:
    return _figure(value, f".{places}%")


def chance(value: float) -> str:
    """A simulated probability in whole percents, which is never shown as quite certain."""
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else percent(value, 0)


def points(value: Any) -> str:
    """A difference of rates, in percentage points."""
    return _figure(100 * value, "+z.1f")


def digits(value: Any, signed: bool = False) -> str:
    """A number on any scale, to about three digits."""
    size = abs(value) if math.isfinite(value) and value else 1
    places = min(max(2 - math.floor(math.log10(size)), 0), 4)
    return _figure(value, f"{'+' * signed}z,.{places}f")


def count(value: Any, places: int = 0) -> str:
    return _figure(value, f"z,.{places}f")
