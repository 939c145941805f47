"""Which conclusions rest on the prior? ArviZ's power-scaling, read in plain words."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit.wta.checks.diagnostics import Check, known_arviz_warnings
from bayesbandit.wta.model.design import ModelData
from bayesbandit.wta.model.equations import EFFECTS

THRESHOLD = 0.05  # of Kallioinen, Paananen, Bürkner and Vehtari (2023)
RESTS_ON_PRIOR = "This conclusion rests on the prior, not your data."
CONFLICT = (
    "The prior and your data both move this conclusion, and may disagree (a potential prior-data "
    "conflict). See whether a wider prior changes it."
)


class Conclusion(NamedTuple):
    """Something that a fit says."""

    name: str
    statement: str  # a sentence, with its figure
    draws: xr.DataArray


def log_prior(posterior: xr.Dataset, model_data: ModelData) -> xr.Dataset:
    """The top-level priors' log densities, up to constants. Pooling itself is not scaled."""
    data = model_data.arrays
    densities, (df,) = {}, data.effect_df
    for name, mean, sd in zip(model_data.scalars, data.prior_mean, data.prior_sd, strict=True):
        square = ((posterior[name] - mean) / sd) ** 2
        densities[name] = -(df + 1) / 2 * np.log1p(square / df) if name in EFFECTS else -square / 2
    densities["spread"] = -0.5 * (posterior.spread / data.spread_scale) ** 2
    fixed = data.free_term.astype(int) - len(data.spread_scale)
    block_sd = np.full(len(data.reflection), np.inf)
    block_sd[data.free_block[fixed >= 0]] = data.fixed_sd[fixed[fixed >= 0]]
    sd = block_sd[data.block_end]
    unpooled = posterior.coefficient[..., np.isfinite(sd)] / sd[np.isfinite(sd)]
    densities["coefficient"] = -0.5 * (unpooled**2).sum("level")
    return xr.Dataset(densities)


def power_scaling(trace: xr.DataTree, conclusions: list[Conclusion]) -> pd.DataFrame:
    """How far each conclusion moves when the prior, or the data, count a little more or less."""
    import arviz_stats

    total = trace["log_likelihood"]["response"].sum("cell", dtype=float, skipna=False)
    scaled = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({each.name: each.draws for each in conclusions}),
            "log_prior": trace["log_prior"].to_dataset(),
            "log_likelihood": total.to_dataset(),
        }
    )
    with known_arviz_warnings():
        prior, data = (arviz_stats.psense(scaled, group=part) for part in ("prior", "likelihood"))
    rows = [(name, float(prior[name]), float(data[name]), said) for name, said, _ in conclusions]
    table = pd.DataFrame(rows, columns=["conclusion", "prior", "data", "statement"])
    return table.assign(reading=list(map(_reading, table.prior, table.data)))


def _reading(prior: float, data: float) -> str:
    """The diagnosis of ArviZ's `psense_summary`."""
    if prior < THRESHOLD:
        return "This conclusion hardly depends on the prior."
    return RESTS_ON_PRIOR if data < THRESHOLD else CONFLICT


def doubts_in(table: pd.DataFrame) -> list[str]:
    """Each conclusion that the prior moves, and then what to make of it."""
    moved = table[table.prior >= THRESHOLD]
    return list(moved.statement + " " + moved.reading)


def sensitivity_check(table: pd.DataFrame) -> Check:
    sentence = " ".join(doubts_in(table))
    return Check(
        "prior sensitivity",
        "note" if sentence else "pass",
        float(table.prior.max()),
        sentence
        or "No main conclusion rests on the prior, or shows it in conflict with your data.",
    )
