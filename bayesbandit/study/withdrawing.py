"""Take offers off a study's menus."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np

from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError
from bayesbandit._util.money import money
from bayesbandit.study.study import Study


def without(study: Study, names: Sequence[object]) -> Study:
    """The same study without some offers. A plain amount is taken off the follow-ups too."""
    firsts = len(study.menu)
    offered, raises = study.offered[:, :firsts].copy(), set()
    for name in names:
        raised_to = _follow_up_amount(study, name)
        raises.add(raised_to)
        try:
            offered[:, study.offer_index(name)] = False
        except InputError:
            if raised_to is None:
                raise

    groups = {}
    for (name, group), row, chances in zip(
        study.groups.items(), offered, study.fixed_chances[:, :firsts], strict=True
    ):
        if not row.any():
            raise InputError(f"That would leave group {name!r} with nothing to offer.")
        left = tuple(study.menu[index].name for index in np.flatnonzero(row))
        if study.follow_up:
            kept = [amount for amount in study.follow_up_amounts(group) if amount not in raises]
            group = replace(group, follow_up=tuple(kept))
        if group.chances:
            mix = dict(zip(left, chances[row] / chances[row].sum(), strict=True))
            groups[name] = replace(group, chances=mix)
        elif study.amounts:
            groups[name] = replace(group, amounts=tuple(map(Decimal, left)), offers=None)
        else:
            groups[name] = replace(group, offers=left)
    return replace(study, groups=groups)


def spelled_name(study: Study, name: object) -> str:
    """An offer or a follow-up's amount, as the study spells it."""
    raised_to = _follow_up_amount(study, name)
    return study.menu[study.offer_index(name)].name if raised_to is None else amount_text(raised_to)


def _follow_up_amount(study: Study, name: object) -> Decimal | None:
    with suppress(InputError):
        if study.follow_up and (amount := money(name, "An amount")) in study.follow_up.amounts:
            return amount
    return None
