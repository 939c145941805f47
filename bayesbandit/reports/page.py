"""Fill a template. Everything that goes into one is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesbandit._util.display import amount_text, chance, count, digits, percent, points
from bayesbandit.version import __version__


def amount(value: Any) -> str:
    return value if isinstance(value, str) else amount_text(value)


def render(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("bayesbandit.reports"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(
        {f.__name__: f for f in (percent, chance, points, count, digits, amount)}
    )
    return environment.get_template(template).render(version=__version__, **content)
