"""The PyMC model: the one definition of what is sampled."""

from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayesbandit.wta.model.design import Arrays, ModelData
from bayesbandit.wta.model.equations import (
    CONTEXT,
    CURVE_POINT,
    EFFECTS,
    WAVE_AMOUNT,
    follow_up_log_odds,
    list_shifts,
    log_odds,
)


def pytensor_settings() -> Any:
    """Set aside the user's PyTensor settings that must not reach compiled code, which is kept.

    With fast maths, code that is read from disk would round unlike the same just compiled.
    """
    return pytensor.config.change_flags(floatX="float64", numba__cache=False, numba__fastmath=False)


def build_model(model_data: ModelData) -> Any:
    """Build the ``pm.Model``. Every size comes from its data, so one graph fits any data."""
    coords = {"term": model_data.spread_names, "level": model_data.coefficient_names}
    with pytensor_settings(), pm.Model(coords=coords, check_bounds=False) as model:
        data: Any = Arrays(*(pm.Data(*item) for item in model_data.arrays._asdict().items()))
        values = {}
        for index, name in enumerate(model_data.scalars):
            mean, sd = data.prior_mean[index], data.prior_sd[index]
            if name in EFFECTS:
                values[name] = pm.StudentT(name, data.effect_df[0], mu=mean, sigma=sd)
            else:
                values[name] = pm.Normal(name, mean, sd)
        spread = pm.HalfNormal(
            "spread", data.spread_scale, shape=data.spread_scale.shape, dims="term"
        )

        sd = pt.concatenate([spread, data.fixed_sd])[data.free_term]
        free = pm.Normal("raw", 0, 1, shape=data.free_term.shape) * sd
        nothing = pt.zeros(data.reflection.shape)
        block_sum = nothing[data.free_block].inc(free)
        coefficient = pm.Deterministic(
            "coefficient",
            (data.reflection * block_sum[data.block_end])[data.free_coefficient].inc(free),
            dims="level",
        )

        # The terms' coefficients shift some of the scalars.
        names = list_shifts(model_data.scalars)
        slots = pt.zeros((data.shift_sizes.sum(),))[data.entry_slot].inc(
            coefficient[data.entry_coefficient] * data.entry_weight
        )
        shifts = dict(
            zip(names, pt.split(slots, data.shift_sizes, n_splits=len(names)), strict=True)
        )
        inverse = {
            CONTEXT: data.context,
            CURVE_POINT: data.curve_point,
            WAVE_AMOUNT: data.wave_amount,
        }
        logit = log_odds(pt, values, shifts, data, inverse)
        if "second_contact" in values:
            # After the cells' rows come those of the offers that the follow-ups had let pass.
            cells, again = data.trials.shape[0], data.follow_ups
            passed, raised, noticing = logit[cells:], logit[again], values["noticing_logit"]
            second_contact = values["second_contact"] + shifts["second_contact", CONTEXT]
            second_contact = second_contact[data.context[again]]
            logit = logit[:cells][again].set(
                follow_up_log_odds(pt, passed, raised, noticing, second_contact)
            )
        logit = pm.Deterministic("log_odds", logit)
        pm.Binomial("response", n=data.trials, logit_p=logit, observed=data.completes)
    return model
