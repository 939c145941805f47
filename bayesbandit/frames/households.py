"""Refuse households whose members' menus do not go together."""

import numpy as np

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import listing
from bayesbandit.study.frame_summary import Members
from bayesbandit.study.study import Study


def check_households(study: Study, members: Members) -> None:
    menus = study.offered[:, : len(study.menu)]
    in_common = _by_household(members, ~menus) == 0
    problem = "whose menus have no offer in common. Its members must all get the same one."
    _refuse(study, members, ~in_common.any(axis=1), problem)
    if study.release:
        problem = (
            "and the least that they can all be offered costs more than each group's own least. "
            "The money for release is held group by group, so give them the same cheapest offer."
        )
        _refuse(study, members, _dearer_together(study, members, in_common), problem)


def _dearer_together(study: Study, members: Members, in_common: Mask) -> Mask:
    costs = np.array(
        [study.cost_per_invitation(o) + study.cost_per_complete(o) for o in study.menu]
    )
    costs, firsts = costs.astype(float), len(study.menu)
    fixed, on_menu = study.fixed_chances[:, :firsts], study.offered[:, :firsts]
    cheapest = np.eye(firsts)[np.where(on_menu, costs, np.inf).argmin(axis=1)]
    apart = _by_household(members, np.where(fixed.any(axis=1, keepdims=True), fixed, cheapest))
    shared = apart * in_common
    each = np.where(
        shared.any(axis=1),
        shared @ costs / np.maximum(shared.sum(axis=1), 1e-300),
        np.where(in_common, costs, np.inf).min(axis=1),
    )
    return np.asarray(each * apart.sum(axis=1) > apart @ costs + 1e-6)


def _by_household(members: Members, table: np.ndarray) -> Floats:
    """A table (group, offer), summed over each household's members."""
    return np.column_stack([np.bincount(members.household, own[members.group]) for own in table.T])


def _refuse(study: Study, members: Members, households: Mask, problem: str) -> None:
    if households.any():
        own = np.unique(members.group[members.household == households.argmax()])
        groups = listing(repr(list(study.groups)[group]) for group in own)
        raise InputError(f"A household has members in the groups {groups}, {problem}")
