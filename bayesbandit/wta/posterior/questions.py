"""Match the settings and groups that a user asks about to those of the data."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.names import fold, listing, position
from bayesbandit.study.groups import JOIN, Group, from_label, label
from bayesbandit.wta.data.cells import Cells, covariate, factor

type Settings = Mapping[str, Any] | None  # as in ``at=``


def fixed_columns(cells: Cells, at: Mapping[str, Any]) -> dict[str, Any]:
    """Check ``at=`` against the data, and key it by the cells' own columns."""
    columns = {name: covariate(name) for name in cells.covariates}
    if cells.levels("timing"):
        columns.setdefault("timing", "timing")
    if cells.has_two_parts:
        columns.setdefault("prepaid", "prepaid")
    # The prepaid part is never averaged over: left out, it is the least that was tested.
    names, fixed = list(columns), dict[str, Any](prepaid=cells.tested_prepaid[0])
    for given, value in at.items():
        place = position(given, names, f"setting in {argument('at')}:")
        column = columns[names[place]]
        if cells.is_numeric(column):
            fixed[column] = number(value, names[place])
        else:
            levels = cells.levels(column)
            fixed[column] = levels[position(value, levels, f"{names[place]} in these data:")]
    return fixed


def groups_asked_for(
    cells: Cells, names: list[str] | None, new_groups: Sequence[str | Group]
) -> list[Group]:
    """Fitted groups by name, by default all; and new ones only when they are called new."""
    fitted = cells.groups
    chosen = list(fitted.values())
    if names is not None:
        try:
            chosen = [chosen[position(name, list(fitted), "group")] for name in names]
        except InputError as error:
            remedy = f"To forecast an unseen group, use {argument('new_groups')}."
            raise InputError(f"{error} {remedy}") from None
    new = [group_from(cells, group) for group in new_groups]
    if clash := [label(group) for group in new if fold(label(group)) in map(fold, fitted)]:
        raise InputError(f"{listing(clash)} is in the data, so it is not a new group.")
    if not chosen + new:
        raise InputError("Ask for at least one group.")
    return list(dict.fromkeys(chosen + new))


def group_from(cells: Cells, given: str | Group) -> Group:
    """A group's levels, spelled as in the data, so that it borrows from those that share one."""
    known = [cells.levels(factor(name)) for name in cells.factors] or [[]]
    group = tuple(map(str, given)) if isinstance(given, tuple) else from_label(str(given), known)
    if group is None or len(group) != len(known):
        raise InputError(
            f"Cannot tell the levels of the group {given!r}. Write it as "
            f"{JOIN.join(cells.factors)!r}{worded(', or as a tuple of levels', '')}."
        )
    return tuple(
        next((level for level in levels if fold(level) == fold(own)), own)
        for own, levels in zip(group, known, strict=True)
    )
