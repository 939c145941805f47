"""The options that make a prior without past waves."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError
from bayesbandit.cli.options import parse_numbers, parse_pairs

_guess_option = partial(Option, rich_help_panel="Without past waves")


def guess_options(
    response: Annotated[
        list[str] | None,
        _guess_option(
            help="Your guess at response without pay: 0.2, a range 0.1,0.3, or GROUP=0.2 for each."
        ),
    ] = None,
    mode: Annotated[str | None, _guess_option(help="web, mail, phone or 'in person'.")] = None,
    dollar_worth: Annotated[
        float | None,
        _guess_option(help="What one unit of the currency means to them, in US dollars."),
    ] = None,
    adds: Annotated[
        str | None, _guess_option(help="Your own belief: 10,3,6 says that 10 adds 3 to 6 points.")
    ] = None,
) -> dict[str, Any]:
    """The arguments of `published_prior`; empty if none is given."""
    if not response:
        if mode or dollar_worth is not None or adds:
            raise InputError("--mode, --dollar-worth and --adds go with a guess: give --response.")
        return {}
    if len(response) == 1 and "=" not in response[0]:
        guess: Any = parse_rates(response[0])
    else:
        guess = {
            name: parse_rates(text) for name, text in parse_pairs(response, "--response").items()
        }
    belief = parse_numbers(adds, "--adds") if adds else None
    return {"response": guess, "mode": mode, "dollar_worth": dollar_worth, "adds": belief}


def parse_rates(text: str, option: str = "--response") -> float | list[float]:
    parts = [part.strip() for part in text.split(",")]
    rates = [number(part.removesuffix("%"), option) / (100 if "%" in text else 1) for part in parts]
    return rates[0] if len(rates) == 1 else rates
