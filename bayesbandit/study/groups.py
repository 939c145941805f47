"""A group is a tuple of levels, one for each group column. It is joined only to be shown."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, islice, pairwise

from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold

type Group = tuple[str, ...]

JOIN = " / "
_MOST_READINGS = 10_000


def label(group: Group) -> str:
    """A group's name in study files, tables and reports."""
    return JOIN.join(group) or "all"


def labelled(groups: Iterable[Group]) -> dict[str, Group]:
    """Distinct groups by their labels. Two that would look the same are refused."""
    found: dict[str, Group] = {}
    for group in groups:
        if (twin := found.setdefault(fold(label(group)), group)) != group:
            raise InputError(
                f"The groups {twin} and {group} would both be called {label(group)!r}. "
                f"Take {JOIN.strip()!r} out of one of their levels."
            )
    return {label(group): group for group in found.values()}


def from_label(text: str, known: Sequence[Collection[str]]) -> Group | None:
    """The group behind a label that arrives without its levels, or None if that is unclear.

    A level may itself hold a slash, so the reading with the most `known` levels is taken.

    Examples
    --------
    >>> from_label("Black / African American / 45+", [{"White"}, {"45+"}])
    ('Black / African American', '45+')
    """
    words = text.split(JOIN)
    folded = [set(map(fold, levels)) for levels in known]
    readings: dict[int, list[Group]] = {}
    for cuts in islice(combinations(range(1, len(words)), len(known) - 1), _MOST_READINGS):
        group = tuple(JOIN.join(words[a:b]) for a, b in pairwise([0, *cuts, len(words)]))
        familiar = sum(fold(level) in levels for level, levels in zip(group, folded, strict=True))
        readings.setdefault(familiar, []).append(group)
    best = readings[max(readings)] if readings else []
    return best[0] if len(best) == 1 else None
