"""Put a frame's cases into a study's groups, finding those groups if the study lists none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing, suggestion
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.frames.columns import design_weights, groups_in, household_names, numbered
from bayesbandit.study.frame_summary import Frame, Members, build_targets, unmet_margin
from bayesbandit.study.groups import Group, labelled
from bayesbandit.study.sections import GroupKeys
from bayesbandit.study.study import MAX_GROUPS, Study
from bayesbandit.tables.parse.totals import without_totals
from bayesbandit.tables.parse.values import natural_order
from bayesbandit.tables.read import read_table
from bayesbandit.tables.table import ReadOptions, Table, header_key


def lists_its_groups(study: Study) -> bool:
    """Whether the study file names every group. With margins it names only those with a menu."""
    return bool(study.groups) and not study.margins


def columns_named(study: Study) -> list[str]:
    """The frame's columns that a study file names."""
    others = filter(None, [study.weight, study.household])
    return [*(study.margins or ()), *(study.group_columns or ()), *others]


def group_columns(
    study: Study, table: Table, asked: Sequence[str] = (), learned: Sequence[str] = ()
) -> list[str]:
    """The columns that make the groups.

    They are those `asked` for, or the study file's, or those by which rates were `learned`. The
    margins' columns are always among them.
    """
    columns = list(asked or study.group_columns or ())
    if not columns and table.has("group") and not study.margins:
        columns = ["group"]
    elif not columns and (len(study.groups) != 1 or study.margins):
        columns = list(learned) or ["group"] * lists_its_groups(study)
    margins = {header_key(name): name for name in study.margins or ()}
    return list(({header_key(name): name for name in columns} | margins).values())


def grouped(
    table: Table, columns: Sequence[str], names: Sequence[str] | None
) -> tuple[Ints, dict[str, Group]]:
    """Each row's index among the groups, and their levels by name.

    The groups are those `names`, if any are given; those without a case are left out.
    """
    if not len(table):
        raise InputError(f"{table.source} has no cases.")
    if not columns:
        return np.zeros(len(table), np.int64), {names[0] if names else "all": ()}
    codes, distinct = groups_in(table, columns)
    if names is None:
        _check_levels(table, columns, len(distinct))
    found = labelled(distinct)
    names = names or sorted(found, key=natural_order)
    known = {fold(name): name for name in names}
    for code, (name, levels) in enumerate(found.items()):
        if fold(name) not in known or not any(levels):
            which = f" With the other group columns it makes {name!r}." * (len(columns) > 1)
            problem = f"is not a group of the study.{which} {suggestion(name, names)}"
            table.fail(columns[0], codes == code, problem)
    named = {known[fold(name)]: levels for name, levels in found.items()}
    in_order = {name: named[name] for name in names if name in named}
    indices = pd.Index(list(in_order), dtype=object).get_indexer(list(named))
    return indices[codes], in_order


def _check_levels(table: Table, columns: Sequence[str], groups: int) -> None:
    for name in columns:
        table.refuse(name, table.column(name).blank(), "has no level. Every case needs one.")
    if groups > MAX_GROUPS:
        raise InputError(
            f"The columns {listing(map(repr, columns))} make {groups:,} groups in {table.source}; "
            f"the limit is {MAX_GROUPS}. Use fewer or coarser columns."
        )


def laid_out(study: Study, table: Table, columns: list[str]) -> tuple[Study, Frame, Members]:
    """The study with every group listed and counted, its frame, and that frame's rows."""
    listed = list(study.groups) if lists_its_groups(study) else None
    codes, levels = grouped(table, columns, listed)
    if absent := [name for name in study.groups if fold(name) not in map(fold, levels)]:
        raise InputError(f"The frame has no case in group {listing(map(repr, absent))}.")
    households = household_names(table, study.household)
    members = Members(
        codes, design_weights(table, study.weight), numbered(households, households == "")
    )
    frame = Frame.from_members(columns, list(levels.values()), members)

    listed_keys, groups = {fold(name): keys for name, keys in study.groups.items()}, {}
    for name, cases, share in zip(levels, frame.cases, frame.size / frame.size.sum(), strict=True):
        keys = listed_keys.get(fold(name), GroupKeys(target_share=None if study.margins else share))
        if keys.cases not in (None, cases):
            message = "The frame has %d cases in group %r, not the study file's %d."
            log.warning(message, cases, name, keys.cases)
        groups[name] = replace(keys, cases=int(cases))
    study = replace(study, groups=groups)
    check_frame(study, frame)
    return study, frame, members


def check_frame(study: Study, frame: Frame) -> None:
    """Refuse margins that the frame cannot meet, and households that no offer suits."""
    targets = build_targets(study, frame)
    if unmet := unmet_margin(study, targets, targets.shares):
        raise InputError(
            f"No weighting of this frame meets all the margins: at best, {unmet}. Some levels "
            "occur only together, so their shares must agree. Check them, or merge levels."
        )
    if frame.members is not None:
        _check_households(study, frame.members)


def study_and_frame(
    study: Study, learned: Sequence[str], read: ReadOptions | None
) -> tuple[Study, Frame]:
    """For a plan or a prior: count the groups in the study's frame, unless the file says it all."""
    if study.arrivals:
        return expected_frame(study)
    counted = all(group.cases for group in study.groups.values())
    if lists_its_groups(study) and counted and not (study.weight or study.household):
        return study, Frame.from_counts(study)
    if study.frame is None:
        uncounted = [name for name, group in study.groups.items() if not group.cases]
        if lists_its_groups(study) and not (study.weight or study.household):
            need = f"each group's cases are needed, and {listing(uncounted)} has none. Add them, or"
        else:
            need = "margins, weights and households need the frame. So"
        raise InputError(f'In the study file, {need} name the frame: frame = "frame.csv".')
    table = read_table(study.frame, [*columns_named(study), *learned], read)
    columns = group_columns(study, table, learned=learned)
    return laid_out(study, without_totals(table, columns), columns)[:2]


def _check_households(study: Study, members: Members) -> None:
    """Refuse households whose members' menus do not go together."""
    menus = study.offered[:, : len(study.menu)]
    in_common = _by_household(members, ~menus) == 0
    problem = "whose menus have no offer in common. Its members must all get the same one."
    _refuse_households(study, members, ~in_common.any(axis=1), problem)
    if study.release:
        problem = (
            "and the least that they can all be offered costs more than each group's own least. "
            "The money for release is held group by group, so give them the same cheapest offer."
        )
        _refuse_households(study, members, _dearer_together(study, members, in_common), problem)


def _dearer_together(study: Study, members: Members, in_common: Mask) -> Mask:
    """The households whose cheapest common offer costs more than their members' apart."""
    costs, firsts = np.array(list(map(study.most_cost, study.menu)), float), len(study.menu)
    fixed, on_menu = study.fixed_chances[:, :firsts], study.offered[:, :firsts]
    cheapest = np.eye(firsts)[np.where(on_menu, costs, np.inf).argmin(axis=1)]
    apart = _by_household(members, np.where(fixed.any(axis=1, keepdims=True), fixed, cheapest))
    shared = apart * in_common
    per_member = np.where(
        shared.any(axis=1),
        shared @ costs / np.maximum(shared.sum(axis=1), 1e-300),
        np.where(in_common, costs, np.inf).min(axis=1),
    )
    return np.asarray(per_member * apart.sum(axis=1) > apart @ costs + 1e-6)


def _by_household(members: Members, table: np.ndarray) -> Floats:
    """A table (group, offer), summed over each household's members."""
    return np.column_stack(
        [np.bincount(members.household, column[members.group]) for column in table.T]
    )


def _refuse_households(study: Study, members: Members, households: Mask, problem: str) -> None:
    if households.any():
        indices = np.unique(members.group[members.household == households.argmax()])
        groups = listing(repr(list(study.groups)[group]) for group in indices)
        raise InputError(f"A household has members in the groups {groups}, {problem}")
