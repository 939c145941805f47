"""The evidence that counts give for a Beta distribution."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from bayesbandit._util.arrays import Floats

_PARTS = 2**20  # of a case, to which counts are told apart


def log_evidence(alpha: Any, beta: Any, wins: Any, losses: Any) -> Any:
    """The log chance, under Beta(alpha, beta), of some wins and losses in a given order."""
    size = alpha + beta
    after = gammaln(alpha + wins) + gammaln(beta + losses) - gammaln(size + (wins + losses))
    return after - (gammaln(alpha) + gammaln(beta) - gammaln(size))


def table_log_evidence(alpha: Floats, beta: Floats, wins: Floats, losses: Floats) -> Floats:
    """`log_evidence` summed over the last two axes of tables (..., table, group, offer)."""
    if alpha.ndim > 3 or losses.shape[-3] > 1:
        return np.asarray(log_evidence(alpha, beta, wins, losses).sum(axis=(-2, -1)))
    # All studies share these tables, and in thin cells most of their counts are the same too.
    evidence = _log_rising(alpha, wins) + _log_rising(beta, losses)
    return evidence - _log_rising(alpha + beta, wins + losses)


def _log_rising(start: Floats, counts: Floats) -> Floats:
    """Σ log Γ(start + count) / Γ(start) over the cells, with each cell's equal counts done once."""
    counts = counts.reshape(*counts.shape[:-3], -1)
    used = counts.any(axis=tuple(range(counts.ndim - 1)))  # the other cells add nothing
    by_cell, counts, cells = start.reshape(len(start), -1).T[used], counts[..., used], used.sum()
    keys = (counts * _PARTS).round().astype(np.int64) * cells + np.arange(cells)
    same, distinct = pd.factorize(keys.ravel())
    terms = gammaln(by_cell[distinct % cells] + (distinct // cells / _PARTS)[:, None])
    return np.asarray(
        np.einsum("...ct->...t", terms[same.reshape(keys.shape)]) - gammaln(by_cell).sum(axis=0)
    )
