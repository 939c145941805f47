"""What decisions need to know of a study's frame, and the targets that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing, suggestion
from bayesbandit.study.groups import Group, label
from bayesbandit.study.study import Study
from bayesbandit.study.targets import MET, Targets


class Members(NamedTuple):
    """A frame's cases, as numbers."""

    group: Ints  # an index into the study's groups
    weight: Floats  # the design weight
    household: Ints  # from 0 up. Someone who lives alone has a number to themselves


@dataclass(frozen=True)
class Frame:
    """A frame in sums, with its groups in the order of the study's."""

    columns: list[str]
    levels: Sequence[Group | None]  # of each group, one for each column; None if unknown
    cases: Floats  # (group,)
    size: Floats  # (group,): the sum of design weights
    design_effect: Floats  # (group,): Kish's design effect of those weights
    members: Members | None = None  # kept only where cases share households

    @classmethod
    def from_counts(cls, study: Study) -> Self:
        """The frame of a study file that lists its groups, and has no weights or households."""
        cases = np.array([group.cases or 1 for group in study.groups.values()], dtype=float)
        return cls([], [None] * len(cases), cases, cases, np.ones(len(cases)))

    @classmethod
    def from_members(
        cls, columns: list[str], levels: Sequence[Group | None], members: Members
    ) -> Self:
        cases, size, squares = (
            np.bincount(members.group, members.weight**power, len(levels)) for power in (0, 1, 2)
        )
        shared = members.household.max() + 1 < len(members.household)
        design_effect = cases * squares / size**2
        return cls(columns, levels, cases, size, design_effect, members if shared else None)

    def names_by(self, columns: Sequence[str]) -> list[str] | None:
        """Each group's label, going by only some columns; None if they are not all known."""
        ours = list(map(fold, self.columns))
        if None in self.levels or not set(map(fold, columns)) <= set(ours):
            return None
        indices = [ours.index(fold(column)) for column in columns]
        return [
            label(tuple(group[index] for index in indices))
            for group in self.levels
            if group is not None
        ]

    @property
    def household_size(self) -> float:
        """The size of the average case's household."""
        if self.members is None:
            return 1.0
        sizes = np.bincount(self.members.household)
        return float((sizes**2).sum() / sizes.sum())


def level_names(study: Study) -> list[tuple[str, str]]:
    """The column and name of each level of a study's targets."""
    if not study.margins:
        return [("group", name) for name in study.groups]
    return [(column, level) for column, shares in study.margins.items() for level in shares]


def build_targets(study: Study, frame: Frame) -> Targets:
    """What the sample is weighted to."""
    if not study.margins:
        by_group = Targets.by_group([group.target_share for group in study.groups.values()])
        return replace(by_group, size=frame.size, design_effect=frame.design_effect)

    levels, wanted = [], list[float]()
    for column, margin in study.margins.items():
        index = list(map(fold, frame.columns)).index(fold(column))
        indices = _level_indices(
            column, [group[index] for group in frame.levels if group], list(margin)
        )
        levels.append(indices + len(wanted))
        wanted += [share / sum(margin.values()) for share in margin.values()]
    return Targets(np.array(levels), np.array(wanted), frame.size, frame.design_effect)


def _level_indices(column: str, found: list[str], listed: list[str]) -> Ints:
    known = {fold(level): index for index, level in enumerate(listed)}
    if foreign := [level for level in found if fold(level) not in known]:
        raise InputError(
            f"The frame has cases with {column} {foreign[0]!r}, a level that [margins.{column}] "
            f"lacks. {suggestion(foreign[0], listed)}"
        )
    if absent := [level for level in listed if fold(level) not in map(fold, found)]:
        raise InputError(
            f"The frame has no case with {column} {listing(map(repr, absent))}, so that margin "
            "cannot be met. Add such cases, or merge the level with another."
        )
    return np.array([known[fold(level)] for level in found], dtype=np.int64)


def unmet_margin(study: Study, targets: Targets, mass: Floats) -> str | None:
    """The level that raking has left furthest from its share, in words; None if all are met."""
    misses = targets.misses(mass)
    if abs(misses[worst := abs(misses).argmax()]) <= MET:
        return None
    (column, level), reached = level_names(study)[worst], mass @ targets.members / mass.sum()
    return f"{column} {level!r} comes to {reached[worst]:.1%} and not {targets.wanted[worst]:.1%}"
