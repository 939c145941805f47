"""Let what is learned in one thin group reach the others.

The prior's few tables can follow a wave only in coarse steps, and a group of twenty cases cannot
learn the rest by itself. So a logistic regression is fitted to all cells together. Its rates become
the centres of a few more tables of Betas, tight and loose, which each cell's counts then update.
They compete with the prior's tables on their evidence, by Laplace's approximation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from bayesbandit._util.arrays import Floats
from bayesbandit._util.names import fold
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

_MOST_STEPS = 12
_SETTLED = 0.1  # in the square of a step, measured in standard errors


class Tables(NamedTuple):
    """Tables of Betas (..., table, group, offer), and their standing before the counts."""

    log_weights: Floats  # (..., table)
    alpha: Floats
    beta: Floats
    shared_error: Floats  # the error of the rate that all cells may share, times alpha + beta


@dataclass(frozen=True)
class Pooling:
    """A regression with standard normal coefficients. Each term is a product of two factors."""

    start: Floats  # (group, offer): the log-odds when all coefficients are zero
    by_group: Floats  # (group, term)
    by_offer: Floats  # (offer, term)
    cell_sigmas: Floats  # (table,): of what a cell has to itself
    chance: float  # that it describes the wave better than the prior's tables

    @classmethod
    def from_study(cls, study: Study, frame: Frame, prior: Prior, tuning: Tuning) -> Self | None:
        """None if the groups are too few to need it."""
        (groups, offers), warm = study.offered.shape, prior.worth.any()
        if groups < tuning.many_groups:
            return None
        level, money, offer, trait = tuning.warm_sigmas if warm else tuning.cold_sigmas
        amounts = np.array(prior.amounts)
        # Money has diminishing returns. It is centred, so that it does not move the overall level.
        dose = np.sqrt(amounts / max(amounts.max(), 1e-9))
        dose -= dose.mean()

        everyone, always = np.ones(groups), np.ones(offers)
        terms = [(everyone, level * always), (everyone, money * dose)]
        terms += [(everyone, level / 2 * (study.follows >= 0))]
        slots = np.arange(offers) % tuning.most_levels
        terms += [(everyone, offer * (slots == slot)) for slot in np.unique(slots)]
        for column in zip(*filter(None, frame.levels), strict=True):
            levels = np.array(list(map(fold, column)))
            names = np.unique(levels)
            if len(levels) == groups and len(names) <= min(tuning.most_levels, groups / 2):
                terms += [(levels == name, trait * by) for by in (always, dose) for name in names]
        by_group, by_offer = (np.array(factors, float).T for factors in zip(*terms, strict=True))
        sigmas = tuning.warm_cell_sigmas if warm else tuning.cold_cell_sigmas
        chance = tuning.warm_pooling_chance if warm else tuning.cold_pooling_chance
        return cls(logit(prior.mean), by_group, by_offer, np.array(sigmas), chance)

    def tables(self, wins: Floats, trials: Floats) -> Tables:
        """Fit to counts (..., group, offer) by Newton's method."""
        cell_variance = np.median(self.cell_sigmas) ** 2
        coefficients = np.zeros((*trials.shape[:-2], self.by_group.shape[1]))
        rates = self._rates(coefficients)
        for _ in range(_MOST_STEPS):
            # However many cases a cell has, part of what they show is the cell's own.
            information = trials * rates * (1 - rates)
            shared = 1 / (1 + information * cell_variance)
            residuals = shared * (wins - trials * rates)
            slope = ((residuals @ self.by_offer) * self.by_group).sum(axis=-2) - coefficients
            curvature = self._curvature(shared * information)
            step = np.linalg.solve(curvature, slope[..., None])[..., 0]
            longest = np.abs(step).max(axis=-1, keepdims=True)
            coefficients += step / np.maximum(longest, 1)  # a long step could overshoot
            rates = self._rates(coefficients)
            if np.vecdot(slope, step).max() < _SETTLED:
                break

        # For each offer, the standard error of its log-odds averaged over the groups.
        average = self.by_offer * self.by_group.mean(axis=0)
        error = np.sqrt((average.T * np.linalg.solve(curvature, average.T)).sum(axis=-2))
        log_cost = ((coefficients**2).sum(axis=-1) + np.linalg.slogdet(curvature)[1]) / 2
        odds = np.full(len(self.cell_sigmas), self.chance / (1 - self.chance))
        rates, variance = rates[..., None, :, :], self.cell_sigmas[:, None, None] ** 2
        return Tables(
            np.log(odds / len(odds)) - log_cost[..., None],
            1 / (variance * (1 - rates)),
            1 / (variance * rates),
            error[..., None, None, :] / variance,
        )

    def _rates(self, coefficients: Floats) -> Any:
        shifts = self.by_group @ (coefficients[..., None] * self.by_offer.T)
        return expit(self.start + shifts).clip(1e-4, 1 - 1e-4)

    @cached_property
    def _pairs(self) -> tuple[Floats, Any]:
        """Few terms differ by group, so the curvature sums over groups by pair of such factors.

        These are the products (pair, group), and a sparse map from (pair, offer) to (term, term).
        """
        factors, factor = np.unique(self.by_group, axis=1, return_inverse=True)
        products = (factors[:, :, None] * factors[:, None]).reshape(len(factors), -1).T
        row, column, offer = np.nonzero(self.by_offer.T[:, None] * self.by_offer.T)
        pair, offers = factor[row] * factors.shape[1] + factor[column], len(self.by_offer)
        values = self.by_offer[offer, row] * self.by_offer[offer, column]
        index = (row * len(factor) + column, pair * offers + offer)
        return products, sparse.csr_array(
            (values, index), (len(factor) ** 2, len(products) * offers)
        )

    def _curvature(self, information: Floats) -> Floats:
        """Of the negative log posterior."""
        (products, to_terms), identity = self._pairs, np.eye(self.by_group.shape[1])
        sums = (products @ information).reshape(-1, to_terms.shape[1])
        return np.asarray(
            (sums @ to_terms.T).reshape(*information.shape[:-2], *identity.shape) + identity
        )
