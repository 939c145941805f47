"""Check the settings, groups and amounts that a user asks about against those of the data."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesbandit._util.checks import number
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.names import as_names, fold, listing, position
from bayesbandit.study.groups import JOIN, Group, from_label, label
from bayesbandit.wta.data.cells import Cells, covariate, factor

type Settings = Mapping[str, Any] | None  # as in ``at=``


def fixed_columns(cells: Cells, at: Settings) -> dict[str, Any]:
    """Check ``at=`` against the data, and key it by the columns of `Cells.table`."""
    columns = {name: covariate(name) for name in cells.covariates}
    if cells.levels("timing"):
        columns.setdefault("timing", "timing")
    if cells.has_two_parts:
        columns.setdefault("prepaid", "prepaid")
    # The prepaid part is never averaged over: left out, it is the least that was tested.
    names, fixed = list(columns), dict[str, Any](prepaid=cells.tested_prepaid[0])
    for given, value in (at or {}).items():
        name = names[position(given, names, f"setting in {argument('at')}:")]
        column = columns[name]
        if cells.is_numeric(column):
            fixed[column] = number(value, name)
        else:
            levels = cells.levels(column)
            fixed[column] = levels[position(value, levels, f"{name} in these data:")]
    return fixed


def choose_groups(
    cells: Cells, names: Sequence[str] | None, new_groups: Sequence[str | Group] = ()
) -> list[Group]:
    """Fitted groups by name, by default all; and new ones only when they are called new."""
    fitted = cells.groups
    chosen = list(fitted.values())
    if names is not None:
        try:
            chosen = [chosen[position(name, list(fitted), "group")] for name in as_names(names)]
        except InputError as error:
            remedy = f"To forecast an unseen group, use {argument('new_groups')}."
            raise InputError(f"{error} {remedy}") from None
    new = parse_groups(cells, new_groups)
    if clash := [label(group) for group in new if fold(label(group)) in map(fold, fitted)]:
        raise InputError(f"{listing(clash)} is in the data, so it is not a new group.")
    if not chosen + new:
        raise InputError("Ask for at least one group.")
    return list(dict.fromkeys(chosen + new))


def parse_groups(cells: Cells, given: Sequence[str | Group]) -> list[Group]:
    """The levels of one group or of several, each given as a label or a tuple."""
    groups = given if isinstance(given, list | tuple) else as_names(given)
    return [_parse_group(cells, group) for group in groups]


def _parse_group(cells: Cells, given: str | Group) -> Group:
    """A group's levels, spelled as in the data, so that it borrows from those that share one."""
    known = [cells.levels(factor(name)) for name in cells.factors] or [[]]
    group = tuple(map(str, given)) if isinstance(given, tuple) else from_label(str(given), known)
    if group is None or len(group) != len(known):
        raise InputError(
            f"Cannot tell the levels of the group {given!r}. Write it as "
            f"{JOIN.join(cells.factors)!r}{worded(', or as a tuple of levels', '')}."
        )
    return tuple(
        next((level for level in levels if fold(level) == fold(typed)), typed)
        for typed, levels in zip(group, known, strict=True)
    )


def check_tested(
    cells: Cells, at: Settings, amounts: Sequence[float] = (), extrapolate: bool = False
) -> None:
    """Refuse values outside what the past waves tried, where the curve is guesswork."""
    fixed = fixed_columns(cells, at)
    asked = [
        ("amounts", amounts, cells.tested),
        ("prepaid amounts", [fixed["prepaid"]], cells.tested_prepaid),
    ]
    number(fixed["prepaid"], "prepaid", least=0)
    for name in cells.covariates:
        if covariate(name) in fixed and cells.is_numeric(covariate(name)):
            value, tested = fixed[covariate(name)], cells.covariate_range(name)
            if tested[0] >= 0:  # like an amount, it is then the size of something
                number(value, name, least=0)
            asked.append((f"values of {name}", [value], tested))
    for what, values, (low, high) in [] if extrapolate else asked:
        if beyond := [value for value in values if not low <= value <= high]:
            raise InputError(
                f"{listing(map(amount_text, beyond))} lies outside the tested {what} "
                f"({amount_text(low)} to {amount_text(high)}), where the curve is guesswork. "
                f"To go there anyway, use {argument('extrapolate', True)}."
            )


def with_setting(at: Settings, setting: str, value: Any) -> dict[str, Any]:
    """``at=`` with one setting changed, however the user spelled its name."""
    others = {name: given for name, given in (at or {}).items() if fold(name) != fold(setting)}
    return others | {setting: value}


def single_timing(cells: Cells, at: Settings) -> str | None:
    """The one payment timing that results are about; None if it is unknown or mixed."""
    known = cells.levels("timing")
    return fixed_columns(cells, at).get("timing", known[0] if len(known) == 1 else None)
