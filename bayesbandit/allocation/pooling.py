"""Let what is learned in one thin group reach the others.

A logistic regression (pooling_prior.py) is fitted to all cells together. Its rates become the
centres of a few more tables of Betas, tight and loose, which each cell's own counts then update.
They compete with the prior's tables on their evidence, by Laplace's approximation.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.pooling_prior import PoolingPrior

_MOST_STEPS = 12
_SETTLED = 0.01  # in the square of a step, measured in standard errors


class Pooled(NamedTuple):
    """The regression's result."""

    rates: Floats  # (group, offer)
    error: Floats  # (group, offer): the standard error of their log-odds that all groups share
    log_cost: float  # what fitting takes off the evidence


@kernel
def pooled_rates(prior: PoolingPrior, wins: Floats, trials: Floats) -> Pooled:
    """Fit by Newton's method. `wins` and `trials` are (group, offer)."""
    coefficients = np.zeros(prior.terms.max() + 1)
    rates, root = _rates(prior, coefficients), np.eye(len(coefficients))
    for _ in range(_MOST_STEPS):
        step, root = _slope_and_curvature(prior, coefficients, rates, wins, trials)
        _cholesky(root)
        _solve_lower(root, step)
        distance = (step**2).sum()
        _solve_upper(root, step)
        coefficients += step / max(1.0, np.abs(step).max())  # a long step could overshoot
        rates = _rates(prior, coefficients)
        if distance < _SETTLED:
            break
    log_cost = (coefficients**2).sum() / 2 + np.log(np.diag(root)).sum()
    return Pooled(rates, _shared_error(prior, root), log_cost)


@kernel
def _rates(prior: PoolingPrior, coefficients: Floats) -> Floats:
    rates = np.zeros(prior.start.shape)
    for group in range(rates.shape[0]):
        for offer in range(rates.shape[1]):
            log_odds = prior.start[group, offer]
            for entry in range(prior.terms.shape[2]):
                place = (group, offer, entry)
                log_odds += prior.sizes[place] * coefficients[prior.terms[place]]
            rates[group, offer] = min(max(1 / (1 + math.exp(-log_odds)), 1e-4), 1 - 1e-4)
    return rates


@kernel
def _slope_and_curvature(
    prior: PoolingPrior, coefficients: Floats, rates: Floats, wins: Floats, trials: Floats
) -> tuple[Floats, Floats]:
    """Of the log posterior. Only the lower triangle of the curvature is filled."""
    slope, curvature = -coefficients, np.eye(len(coefficients))
    own_variance = prior.cell_spreads[len(prior.cell_spreads) // 2] ** 2
    for group in range(rates.shape[0]):
        for offer in range(rates.shape[1]):
            rate, count = rates[group, offer], trials[group, offer]
            if count <= 0:
                continue
            # However many cases a cell has, part of what they show is the cell's own.
            information = count * rate * (1 - rate)
            shared = 1 / (1 + information * own_variance)
            for entry in range(prior.terms.shape[2]):
                term, size = prior.terms[group, offer, entry], prior.sizes[group, offer, entry]
                slope[term] += shared * size * (wins[group, offer] - count * rate)
                for other in range(entry + 1):
                    place = (group, offer, other)
                    product = size * prior.sizes[place]
                    curvature[term, prior.terms[place]] += shared * information * product
    return slope, curvature


@kernel
def _shared_error(prior: PoolingPrior, root: Floats) -> Floats:
    """For each offer, the standard error of its log-odds averaged over the groups."""
    groups, offers, entries = prior.terms.shape
    error = np.zeros((groups, offers))
    for offer in range(offers):
        average = np.zeros(len(root))
        for group in range(groups):
            for entry in range(entries):
                place = (group, offer, entry)
                average[prior.terms[place]] += prior.sizes[place] / groups
        _solve_lower(root, average)
        error[:, offer] = math.sqrt((average**2).sum())
    return error


# NumPy's own routines for these would load SciPy's LAPACK, and start threads within our threads.
@hot
def _cholesky(matrix: Floats) -> None:
    """Replace the lower triangle of a symmetric matrix by its Cholesky factor."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for earlier in range(column):
                rest -= matrix[row, earlier] * matrix[column, earlier]
            matrix[row, column] = (
                math.sqrt(rest) if row == column else rest / matrix[column, column]
            )


@hot
def _solve_lower(root: Floats, vector: Floats) -> None:
    for row in range(len(vector)):
        for earlier in range(row):
            vector[row] -= root[row, earlier] * vector[earlier]
        vector[row] /= root[row, row]


@hot
def _solve_upper(root: Floats, vector: Floats) -> None:
    for row in range(len(vector) - 1, -1, -1):
        for later in range(row + 1, len(vector)):
            vector[row] -= root[later, row] * vector[later]
        vector[row] /= root[row, row]
