"""Fill a template. Everything that goes into one is escaped."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesbandit.display import amount_text
from bayesbandit.version import __version__


def _figure(value: Any, pattern: str) -> str:
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "–"
    return "unbounded" if math.isinf(value) else format(value, pattern).replace("-", "−")


def percent(value: Any, places: int = 1) -> str:
    return _figure(value, f".{places}%")


def chance(value: float) -> str:
    """A simulated probability is never quite certain."""
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else percent(value, 0)


def points(value: Any) -> str:
    """A difference of rates, in percentage points."""
    return _figure(100 * value, "+z.1f")


def count(value: Any, places: int = 0) -> str:
    return _figure(value, f"z,.{places}f")


def amount(value: Any) -> str:
    return value if isinstance(value, str) else amount_text(value)


def render(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("bayesbandit.reports"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters.update({f.__name__: f for f in (percent, chance, points, count, amount)})
    return environment.get_template(template).render(version=__version__, **content)
