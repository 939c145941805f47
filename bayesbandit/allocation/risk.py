"""The chance that the final bill passes the budget, if some more offers are made."""

import math

from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.setting import Setting
from bayesbandit.numerics.jit import Floats, kernel


@kernel
def overspend_chance(setting: Setting, outlook: Outlook, offers: Floats) -> float:
    """Exactly 0 only when overspending is impossible. `offers` is (group, amount)."""
    groups, amounts = offers.shape
    room, at_most = setting.budget - outlook.spent, outlook.at_most
    for group in range(groups):
        for amount in range(amounts):
            room -= offers[group, amount] * setting.per_invitation[amount]
            at_most += offers[group, amount] * setting.per_complete[amount]
    if at_most <= room:
        return 0.0
    if room < 0:
        return 1.0
    chance = 1e-300
    for part in range(len(outlook.beliefs.weights)):
        if outlook.beliefs.weights[part] > 0:
            mean, variance, third = _cumulants(setting, outlook, offers, part)
            chance += outlook.beliefs.weights[part] * _tail(room - mean, variance, third)
    return chance


@kernel
def _cumulants(
    setting: Setting, outlook: Outlook, offers: Floats, part: int
) -> tuple[float, float, float]:
    """Of what completes will cost, under one component: a sum of Beta-binomials."""
    mean = variance = third = shared = 0.0
    doubt = outlook.doubt
    for group in range(offers.shape[0]):
        for amount in range(offers.shape[1]):
            cell, price = (part, group, amount), setting.per_complete[amount]
            fresh = offers[group, amount] * outlook.reach[group]
            trials, late = fresh + outlook.waiting[group, amount], outlook.stragglers[group, amount]
            worth = outlook.beliefs.alpha[cell] + outlook.beliefs.beta[cell]
            rate = outlook.beliefs.alpha[cell] / worth
            scatter = trials * rate * (1 - rate) * (worth + trials) / (worth + 1)
            mean += price * (trials * rate + late)
            variance += price**2 * (scatter + late)
            third += price**3 * (
                scatter * (1 - 2 * rate) * (worth + 2 * trials) / (worth + 2) + late
            )
            doubt += price * fresh * rate * outlook.late_doubt
            # A component takes its cells as independent, but a prior that is too low in one cell
            # tends to be too low in all. Its errors add up, for as long as it has a say.
            a, b = setting.alpha[cell], setting.beta[cell]
            shared += price * trials * math.sqrt(a * b / (a + b + 1)) / worth
    # Delays can add far more than they can take away, so their doubt is skewed as an exponential.
    return mean, variance + shared**2 + doubt**2, third + 2 * doubt**3


@kernel
def _tail(excess: float, variance: float, third: float) -> float:
    """The upper tail of a shifted gamma with these cumulants (Wilson and Hilferty 1931)."""
    if variance <= 0:
        return 1.0 if excess < 0 else 0.0
    skew = min(max(third / variance**1.5, 1e-3), 4.0)
    cube = 1 + skew * excess / math.sqrt(variance) / 2
    if cube <= 0:
        return 1.0
    return math.erfc((6 / skew * (math.pow(cube, 1 / 3) - 1) + skew / 6) / math.sqrt(2)) / 2
