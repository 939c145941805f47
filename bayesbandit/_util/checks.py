"""Check the numbers that users give, and say what is wrong with one that will not do."""

import math
import numbers
import secrets
from collections.abc import Iterable

from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import listing


def whole_number(value: object, name: str, least: int = 0, most: int = 2**63 - 1) -> int:
    """Return `value` as an int, or say why it is not one within the bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        given = f"the text {value!r}" if isinstance(value, str) else value
        raise InputError(f"{name} must be a whole number of at least {least}, not {given}.")
    if int(value) > most:
        raise InputError(f"{name} is {int(value):,}; the limit is {most:,}.")
    return int(value)


def settled_seed(seed: int | None) -> int:
    """The seed given, or a fresh one that can be stored."""
    return secrets.randbelow(2**31) if seed is None else whole_number(seed, argument("seed"))


def number(value: object, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    """Return `value` as a finite float, or say why it is not one within the bounds."""
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise InputError(f"{name} must be a number, not {value!r}.")
    if not least <= result <= most:
        bounds = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be {bounds}, not {result:g}.")
    return result


def as_menu(amounts: Iterable[object]) -> list[float]:
    """Check a list of amounts: numbers, none negative, none twice."""
    if isinstance(amounts, str) or not isinstance(amounts, Iterable):
        raise InputError(f"Amounts must be a list of numbers such as [0, 5, 10], not {amounts!r}.")
    menu = [number(amount, "An amount", least=0) for amount in amounts]
    if not menu or len(set(menu)) < len(menu):
        raise InputError(f"Give at least one amount, and each only once; got [{listing(menu)}].")
    return menu
