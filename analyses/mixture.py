"""The warm start's Beta mixture against the forecast that it stands for."""

import numpy as np
from common import PANEL, THORNTON, show

import bayesbandit as bb

rows = []
for name, columns in [("panel", PANEL), ("thornton", THORNTON)]:
    fit = bb.fit_wta(bb.example_data(name), **columns, seed=1)
    forecast = fit.forecast().values.reshape(4000, -1)
    pairs = np.triu_indices(forecast.shape[1], 1)
    for components in (1, 16):
        mixture = fit.warm_start(components=components).without_vague()
        draws = mixture.draw(100_000, seed=1).reshape(100_000, -1)
        gaps = [
            mixture.quantile(q).ravel() - np.quantile(forecast, q, axis=0)
            for q in (0.05, 0.5, 0.95)
        ]
        rows.append(
            {
                "data": name,
                "components": components,
                "largest gap in means": abs(mixture.mean.ravel() - forecast.mean(axis=0)).max(),
                "in quantiles": np.abs(gaps).max(),
                "mean correlation": np.corrcoef(draws.T)[pairs].mean(),
                "the forecast's": np.corrcoef(forecast.T)[pairs].mean(),
            }
        )
show(rows)
