"""The PyMC model: the one definition of what is sampled."""

from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayesbandit.wta.model.design import Arrays, ModelData
from bayesbandit.wta.model.equations import (
    ARM,
    CURVE_POINT,
    EFFECTS,
    SETTING,
    follow_up_log_odds,
    log_odds,
    shifts_of,
)


def own_settings() -> Any:
    """Set aside the user's PyTensor settings that must not reach compiled code, which is kept.

    With fast maths, code that is read from disk would round unlike the same just compiled.
    """
    return pytensor.config.change_flags(floatX="float64", numba__cache=False, numba__fastmath=False)


def build_model(model_data: ModelData) -> Any:
    """Build the ``pm.Model``. Every size comes from its data, so one graph fits any data."""
    coords = {"term": model_data.spread_names, "level": model_data.coefficient_names}
    with own_settings(), pm.Model(coords=coords, check_bounds=False) as model:
        data: Any = Arrays(*(pm.Data(*item) for item in model_data.arrays._asdict().items()))
        values = {}
        for place, name in enumerate(model_data.scalars):
            mean, sd = data.prior_mean[place], data.prior_sd[place]
            if name in EFFECTS:
                values[name] = pm.StudentT(name, data.effect_df[0], mu=mean, sigma=sd)
            else:
                values[name] = pm.Normal(name, mean, sd)
        spread = pm.HalfNormal(
            "spread", data.spread_scale, shape=data.spread_scale.shape, dims="term"
        )

        sd = pt.concatenate([spread, data.fixed_sd])[data.free_term]
        free = pm.Normal("raw", 0, 1, shape=data.free_term.shape) * sd
        nothing = pt.zeros(data.balance.shape)
        block_sum = nothing[data.free_block].inc(free)
        coefficient = pm.Deterministic(
            "coefficient",
            (data.balance * block_sum[data.closing])[data.free_coefficient].inc(free),
            dims="level",
        )

        # The terms' coefficients shift some of the scalars.
        names = shifts_of(model_data.scalars)
        slots = pt.zeros((data.shift_sizes.sum(),))[data.entry_slot].inc(
            coefficient[data.entry_coefficient] * data.entry_weight
        )
        shifts = dict(
            zip(names, pt.split(slots, data.shift_sizes, n_splits=len(names)), strict=True)
        )
        pattern = {SETTING: data.setting, CURVE_POINT: data.curve_point, ARM: data.arm}
        logit = log_odds(pt, values, shifts, data, pattern)
        if "second_contact" in values:
            cells, again = data.trials.shape[0], data.follow_ups
            second_contact = values["second_contact"] + shifts["second_contact", SETTING]
            own = follow_up_log_odds(
                pt,
                logit[cells:],
                logit[again],
                values["noticing_logit"],
                second_contact[data.setting[again]],
            )
            logit = logit[:cells][again].set(own)
        logit = pm.Deterministic("log_odds", logit)
        pm.Binomial("response", n=data.trials, logit_p=logit, observed=data.completes)
    return model
