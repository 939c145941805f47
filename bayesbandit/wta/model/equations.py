"""The model's arithmetic, written once for PyTensor and NumPy alike (`xp` is either)."""

from collections.abc import Collection, Mapping
from typing import Any

CURVE = ("effect", "log_midpoint", "jump_logit", "log_steepness")
ONE_PART = ("baseline", *CURVE)
TWO_PARTS = (*ONE_PART, *(f"prepaid_{name}" for name in CURVE), "overlap")
FOLLOW_UP = ("noticing_logit", "second_contact")  # added to either where the data have follow-ups
LINK = "effect_per_baseline"  # added to either, except in fits of format 1
EFFECTS = ("effect", "prepaid_effect")
# The scalars that vary by group, wave and so on. Terms name them by these keys.
TARGETS = {
    "baseline": "baseline",
    "effect": "effect",
    "midpoint": "log_midpoint",
    "prepaid effect": "prepaid_effect",
    "second contact": "second_contact",
}
# Rows can be alike in three ways, which `patterns.patterns_of` finds.
SETTING, CURVE_POINT, ARM = "setting", "curve point", "arm"

type Shift = tuple[str, str]  # what the terms add to a scalar, for each pattern of one kind


def shifts_of(scalars: Collection[str]) -> list[Shift]:
    """The shifts of a model with these scalars. That of `LINK` is a group's own baseline."""
    by_setting = ["baseline", *EFFECTS, "second_contact", LINK]
    return [
        *((name, SETTING) for name in by_setting if name in scalars),
        ("log_midpoint", CURVE_POINT),
        ("baseline", CURVE_POINT),
        ("baseline", ARM),
    ]


def log_odds(
    xp: Any,
    scalars: Mapping[str, Any],
    shifts: Mapping[Shift, Any],
    offers: Any,
    pattern: Mapping[str, Any],
) -> Any:
    """The log-odds of a complete, for each row.

    `offers` has the arrays of `model_data.Parts` for the curve points, and `pattern` has each
    row's place among the patterns of each kind.
    """
    setting, point = pattern[SETTING], pattern[CURVE_POINT]

    def effect(name: str) -> Any:
        own = scalars[name] + shifts[name, SETTING]
        # The same gain in points is more log-odds for a group that seldom responds. Pooled
        # without this link, such a group's effect would be pulled toward the others'.
        return own + scalars[LINK] * shifts[LINK, SETTING] if LINK in scalars else own

    curve = {
        **scalars,
        "log_midpoint": scalars["log_midpoint"] + shifts["log_midpoint", CURVE_POINT],
    }
    lift = effect("effect")[setting] * rise(xp, curve, "", offers.paid, offers.log_amount)[point]
    if "overlap" in scalars:
        gift_rise = rise(xp, curve, "prepaid_", offers.prepaid, offers.log_prepaid)
        gift = effect("prepaid_effect")[setting] * gift_rise[point]
        lift = both_parts(xp, lift, gift, scalars["overlap"])
    baseline = (scalars["baseline"] + shifts["baseline", SETTING])[setting]
    off_the_curve = shifts["baseline", CURVE_POINT][point] + shifts["baseline", ARM][pattern[ARM]]
    return baseline + off_the_curve + lift


def rate_of(xp: Any, logit: Any) -> Any:
    """The inverse of the log-odds. NumPy does this several times faster than SciPy's `expit`."""
    return 1 / (1 + xp.exp(xp.minimum(-logit, 700)))


def both_parts(xp: Any, promise: Any, gift: Any, overlap: Any) -> Any:
    """The lift in log-odds of an offer whose parts would each have these lifts alone."""
    # Some of the people whom a gift wins over would have come for the promise in any event.
    # They are at most the smaller of the two lifts, of which this is a smooth version.
    smaller = promise * gift / xp.sqrt(promise**2 + gift**2 + 0.01)
    return promise + gift - overlap * smaller


def rise(xp: Any, values: Mapping[str, Any], prefix: str, paid: Any, log_amount: Any) -> Any:
    """The share of a part's effect that an amount brings: jump + (1 − jump) × Hill(amount), or 0.

    Amounts are in units of the largest one tested, and the Hill curve is scaled to 1 there. The
    effect is then something the data saw, not an asymptote that trades off against the midpoint.
    """
    steepness = xp.exp(values[f"{prefix}log_steepness"])
    at_top = xp.exp(steepness * values[f"{prefix}log_midpoint"])
    power = xp.exp(steepness * log_amount)
    hill = power * (1 + at_top) / (power + at_top)
    jump = rate_of(xp, values[f"{prefix}jump_logit"])
    return paid * (jump + (1 - jump) * hill)


def follow_up_log_odds(
    xp: Any, passed: Any, raised: Any, noticing_logit: Any, second_contact: Any
) -> Any:
    """The log-odds of a complete, for someone who has let a first offer pass.

    `passed` and `raised` are the log-odds of the two offers, had each been a first one. A rate is
    the chance of noticing a contact times the share who find the offer enough. Those who noticed
    the first and found it enough have gone, and the rest get a fresh chance to notice.
    """
    before, now, noticing = (rate_of(xp, each) for each in (passed, raised, noticing_logit))
    noticing = xp.maximum(noticing, xp.maximum(before, now))  # whoever answers has noticed
    won = now - noticing * xp.minimum(before, now)
    lost = 1 - before - won
    return xp.log(xp.maximum(won, 1e-12) / xp.maximum(lost, 1e-12)) + second_contact
