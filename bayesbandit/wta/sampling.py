"""Draw from the posterior until the draws pass their checks, or nothing more can be tried."""

import numpy as np
import xarray as xr

from bayesbandit.display import log
from bayesbandit.wta import chains
from bayesbandit.wta.bearings import Bearings, bearings_from
from bayesbandit.wta.diagnostics import sampler_checks
from bayesbandit.wta.model_data import ModelData
from bayesbandit.wta.naming import flat_posterior
from bayesbandit.wta.terms import THRESHOLD

_TARGET_ACCEPTS = (0.9, 0.95, 0.99)  # the next is taken after a divergence, for smaller steps
_MOST_THINNING = 8  # longer chains are thinned, so that a hard model makes no bigger a file
_MOST_VALUES = 100_000_000  # chains that have drawn more than this are made no longer
_FAR_APART = 1.1  # an R-hat at which some chain had not yet reached the posterior
_SMOOTH = 0.35  # the threshold term's spread, in log amounts. Its default prior's median is 0.67.


@chains.repeatable()
def sample(
    model_data: ModelData, seed: int, draws: int, progress: bool, fold_of: Bearings | None = None
) -> xr.DataTree:
    """The posterior and sample_stats groups.

    The chains run a stretch at a time. One with a divergence is thrown away, and they go on with
    smaller steps, unless the fit `needs_no_threshold`. If it fails another check, they are made
    twice as long. When nothing is left to try, the last draws are returned as they are.

    A backtest's fold starts from the whole data's bearings, `fold_of`, and only divergences make
    it go on.
    """
    rng, targets_left = np.random.default_rng(seed), list(_TARGET_ACCEPTS)
    bearings = fold_of or chains.warm_up(model_data, rng, progress)
    values_kept = chains.CHAINS * draws * len(model_data.point_names)
    task, thin = "Sampling" if progress else None, 1
    earlier = None  # draws that were sound but too few, which the next stretch adds to
    while True:
        kept = chains.run(
            model_data, bearings, rng, draws, thin, task, target_accept=targets_left[0]
        )
        if earlier is not None:
            kept, thin = chains.joined([earlier, kept], axis=1).thinned(2), 2 * thin
        trace, earlier = _as_trace(kept, model_data), None
        if kept.stats["diverging"].any():
            del targets_left[0]
            if not targets_left or needs_no_threshold(trace):
                return trace
            log.info("Sampling again with smaller steps (divergences).")
            thin = min(thin, 2)  # smaller steps may well do with shorter chains
        else:
            failed = {} if fold_of else _failed_checks(trace)
            if not failed or thin == _MOST_THINNING or thin * values_kept > _MOST_VALUES:
                return trace
            log.info("Sampling for longer (%s).", ", ".join(failed))
            if failed.get("R-hat", 1) > _FAR_APART:
                thin *= 2  # these draws are unsound, so one stretch must make the whole length
            else:
                earlier = kept
        bearings = bearings_from(kept.points, model_data)
        del trace, kept  # they are large, and the next stretch needs the room


def _failed_checks(trace: xr.DataTree) -> dict[str, float]:
    # The few parameters that all cells share are the likeliest to fail, and far quicker to check.
    shared = trace.copy()
    shared["posterior"] = trace["posterior"].to_dataset().drop_dims("level")
    for part in (shared, trace):
        if failed := {c.name: c.value for c in sampler_checks(part) if c.verdict != "pass"}:
            return failed
    return {}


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
    if THRESHOLD.name not in spread.term or not trace["sample_stats"].diverging.any():
        return False
    return bool(spread.sel(term=THRESHOLD.name).median() < _SMOOTH)
