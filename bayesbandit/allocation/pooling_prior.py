"""How the rates of many thin groups may move together, before a study starts.

The prior's few tables can follow a wave only in coarse steps, and a group of twenty cases cannot
learn the rest by itself. So a study of many groups also fits a small logistic regression to its
own completes: see pooling.py. These are that regression's terms.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.names import fold
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

MANY_GROUPS = 12
_MOST_LEVELS = 25  # a column with more is no help, and would make the regression slow


class _Spreads(NamedTuple):
    """Standard deviations in log-odds, about the prior's mean."""

    level: float  # of the whole wave
    money: float  # of what the largest offer adds
    offer: float  # of one offer, beyond that
    trait: float  # of one level of a group column, and of what money adds for it
    cells: tuple[float, ...]  # what one cell may have to itself; each is tried
    chance: float  # that the regression describes the wave better than the prior's own tables


_WITH_A_PRIOR = _Spreads(0.7, 0.5, 0.15, 0.12, (0.1, 0.2, 0.4), 0.3)
_WITHOUT = _Spreads(1.5, 1.0, 0.25, 0.4, (0.15, 0.35, 0.7), 0.9)


class PoolingPrior(NamedTuple):
    """A regression whose coefficients are standard normal. Without `cell_spreads` it is unused."""

    start: Floats  # (group, offer): the log-odds when all coefficients are zero
    terms: Ints  # (group, offer, entry): the coefficients that touch a cell
    sizes: Floats  # (group, offer, entry): and how strongly
    cell_spreads: Floats
    chance: float


def pooling_prior_of(study: Study, frame: Frame, prior: Prior) -> PoolingPrior:
    groups, offers = shape = study.offered.shape
    spreads = _WITH_A_PRIOR if prior.worth.any() else _WITHOUT
    amounts = np.array(prior.amounts)
    # Money has diminishing returns. It is centred, so that it does not move the overall level.
    money = np.sqrt(amounts / max(amounts.max(), 1e-9))
    money -= money.mean()

    # Each entry: the coefficient of each cell, among some count of them, and its size.
    entries: list[tuple[Any, int, Any]] = [
        (0, 1, spreads.level),
        (0, 1, spreads.money * money),
        (0, 1, spreads.level / 2 * (study.follows >= 0)),
        (np.arange(offers) % _MOST_LEVELS, min(offers, _MOST_LEVELS), spreads.offer),
    ]
    for column in zip(*filter(None, frame.levels), strict=True):
        names, level = np.unique(list(map(fold, column)), return_inverse=True)
        if len(level) == groups and len(names) <= min(_MOST_LEVELS, groups / 2):
            entries += [(level[:, None], len(names), spreads.trait * each) for each in (1, money)]
    starts = np.cumsum([0] + [count for _, count, _ in entries])
    terms = [np.broadcast_to(own + starts[n], shape) for n, (own, _, _) in enumerate(entries)]
    sizes = [np.broadcast_to(size, shape) for _, _, size in entries]
    return PoolingPrior(
        np.log(prior.mean / (1 - prior.mean)),
        np.ascontiguousarray(np.stack(terms, axis=2), np.int64),
        np.ascontiguousarray(np.stack(sizes, axis=2), float),
        np.array(spreads.cells if groups >= MANY_GROUPS else (), dtype=float),
        spreads.chance,
    )
