"""The model's arithmetic, written once for PyTensor and NumPy alike (`xp` is either)."""

from typing import Any


def log_odds(
    xp: Any,
    paid: Any,
    log_amount: Any,
    baseline: Any,
    effect: Any,
    log_midpoint: Any,
    jump_logit: Any,
    log_steepness: Any,
) -> Any:
    """baseline + effect × (jump + (1 − jump) × Hill(amount)), or the baseline if nothing is paid.

    Amounts are in units of the largest one tested, and the Hill curve is scaled to 1 there. The
    effect is then something the data saw, not an asymptote that trades off against the midpoint.
    """
    steepness = xp.exp(log_steepness)
    at_top = xp.exp(steepness * log_midpoint)
    power = xp.exp(steepness * log_amount)
    hill = power * (1 + at_top) / (power + at_top)
    jump = 1 / (1 + xp.exp(-jump_logit))
    return baseline + effect * paid * (jump + (1 - jump) * hill)


def raw_sd(xp: Any, sd: Any, information: Any) -> Any:
    """The prior sd of a coefficient as the sampler sees it.

    With little information this is 1, the non-centred form. With much it grows with `sd`, the
    centred form. The model is the same either way, but the sampler meets no funnel.
    """
    return xp.sqrt(1 + sd * sd * information)
