"""Fit the hierarchical model to past waves."""

import gc
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.special import gammaln, xlog1py, xlogy

from bayesbandit._util.checks import settled_seed, whole_number
from bayesbandit._util.display import log
from bayesbandit._util.errors import argument
from bayesbandit.wta.data.cells import Cells, check_informative
from bayesbandit.wta.data.reading import read_waves
from bayesbandit.wta.data.sources import Waves
from bayesbandit.wta.diagnostics import log_prior
from bayesbandit.wta.model.design import ModelData, lay_out_model
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.model.variables import name_terms
from bayesbandit.wta.posterior.fit import Fit
from bayesbandit.wta.posterior.queries import fixed_columns
from bayesbandit.wta.posterior.storage import describe

if TYPE_CHECKING:
    from bayesbandit.wta.sampler.adaptation import AdaptationState

DRAWS = 1000


def fit_wta(
    data: Waves,
    *,
    priors: ModelPriors | None = None,
    seed: int | None = None,
    draws: int = DRAWS,
    allow_weak: bool = False,
    progress: bool = True,
    **columns: Any,
) -> Fit:
    """Learn each group's willingness-to-accept curve from waves with randomised amounts.

    Parameters
    ----------
    data : path, pandas.DataFrame, Campaign or WaveFile, or a list of them
        A row per invited person, or counts, or a ledger.
    priors : ModelPriors, optional
    seed : int, optional
        The same seed and data give the same fit.
    draws : int
        Kept from each of four chains.
    allow_weak : bool
        Fit data in which the amount never varies within a wave. They inform the baseline only.
    progress : bool
    **columns
        `amount` and `response`, and optionally `trials`, `groups`, `wave`, `timing`,
        `prepaid`, `earlier`, `covariates`, `cluster` and the other parameters of `read_waves`.

    Returns
    -------
    Fit
        Returned even if its checks fail; see `Fit.diagnostics`.
    """
    cells = read_waves(data, **columns)
    check_informative(cells, allow_weak)
    priors, seed = priors or ModelPriors(), settled_seed(seed)
    trace, model_data = sample_posterior(cells, priors, seed, draws, progress)
    gc.collect()  # frees what the sampler left, before the largest arrays are made
    _add_posterior_predictive(trace, model_data, seed)
    describe(trace, cells, model_data.priors, seed)
    fit = Fit(trace)
    for failure in fit.diagnostics().failures:
        log.warning("This fit failed a check. %s", failure)
    return fit


def prior_curves(
    data: Waves, *, priors: ModelPriors | None = None, seed: int | None = None, **columns: Any
) -> xr.DataArray:
    """The curves that the priors allow, before any outcome is looked at.

    Takes the parameters of `fit_wta`. The data supply only the groups and amounts.

    Returns
    -------
    xarray.DataArray
        Rates for a new wave, (chain, draw, group, amount).
    """
    cells = read_waves(data, **columns)
    priors, seed = priors or ModelPriors(), settled_seed(seed)
    from bayesbandit.wta.sampler import sampling  # slow to import, so bad input is refused first

    model_data = lay_out_model(cells, priors).without_outcomes()
    trace = _with_names(sampling.sample(model_data, seed, DRAWS, progress=False), model_data)
    predictor = Predictor(trace["posterior"].to_dataset(), model_data, seed)
    return predictor.curves(
        list(cells.groups.values()), cells.menu(), fixed_columns(cells, None), new_wave=True
    )


def sample_posterior(
    cells: Cells,
    priors: ModelPriors,
    seed: int,
    draws: int,
    progress: bool,
    shared_state: "AdaptationState | None" = None,
) -> tuple[xr.DataTree, ModelData]:
    """The draws and their model, which drops the threshold term if the sampler calls for that.

    `shared_state` is a warm-up to start from, for a backtest's fold.
    """
    draws = whole_number(draws, argument("draws"), 20, 100_000)
    from bayesbandit.wta.sampler import sampling  # slow to import, so bad input is refused first

    model_data = lay_out_model(cells, priors)
    trace = sampling.sample(model_data, seed, draws, progress, shared_state)
    if sampling.needs_no_threshold(trace):
        log.info("The data show a smooth curve. Sampling again without allowing for a threshold.")
        del trace  # it is large
        return sample_posterior(
            cells, replace(priors, shape_spread=0), seed, draws, progress, shared_state
        )
    return _with_names(trace, model_data), model_data


def _with_names(trace: xr.DataTree, model_data: ModelData) -> xr.DataTree:
    flat = trace["posterior"].to_dataset()
    trace["log_prior"], trace["posterior"] = (
        log_prior(flat, model_data),
        name_terms(flat, model_data),
    )
    return trace


def _add_posterior_predictive(trace: xr.DataTree, model_data: ModelData, seed: int) -> None:
    """Add the groups that ArviZ needs for LOO and for predictive checks."""
    cells = model_data.cells
    predictor = Predictor(trace["posterior"].to_dataset(), model_data, seed)
    trials, completes = (cells.table[name].to_numpy()[:, None] for name in ("trials", "completes"))
    ways = gammaln(trials + 1) - gammaln(completes + 1) - gammaln(trials - completes + 1)
    # These two take most of a fit's memory, and seven digits are plenty.
    density = np.empty((predictor.draws, len(trials)), np.float32)
    replicas, rng = np.empty(density.shape, np.int32), np.random.default_rng(seed)
    for part, rate in predictor.rates(cells.table):
        n, y = trials[part], completes[part]
        density[:, part] = (ways[part] + xlogy(y, rate) + xlog1py(n - y, -rate)).T
        replicas[:, part] = rng.binomial(n, rate).T
    cell = {"cell": np.arange(len(trials))}
    coords = {name: trace["posterior"][name].values for name in ("chain", "draw")} | cell
    for group, values in [("log_likelihood", density), ("posterior_predictive", replicas)]:
        draws = values.reshape(*predictor.shape, -1)
        trace[group] = xr.Dataset({"response": (tuple(coords), draws)}, coords)
    trace["observed_data"] = xr.Dataset({"response": ("cell", completes.ravel())}, cell)
