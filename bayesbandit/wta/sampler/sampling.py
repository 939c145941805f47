"""Draw from the posterior until the draws pass their checks, or nothing more can be tried."""

import gc

import numpy as np
import xarray as xr

from bayesbandit._util.display import log
from bayesbandit.wta.diagnostics import sampler_checks
from bayesbandit.wta.model.design import ModelData
from bayesbandit.wta.model.terms import THRESHOLD
from bayesbandit.wta.model.variables import SAMPLE_DIMS, flat_posterior
from bayesbandit.wta.sampler import chains
from bayesbandit.wta.sampler.adaptation import AdaptationState, adapt
from bayesbandit.wta.sampler.reparameterisation import SamplerData

_TARGET_ACCEPTS = (0.9, 0.95, 0.99)  # the next is taken after a divergence, for smaller steps
_MOST_BLOCKS = 8  # that are thinned into one, so that a hard model needs no more room
_FAR_APART = 1.1  # an R-hat at which a first block is not worth keeping
_SMOOTH = 0.35  # the threshold term's spread, in log amounts. Its default prior's median is 0.67.


@chains.repeatable()
def sample(
    model_data: ModelData,
    seed: int,
    draws: int,
    progress: bool,
    shared_state: AdaptationState | None = None,
) -> xr.DataTree:
    """Sample a model, and return its posterior and sample_stats groups.

    The chains run a block at a time. One with a divergence is cut short and thrown away, and they
    go on with smaller steps. While the draws fail another check, more blocks are added. The last
    try runs in full, and is returned as it is. If the fit `needs_no_threshold`, the short block
    that showed it is returned, for the caller to start again.

    A backtest's fold starts from `shared_state`, the warm-up of the whole data, if that is
    compatible. Only divergences make it go on.
    """
    data = SamplerData.from_model(model_data)
    rng, targets_left = np.random.default_rng(seed), list(_TARGET_ACCEPTS)
    if shared_state and shared_state.is_compatible(data):
        state = shared_state
    else:
        state = chains.warm_up(data, rng, progress)
    task, has_burned_in = "Sampling" if progress else None, False
    earlier, blocks = None, 1  # draws that were sound but too few; and the next one's number
    while True:
        if not shared_state:
            gc.collect()  # a DataTree refers to itself, so only this frees earlier blocks' memory
        can_retry = len(targets_left) > 1
        kept = chains.run(data, state, rng, draws, task, can_retry, target_accept=targets_left[0])
        if earlier is not None and kept.params.shape[1] == draws:
            new = draws // blocks
            kept = chains.joined([earlier.thinned(draws - new), kept.thinned(new)], axis=1)
        trace, earlier = _as_trace(kept, data), None
        if kept.stats["diverging"].any():
            del targets_left[0]
            has_data = data.arrays.trials.any()  # the prior alone is never changed
            if not targets_left or (has_data and needs_no_threshold(trace)):
                return trace
            log.info("Sampling again with smaller steps (divergences).")
            blocks = 1
        else:
            failed = {} if shared_state else _failed_checks(trace)
            if not failed or blocks == _MOST_BLOCKS:
                return trace
            log.info("Sampling for longer (%s).", ", ".join(failed))
            # A first block may have begun before every chain had reached the posterior.
            if has_burned_in or failed.get("R-hat", 1) <= _FAR_APART:
                earlier, blocks = kept, blocks + 1
        state, has_burned_in = adapt(kept.params, data), True
        del trace, kept


def _failed_checks(trace: xr.DataTree) -> dict[str, float]:
    # The few parameters that all cells share are the likeliest to fail, and far quicker to check.
    shared = trace.copy()
    shared["posterior"] = trace["posterior"].to_dataset().drop_dims("level")
    for part in (shared, trace):
        if failed := {c.name: c.value for c in sampler_checks(part) if c.verdict != "pass"}:
            return failed
    return {}


def _as_trace(kept: chains.DrawBlock, model_data: ModelData) -> xr.DataTree:
    posterior = flat_posterior(kept.params, model_data)
    stats = xr.Dataset(
        {name: (SAMPLE_DIMS, values) for name, values in kept.stats.items()},
        {name: posterior[name] for name in SAMPLE_DIMS},
    )
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})


def needs_no_threshold(trace: xr.DataTree) -> bool:
    """Whether the sampler lost its way, in data that show the curve to be smooth.

    In large studies the term that allows for a threshold then does nothing but trade off against
    the curve's other parameters, along a ridge too narrow for any setting of the sampler.
    """
    spread = trace["posterior"].spread
    if THRESHOLD.name not in spread.term or not trace["sample_stats"].diverging.any():
        return False
    return bool(spread.sel(term=THRESHOLD.name).median() < _SMOOTH)
