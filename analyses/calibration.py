"""Simulation-based calibration: the truth's rank among the draws should be uniform.

PyMC draws parameters and data from the default priors, and `fit_wta` is then fitted to each.
"""

import numpy as np
import pymc as pm
from common import COUNTS, cells, save, show
from matplotlib.figure import Figure
from scipy.stats import chisquare, halfnorm

import bayesbandit as bb
from bayesbandit.wta.model.design import lay_out_model

FITS, BINS, THINNED = 200, 10, 199
SCALARS = [
    "baseline",
    "effect",
    "log_midpoint",
    "jump_logit",
    "log_steepness",
    "effect_per_baseline",
]

data = cells(4, ["a", "b", "c"], [0, 2, 5, 10, 20], 80)
template = bb.fit_wta(data.assign(completed=20), **COUNTS, wave="wave", seed=1)
model = template.model
layout = lay_out_model(template.cells, template.priors)
variables = [*SCALARS, "spread", "coefficient"]
*truths, responses = pm.draw(
    [model[name] for name in [*variables, "response"]], FITS, random_seed=1
)
names = [*SCALARS, *(f"sd: {term}" for term in layout.spread_names), *layout.coefficient_names]
truths = np.column_stack(truths)

ranks, failed = [], 0
for seed, (truth, completed) in enumerate(zip(truths, responses, strict=True)):
    fit = bb.fit_wta(data.assign(completed=completed), **COUNTS, wave="wave", seed=seed)
    failed += not fit.diagnostics().ok
    found = fit.response_curves.predictor
    coefficients = dict(zip(found.indices, found.coefficients, strict=True))
    left_out = np.zeros(found.draws)  # a fit can do without the term for a threshold
    draws = np.column_stack(
        [
            *(found.scalars[name] for name in SCALARS),
            *(found.spreads.get(name, left_out) for name in layout.spread_names),
            *(coefficients.get(name, left_out) for name in layout.coefficient_names),
        ]
    )
    ranks.append((draws[::20][:THINNED] < truth).sum(axis=0))

ranks = np.array(ranks)
counts = np.array(
    [np.bincount(column * BINS // (THINNED + 1), minlength=BINS) for column in ranks.T]
)
p_values = chisquare(counts, axis=1).pvalue
top = len(SCALARS) + len(layout.spread_names)
show({"parameter": names[:top], "p": p_values[:top]})
print(f"{FITS} fits, {failed} of which failed a check.")
print(f"{(p_values < 0.05).sum()} of {len(names)} parameters have p < 0.05.")
print(f"The least p is {p_values.min():.4f}.")
# Where the data say little, the ranks can be no more even than the true values happen to be.
of_threshold = truths[:, names.index("sd: midpoint by amount")] / template.priors.shape_spread
tenths = np.bincount((halfnorm.cdf(of_threshold) * BINS).astype(int), minlength=BINS)
print(f"Against their prior, the threshold's true spreads have p = {chisquare(tenths).pvalue:.4f}.")
print(f"90% intervals cover {((ranks >= 10) & (ranks < 190)).mean():.3f}.")

figure = Figure((12, 6), layout="constrained")
for index, name in enumerate(names[:top]):
    axes = figure.add_subplot(4, 5, index + 1)
    error = 2.58 * np.sqrt(FITS / BINS * (1 - 1 / BINS))
    axes.axhspan(FITS / BINS - error, FITS / BINS + error, color="#dddddd")
    axes.bar(range(BINS), counts[index], color="#1f5f8b")
    axes.set(xticks=[], yticks=[])
    axes.set_title(name.replace("group column ", ""), fontsize=9)
figure.supxlabel(
    "Rank of the truth among the draws; the band holds 99% of uniform counts", fontsize=10
)
save(figure, "calibration")
