"""The PyMC model: the one definition of what is sampled."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayesbandit.wta.design import SCALARS, Arrays, Design
from bayesbandit.wta.equations import log_odds, raw_sd


def build_model(design: Design) -> Any:
    """Build the ``pm.Model``. Every size comes from its data, so the graph fits any design."""
    coords = {"term": design.spread_names, "level": design.coefficient_names}
    with pm.Model(coords=coords, check_bounds=False) as model:
        data: Any = Arrays(*(pm.Data(*item) for item in design.arrays._asdict().items()))
        baseline, effect, log_midpoint, jump_logit, log_steepness = (
            pm.Normal(name, data.prior_mean[place], data.prior_sd[place])
            for place, name in enumerate(SCALARS)
        )
        spread = pm.HalfNormal(
            "spread", data.spread_scale, shape=data.spread_scale.shape, dims="term"
        )

        sd = pt.concatenate([spread, data.fixed_sd])[data.free_term]
        stretch = raw_sd(pt, sd, data.information)
        free = pm.Normal("raw", 0, stretch, shape=data.information.shape) * sd / stretch
        nothing = pt.zeros(data.balance.shape)
        block_sum = nothing[data.free_block].inc(free)
        coefficient = pm.Deterministic(
            "coefficient",
            (data.balance * block_sum[data.closing])[data.free_coefficient].inc(free),
            dims="level",
        )

        cells = data.paid.shape[0]
        shift = pt.zeros((3 * cells,))[data.entry_slot].inc(
            coefficient[data.entry_coefficient] * data.entry_weight
        )
        logit = log_odds(
            pt,
            data.paid,
            data.log_amount,
            baseline + shift[:cells],
            effect + shift[cells : 2 * cells],
            log_midpoint + shift[2 * cells :],
            jump_logit,
            log_steepness,
        )
        pm.Binomial("response", n=data.trials, logit_p=logit, observed=data.completes)
    return model
