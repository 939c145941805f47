"""Which conclusions rest on the prior? ArviZ's power-scaling, read in plain words."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit.wta.diagnostics import Check, known_arviz_warnings
from bayesbandit.wta.model_data import ModelData

THRESHOLD = 0.05  # of Kallioinen, Paananen, Bürkner and Vehtari (2023)
RESTS_ON_PRIOR = "This conclusion rests on the prior, not your data."


def log_prior(posterior: xr.Dataset, model_data: ModelData) -> xr.Dataset:
    """The top-level priors' log densities, up to constants. Pooling itself is not scaled."""
    data = model_data.arrays
    densities = {
        name: -0.5 * ((posterior[name] - mean) / sd) ** 2
        for name, mean, sd in zip(model_data.scalars, data.prior_mean, data.prior_sd, strict=True)
    }
    densities["spread"] = -0.5 * (posterior.spread / data.spread_scale) ** 2
    fixed = data.free_term - len(data.spread_scale)
    block_sd = np.full(len(data.balance), np.inf)
    block_sd[data.free_block[fixed >= 0]] = data.fixed_sd[fixed[fixed >= 0]]
    sd = block_sd[data.closing]
    unpooled = posterior.coefficient[..., np.isfinite(sd)] / sd[np.isfinite(sd)]
    densities["coefficient"] = -0.5 * (unpooled**2).sum("level")
    return xr.Dataset(densities)


def power_scaling(trace: xr.DataTree, conclusions: dict[str, xr.DataArray]) -> pd.DataFrame:
    """How far each conclusion moves when the prior, or the data, count a little more or less."""
    import arviz_stats

    total = trace["log_likelihood"]["response"].sum("cell", dtype=float)
    scaled = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(conclusions),
            "log_prior": trace["log_prior"].to_dataset(),
            "log_likelihood": total.to_dataset(),
        }
    )
    with known_arviz_warnings():
        prior, data = (arviz_stats.psense(scaled, group=part) for part in ("prior", "likelihood"))
    rows = [(name, float(prior[name]), float(data[name])) for name in conclusions]
    table = pd.DataFrame(rows, columns=["conclusion", "prior", "data"])
    return table.assign(reading=list(map(_reading, table.prior, table.data)))


def _reading(prior: float, data: float) -> str:
    if prior < THRESHOLD:
        return "This conclusion hardly depends on the prior."
    if data < max(THRESHOLD, prior):
        return RESTS_ON_PRIOR
    return "The data lead this conclusion, but the prior also moves it."


def sensitivity_check(table: pd.DataFrame) -> Check:
    resting = table.conclusion[table.reading == RESTS_ON_PRIOR]
    sentence = " ".join(f"{name}: {RESTS_ON_PRIOR.lower()}" for name in resting)
    return Check(
        "prior sensitivity",
        "note" if sentence else "pass",
        float(table.prior.max()),
        sentence or "No main conclusion rests on the prior rather than on your data.",
    )
