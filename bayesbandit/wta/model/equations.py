"""The model's arithmetic, written once for PyTensor and NumPy alike (`xp` is either)."""

from collections.abc import Collection, Mapping
from typing import Any

CURVE = ("effect", "log_midpoint", "jump_logit", "log_steepness")  # the scalars of each part
FOLLOW_UP = ("noticing_logit", "second_contact")  # the scalars of a model with follow-ups
EFFECT_PER_BASELINE = "effect_per_baseline"  # a scalar, unless `ModelPriors.link_sd` is 0
EFFECTS = ("effect", "prepaid_effect")
# The scalars that vary by group, wave and so on. Terms name them by these keys.
TARGETS = {
    "baseline": "baseline",
    "effect": "effect",
    "midpoint": "log_midpoint",
    "prepaid effect": "prepaid_effect",
    "second contact": "second_contact",
}
# The kinds of unique row: by all but the offer, by group and offer, and by wave and amount.
CONTEXT, CURVE_POINT, WAVE_AMOUNT = "context", "curve point", "wave and amount"

type Shift = tuple[str, str]  # a scalar and a kind of unique row: what the terms add to it at each


def list_shifts(scalars: Collection[str]) -> list[Shift]:
    """The shifts of a model with these scalars.

    That of `EFFECT_PER_BASELINE` is how far a group's baseline lies from the common one.
    """
    by_context = ["baseline", *EFFECTS, "second_contact", EFFECT_PER_BASELINE]
    return [
        *((name, CONTEXT) for name in by_context if name in scalars),
        ("log_midpoint", CURVE_POINT),
        ("baseline", CURVE_POINT),
        ("baseline", WAVE_AMOUNT),
    ]


def log_odds(
    xp: Any,
    scalars: Mapping[str, Any],
    shifts: Mapping[Shift, Any],
    offers: Any,
    inverse: Mapping[str, Any],
) -> Any:
    """The log-odds of a complete, for each row as a first offer.

    `offers` has the arrays of `design.Parts` for the curve points, and `inverse` has each row's
    index among the unique rows of each kind.
    """
    context, point = inverse[CONTEXT], inverse[CURVE_POINT]

    def effect(name: str) -> Any:
        value = scalars[name] + shifts[name, CONTEXT]
        # The same gain in points is more log-odds for a group that seldom responds. Pooled
        # without this link, such a group's effect would be pulled toward the others'.
        if EFFECT_PER_BASELINE in scalars:
            value = value + scalars[EFFECT_PER_BASELINE] * shifts[EFFECT_PER_BASELINE, CONTEXT]
        return value

    log_midpoint = scalars["log_midpoint"] + shifts["log_midpoint", CURVE_POINT]
    curve = {**scalars, "log_midpoint": log_midpoint}
    lift = (
        effect("effect")[context]
        * dose_response(xp, curve, "", offers.paid, offers.log_amount)[point]
    )
    if "overlap" in scalars:
        gift_share = dose_response(xp, curve, "prepaid_", offers.prepaid, offers.log_prepaid)
        gift = effect("prepaid_effect")[context] * gift_share[point]
        lift = combine_lifts(xp, lift, gift, scalars["overlap"])
    baseline = (scalars["baseline"] + shifts["baseline", CONTEXT])[context]
    off_the_curve = (
        shifts["baseline", CURVE_POINT][point]
        + shifts["baseline", WAVE_AMOUNT][inverse[WAVE_AMOUNT]]
    )
    return baseline + off_the_curve + lift


def inverse_logit(xp: Any, logit: Any) -> Any:
    """The inverse of the log-odds. NumPy does this several times faster than SciPy's `expit`."""
    return 1 / (1 + xp.exp(xp.minimum(-logit, 700)))


def combine_lifts(xp: Any, promise: Any, gift: Any, overlap: Any) -> Any:
    """The lift in log-odds of an offer whose parts would each have these lifts alone."""
    # Some of the people whom a gift wins over would have come for the promise in any event.
    # They are at most the smaller of the two lifts, of which this is a smooth version.
    smaller = promise * gift / xp.sqrt(promise**2 + gift**2 + 0.01)
    return promise + gift - overlap * smaller


def dose_response(
    xp: Any, values: Mapping[str, Any], prefix: str, paid: Any, log_amount: Any
) -> Any:
    """The share of a part's effect that an amount brings: jump + (1 − jump) × Hill(amount), or 0.

    Amounts are in units of the largest one tested, and the Hill curve is scaled to 1 there. The
    effect is then something the data saw, not an asymptote that trades off against the midpoint.
    """
    steepness = xp.exp(values[f"{prefix}log_steepness"])
    at_top = xp.exp(steepness * values[f"{prefix}log_midpoint"])
    power = xp.exp(steepness * log_amount)
    hill = power * (1 + at_top) / (power + at_top)
    jump = inverse_logit(xp, values[f"{prefix}jump_logit"])
    return paid * (jump + (1 - jump) * hill)


def follow_up_log_odds(
    xp: Any, passed: Any, raised: Any, noticing_logit: Any, second_contact: Any
) -> Any:
    """The log-odds of a complete, for someone who has let a first offer pass.

    `passed` and `raised` are the log-odds of the two offers, had each been a first one. A rate is
    the chance of noticing a contact times the share who find the offer enough. Those who noticed
    the first and found it enough have gone, and the rest get a fresh chance to notice.
    """
    before, now, noticing = (inverse_logit(xp, logit) for logit in (passed, raised, noticing_logit))
    noticing = xp.maximum(noticing, xp.maximum(before, now))  # whoever answers has noticed
    won = now - noticing * xp.minimum(before, now)
    lost = 1 - before - won
    return xp.log(xp.maximum(won, 1e-12) / xp.maximum(lost, 1e-12)) + second_contact
