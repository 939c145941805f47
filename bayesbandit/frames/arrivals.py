"""The groups of a study without a frame, which its file alone must give."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, product

import numpy as np

from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing, suggestion
from bayesbandit.study.frame_summary import Frame, build_targets
from bayesbandit.study.groups import JOIN, Group, from_label, labelled
from bayesbandit.study.sections import GroupKeys
from bayesbandit.study.study import MAX_GROUPS, Study


def expected_frame(study: Study) -> tuple[Study, Frame]:
    """The study with every group listed, and the arrivals guessed for each in place of a frame.

    Unless every group has its `cases`, arrivals are guessed to be like the population.
    """
    assert study.arrivals
    columns, levels = _crossed_margins(study) if study.margins else _listed_groups(study)
    listed = {fold(name): keys for name, keys in study.groups.items()}
    groups = {name: listed.get(fold(name), GroupKeys()) for name in levels}
    study, even = replace(study, groups=groups), np.ones(len(groups))
    frame = Frame(columns, list(levels.values()), even, even, even)

    if study.entry_page:
        _check_named(study.entry_page.questions, columns, "questions")
        every_level = list(dict.fromkeys(chain(*levels.values())))
        _check_named(study.entry_page.answers, every_level, "answers")

    guesses = np.array([keys.cases or 0 for keys in groups.values()])
    if guesses.any() and not guesses.all():
        raise InputError("With [arrivals], give every group its guessed cases, or none of them.")
    shares = guesses / guesses.sum() if guesses.any() else build_targets(study, frame).shares
    cases = shares * study.arrivals.expected  # type: ignore[union-attr]
    return study, replace(frame, cases=cases, size=cases)


def _check_named(names: Iterable[str], known: list[str], key: str) -> None:
    for name in names:
        if fold(name) not in map(fold, known):
            raise InputError(f"In [entry_page]: {key} has {name!r}. {suggestion(name, known)}")


def _crossed_margins(study: Study) -> tuple[list[str], dict[str, Group]]:
    margins = {fold(name): (name, list(levels)) for name, levels in (study.margins or {}).items()}
    asked = list(map(fold, study.group_columns or ()))
    if extra := [name for name in study.group_columns or () if fold(name) not in margins]:
        raise InputError(
            f"group_columns names {listing(extra)}, and with no frame its levels are unknown. "
            "Give it a margin, or take it out."
        )
    columns, levels = zip(*(margins[key] for key in dict.fromkeys([*asked, *margins])), strict=True)
    if (groups := math.prod(map(len, levels))) > MAX_GROUPS:
        raise InputError(
            f"The margins make {groups:,} groups; the limit is {MAX_GROUPS}. Use fewer or coarser "
            "ones."
        )
    found = labelled(product(*levels))
    for name in study.groups:
        if fold(name) not in map(fold, found):
            raise InputError(f"The margins make no group {name!r}. {suggestion(name, list(found))}")
    return list(columns), found


def _listed_groups(study: Study) -> tuple[list[str], dict[str, Group]]:
    columns = list(study.group_columns or ["group"] * (len(study.groups) > 1))
    if not columns:
        return columns, dict.fromkeys(study.groups, ())
    found = {}
    for name in study.groups:
        if (levels := from_label(name, [()] * len(columns))) is None:
            raise InputError(
                f"The group {name!r} must have one level for each of {listing(columns)}, joined "
                f"by {JOIN!r}."
            )
        found[name] = levels
    return columns, found
