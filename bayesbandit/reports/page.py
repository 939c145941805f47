"""Fill a template. Everything that goes into one is escaped."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from bayesbandit._util.display import amount_text, chance, count, digits, percent, points
from bayesbandit.version import __version__


def amount(value: Any) -> str:
    return value if isinstance(value, str) else amount_text(value)


def render(template: str, **content: Any) -> str:
    return environment_of(__package__).get_template(template).render(**content)


@cache
def environment_of(*packages: str) -> Environment:
    """For the templates of some packages."""
    loader = ChoiceLoader([PackageLoader(package) for package in packages])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.globals["version"] = __version__
    environment.filters.update(
        {f.__name__: f for f in (percent, chance, points, count, digits, amount)}
    )
    return environment
