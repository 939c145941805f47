"""Final weights: raked to the targets and, if asked, trimmed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.study.targets import Targets

_MOST_ROUNDS = 200
_SETTLED = 1e-7
_LEAST = 1e-12  # margins that cannot be met drive some weights toward zero


def raked_weights(
    targets: Targets, group: Ints, start: Floats, trim: float | None = None
) -> Floats:
    """Weights that average 1, for completes in these groups with these starting weights.

    Trimming undoes some of the raking, and raking some of the trimming, so they take turns. If
    both cannot hold, the trimming does.
    """
    weights = start
    for _ in range(_MOST_ROUNDS):
        mass = np.bincount(group, weights, len(targets.size))
        factors = targets.raked(mass) / np.where(mass > 0, mass, 1)
        before, weights = weights, np.maximum(weights * factors[group] * len(weights), _LEAST)
        if trim is None:
            break
        weights = _capped(weights, trim)
        if np.allclose(weights, before, rtol=_SETTLED, atol=0):
            break
    return weights


def _capped(weights: Floats, most: float) -> Floats:
    """Cut weights down to `most`, and raise the others in proportion to keep their sum."""
    largest_first, cut = np.sort(weights)[::-1], np.arange(len(weights))
    scale = (weights.sum() - most * cut) / largest_first[::-1].cumsum()[::-1]
    enough = scale * largest_first <= most * (1 + 1e-12)
    return np.minimum(weights * scale[enough.argmax()], most) if len(weights) else weights


def effective_size(weights: NDArray[Any]) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0.0
