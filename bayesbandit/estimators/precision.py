"""How precisely a study's report will compare two offers, from its batches' sizes and chances."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.estimators.effects import MIN_OFFERS, MIN_OUTCOMES, Z
from bayesbandit.estimators.experiment import MOST_LEFT_OUT


def margins_of_error(
    invited: Floats, chances: Floats, rates: Floats, shares: Floats, reference: int
) -> Floats:
    """Half the 95% interval of each offer's contrast with the reference, for the population.

    `invited` is (study, batch, group), `chances` (study, batch, group, offer) and `rates` (study,
    group, offer). The batches are weighted as in `effects.aipw`. The margin (study, offer) is
    infinite where that gives no estimate.
    """
    both = np.stack([chances, np.broadcast_to(chances[..., [reference]], chances.shape)])
    possible = (both > 0).all(axis=0)
    inverse = possible / np.where(both > 0, both, 1)
    weight = possible / np.sqrt(np.maximum(inverse.sum(axis=0), 1))
    total = (invited[..., None] * weight).sum(axis=1)  # (study, group, offer)
    squared_weights = (invited[..., None] * weight**2 * inverse).sum(axis=2)
    one_over_size = squared_weights / np.maximum(total, 1e-9) ** 2

    covered = shares[:, None] * (total > 0)
    squares = (covered / np.maximum(covered.sum(axis=1, keepdims=True), 1e-9)) ** 2
    spread = rates * (1 - rates)
    variance = squares * (one_over_size[0] * spread + one_over_size[1] * spread[..., [reference]])
    fewest = 1 / np.maximum((squares * one_over_size).sum(axis=2).max(axis=0), 1e-12)
    completes = np.einsum("sbg,sbgo,sgo->s", invited, chances, rates)
    rate = (completes / np.maximum(invited.sum(axis=(1, 2)), 1))[:, None]
    enough = (fewest >= MIN_OFFERS) & (fewest * np.minimum(rate, 1 - rate) >= MIN_OUTCOMES)
    enough &= covered.sum(axis=1) >= 1 - MOST_LEFT_OUT
    return np.where(enough, Z * np.sqrt(variance.sum(axis=1)), np.inf)
