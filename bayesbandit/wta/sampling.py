"""Draw from the posterior until the draws pass their checks, or nothing more can be tried."""

import numpy as np
import xarray as xr

from bayesbandit.display import log
from bayesbandit.wta import chains
from bayesbandit.wta.bearings import Bearings, bearings_from
from bayesbandit.wta.diagnostics import sampler_checks
from bayesbandit.wta.model_data import ModelData
from bayesbandit.wta.naming import flat_posterior

TARGET_ACCEPTS = (0.9, 0.95, 0.99)  # the next is taken after a divergence, for smaller steps
MOST_THINNING = 8  # longer chains are thinned, so that a hard model makes no bigger a file
_MOST_NUMBERS = 100_000_000  # held at once, before thinning
THRESHOLD_TERM = "midpoint by amount"
_SMOOTH = 0.35  # its spread, in log amounts. The default prior has a median of 0.67.


def sample(
    model_data: ModelData,
    seed: int,
    draws: int,
    progress: bool,
    rough: bool = False,
    bearings: Bearings | None = None,
) -> xr.DataTree:
    """The posterior and sample_stats groups.

    Draws with a divergence are dropped, and the chains go on with smaller steps, unless the fit
    `needs_no_threshold`. Draws that fail another check are kept, and the chains run as long
    again; a `rough` fit does without that. `bearings` from like data stand in for the warm-up.
    """
    rng, stricter = np.random.default_rng(seed), list(TARGET_ACCEPTS)
    bearings = bearings or chains.warm_up(model_data, rng, progress)
    numbers = chains.CHAINS * draws * len(model_data.point_names)
    target_accept, thin, earlier = stricter.pop(0), 1, None
    while True:
        task = "Sampling" if progress else None
        kept = chains.run(model_data, bearings, rng, draws, thin, task, target_accept=target_accept)
        if earlier is not None:
            kept, thin = chains.joined([earlier, kept], axis=1).thinned(2), 2 * thin
        trace = _as_trace(kept, model_data)
        if kept.stats["diverging"].any():
            if not stricter or needs_no_threshold(trace):
                return trace
            log.info("Sampling again with smaller steps (divergences).")
            target_accept, thin, earlier = stricter.pop(0), min(thin, 2), None
        else:
            failed = [] if rough else _failed_checks(trace)
            if not failed or thin == MOST_THINNING or thin * numbers > _MOST_NUMBERS:
                return trace
            log.info("Sampling for longer (%s).", ", ".join(failed))
            earlier = kept
        bearings = bearings_from(kept.points, model_data)
        del trace, kept  # they are large, and the next stretch needs the room


def _failed_checks(trace: xr.DataTree) -> list[str]:
    # The few parameters that all cells share are the likeliest to fail, and far quicker to check.
    shared = trace.copy()
    shared["posterior"] = trace["posterior"].to_dataset().drop_dims("level")
    for part in (shared, trace):
        if failed := [check.name for check in sampler_checks(part) if check.verdict != "pass"]:
            return failed
    return []


def _as_trace(kept: chains.Stretch, model_data: ModelData) -> xr.DataTree:
    posterior = flat_posterior(kept.points, model_data)
    stats = xr.Dataset(
        {name: (("chain", "draw"), values) for name, values in kept.stats.items()},
        {name: posterior[name] for name in ("chain", "draw")},
    )
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})


def needs_no_threshold(trace: xr.DataTree) -> bool:
    """Whether the sampler lost its way, in data that show the curve to be smooth.

    In large studies the term that allows for a threshold then does nothing but trade off against
    the curve's other parameters, along a ridge too narrow for any setting of the sampler.
    """
    spread = trace["posterior"].spread
    if THRESHOLD_TERM not in spread.term or not trace["sample_stats"].diverging.any():
        return False
    return bool(spread.sel(term=THRESHOLD_TERM).median() < _SMOOTH)
