"""Match the names that users type, and list them in messages."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from bayesbandit._util.errors import InputError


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


def as_names(names: object) -> list[str]:
    """Take one name or a list of them. A number is a name too, as in a group called 1."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [] if names is None else [str(names)]
