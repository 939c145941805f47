"""What the model assumes before it sees data."""

from dataclasses import asdict, dataclass

from bayesbandit._util.checks import number

NORMAL_DF = 1000.0  # a Student t with this many degrees of freedom is as good as a Normal


@dataclass(frozen=True)
class ModelPriors:
    """Priors of the hierarchical model. None depends on the currency unit.

    A ``_mean`` and ``_sd`` pair is a Normal prior. A ``_spread`` is the scale of a half-Normal
    prior on a standard deviation, which the data then estimate. Baseline and effect are in
    log-odds.

    Parameters
    ----------
    baseline_mean, baseline_sd : float
        Response with no payment.
    effect_mean, effect_sd, effect_df : float
        What the largest tested amount adds. This is a Student t, so that the data can overrule it
        where money does far more than usual; with `effect_df` at 1,000 it is a Normal.
    jump_mean, jump_sd : float
        Log-odds of the share of that effect which any payment at all brings.
    midpoint_sd : float
        Log of the amount at which returns are half used up, about the median amount paid.
    steepness_sd : float
        Log of the Hill exponent, about 0. Above 0 the curve has a threshold.
    group_spread, group_effect_spread, group_midpoint_spread : float
        How groups differ in baseline, effect and log midpoint.
    link_sd : float
        How much a group's effect changes with each unit of its baseline. 0 leaves that out.
    wave_spread, wave_effect_spread : float
        How waves differ in baseline and effect.
    interaction_spread : float
        Group by wave, and group column by group column.
    amount_spread : float
        How an amount leaves the smooth curve in every wave.
    shape_spread : float
        How an amount moves along the curve, in log amounts, as at a threshold. 0 leaves that out.
    arm_spread : float
        How an amount leaves it in one wave, or in one group.
    covariate_sd, covariate_effect_spread : float
        What a covariate does to baseline and effect, per standard deviation or category.
    timing_sd : float
        What prepaying or promising does to the effect.
    overlap_mean, overlap_sd : float
        Where an offer has both parts, about the share of the smaller part's effect that is lost.
        The prepaid part's own curve has the same priors as the promise's.
    cluster_spread, cluster_effect_spread : float
        How clusters differ in baseline and effect.
    batch_sd : float
        Drift between the batches of a wave.
    noticing_mean, noticing_sd : float
        Log-odds of the chance that someone notices a contact. The higher it is, the less a
        reminder brings.
    second_contact_sd : float
        How a follow-up's log-odds differ from what the curve and that chance imply.
    """

    baseline_mean: float = -1.0
    baseline_sd: float = 2.0
    effect_mean: float = 0.5
    effect_sd: float = 1.0
    jump_mean: float = -1.0
    jump_sd: float = 1.2
    midpoint_sd: float = 1.2
    steepness_sd: float = 0.35
    group_spread: float = 0.75
    group_effect_spread: float = 0.5
    group_midpoint_spread: float = 0.3
    wave_spread: float = 0.5
    wave_effect_spread: float = 0.3
    interaction_spread: float = 0.2
    amount_spread: float = 0.15
    arm_spread: float = 0.1
    covariate_sd: float = 0.75
    covariate_effect_spread: float = 0.2
    timing_sd: float = 0.5
    batch_sd: float = 0.5
    overlap_mean: float = 0.4
    overlap_sd: float = 0.3
    noticing_mean: float = 0.5
    noticing_sd: float = 1.0
    second_contact_sd: float = 0.3
    effect_df: float = 3.0
    link_sd: float = 0.4
    shape_spread: float = 1.0
    cluster_spread: float = 0.75
    cluster_effect_spread: float = 0.3

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least, most = _bounds(name)
            object.__setattr__(self, name, number(value, f"The prior {name}", least, most))


def _bounds(name: str) -> tuple[float, float]:
    if name.endswith("_df"):
        return 1, NORMAL_DF
    if name.endswith("_mean"):
        return -20, 20
    can_be_left_out = name in ("link_sd", "shape_spread")
    return (0 if can_be_left_out else 1e-4), 20
