"""The one error users see, and the checks that several modules share."""

import difflib
import math
import numbers
import secrets
import unicodedata
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """Something is wrong with the user's input. The message says what, and how to mend it."""


def fold(name: object) -> str:
    """Reduce a name to what matters when matching: no letter case, no stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(name: object, known: Sequence[str]) -> str:
    """Offer the nearest known name, and list the rest."""
    folded = {fold(item): item for item in known}
    near = difflib.get_close_matches(fold(name), folded, n=1)
    guess = f"Did you mean {folded[near[0]]!r}? " if near else ""
    return f"{guess}Choose from: {listing(map(repr, known)) or '(none)'}."


def position(name: object, known: Sequence[str], kind: str) -> int:
    """Find a name among the known ones, whatever its case and spacing."""
    folded = [fold(item) for item in known]
    if fold(name) not in folded:
        raise InputError(f"Unknown {kind} {name!r}. {suggestion(name, known)}")
    return folded.index(fold(name))


def names_of(names: Sequence[str] | None) -> list[str]:
    """Take one name or a list of them."""
    return [names] if isinstance(names, str) else list(names or [])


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
    return secrets.randbelow(2**31) if seed is None else whole_number(seed, "seed")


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


def menu_of(amounts: Iterable[object]) -> list[float]:
    """Check a list of amounts: numbers, none negative, none twice."""
    if isinstance(amounts, str) or not isinstance(amounts, Iterable):
        raise InputError(f"Amounts must be a list of numbers such as [0, 5, 10], not {amounts!r}.")
    menu = [number(amount, "An amount", least=0) for amount in amounts]
    if not menu or len(set(menu)) < len(menu):
        raise InputError(f"Give at least one amount, and each only once; got [{listing(menu)}].")
    return menu


def check_format(source: object, kind: str, found: object, current: int) -> None:
    """Refuse a stored file whose format this release does not read."""
    if not isinstance(found, numbers.Integral) or int(found) < 1:
        raise InputError(f"{source} is damaged: this {kind} has no valid format version.")
    if int(found) > current:
        raise InputError(
            f"{source} is a {kind} in a newer format (version {found}) than this bayesbandit "
            f"reads (version {current}). Upgrade bayesbandit."
        )
