"""Stand a mixture of Beta tables in for draws from a forecast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats
from bayesbandit.priors.prior import Prior

VAGUE_WEIGHT = 0.1
_KEPT_RATES = 200_000  # of the draws themselves, which bounds the size of a prior file
_BORROWED_DRAWS = 2  # so that a cluster of one draw still has a variance


def mixture_from_draws(draws: Floats, components: int, **about: Any) -> Prior:
    """Cluster draws (draw, group, amount), and match each cluster's means and variances.

    `about` holds the prior's other attributes, such as its groups and amounts.
    """
    draws = np.clip(draws, 1e-9, 1 - 1e-9)
    # On this scale sampling noise is the same at any rate, so clusters differ as data can tell.
    cluster = _k_means(np.arcsin(np.sqrt(draws)).reshape(len(draws), -1), components)
    members = [draws[cluster == label] for label in np.unique(cluster)]
    size = np.array([len(member) for member in members], dtype=float)[:, None, None]
    mean = np.array([member.mean(axis=0) for member in members])
    share = np.array([member.var(axis=0) for member in members]) / (mean * (1 - mean))
    typical = (size * share).sum(axis=0) / len(draws)
    share = (size * share + _BORROWED_DRAWS * typical) / (size + _BORROWED_DRAWS)
    concentration = 1 / np.clip(share, 1e-9, 0.5) - 1

    # The vague component keeps the forecast's mean, with hardly any conviction about it.
    overall = draws.mean(axis=0)
    vague = np.maximum(2, 0.5 / np.minimum(overall, 1 - overall))
    mean = np.concatenate([mean, [overall]])
    concentration = np.concatenate([concentration, [vague]])
    weights = np.append((1 - VAGUE_WEIGHT) * size.ravel() / len(draws), VAGUE_WEIGHT)
    alpha, beta = mean * concentration, (1 - mean) * concentration
    kept = int(np.clip(_KEPT_RATES // overall.size, 200, 1000))
    sample = draws[:: max(len(draws) // kept, 1)].round(5)
    return Prior(weights=weights, alpha=alpha, beta=beta, has_vague=True, forecast=sample, **about)


def _k_means(points: Floats, clusters: int) -> NDArray[np.intp]:
    """Lloyd's algorithm, started from equal slices by overall level so that it needs no seed."""
    cluster = points.mean(axis=1).argsort().argsort() * clusters // len(points)
    for _ in range(60):
        centres = np.array([points[cluster == label].mean(axis=0) for label in np.unique(cluster)])
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        if (nearest == cluster).all():
            break
        cluster = nearest
    return cluster
