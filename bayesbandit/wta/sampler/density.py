"""Turn the PyMC model into one numba function: its log density and gradient."""

from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph

from bayesbandit.wta.model.design import Arrays, ModelData
from bayesbandit.wta.model.model import build_model, own_settings
from bayesbandit.wta.sampler.binomial import LogLikelihood
from bayesbandit.wta.sampler.knots import Knots, times
from bayesbandit.wta.sampler.reparameterisation import Coordinates


def log_density_function(model_data: ModelData, coordinates: Coordinates) -> Any:
    """A jitted ``f(position, *arrays, *knots, *coordinates) -> (log density, gradient)``.

    It serves any data. The density is PyMC's, in the sampler's coordinates and up to a constant.
    """
    with own_settings():
        return _compile(model_data, coordinates)


def _compile(model_data: ModelData, example: Coordinates) -> Any:
    model, position = build_model(model_data), pt.vector("position")
    data: Any = Arrays(*_inputs(model_data.arrays))
    knots: Any = Knots(*_inputs(model_data.knots))
    coordinates: Any = Coordinates(*_inputs(example))
    *scalars, log_spread, raw = model.value_vars

    # The steps of `Coordinates`, but for the first. Their slopes enter the density.
    variables = scalar_position, spread_position, raw_position = pt.vectors(3)
    relative = pt.softplus(spread_position)
    moved = {log_spread: pt.log(coordinates.spread_unit * relative)}
    log_slope = -(pt.softplus(-spread_position) + pt.log(relative)).sum()

    sd = pt.concatenate([pt.exp(moved[log_spread]), data.fixed_sd])[data.free_term]
    mean, width = coordinates.raw_given(pt, sd)
    moved[raw] = mean + width * raw_position
    log_slope += pt.log(width).sum()

    curve, size = model_data.curve_places, model_data.curve_size
    mean, width = coordinates.curve_given(pt, knots, size, sd)
    off_centre = times(mean + width * scalar_position[curve], coordinates.axes(size))
    with_curve = scalar_position[curve].set(data.prior_mean[curve] + off_centre)
    by_name = {name: with_curve[place] for place, name in enumerate(model_data.scalars)}
    log_slope += pt.log(width).sum()

    of_baseline, of_raws = coordinates.way_given(pt, knots, by_name, moved[raw], sd)
    by_name["baseline"] -= of_baseline
    moved[raw] = moved[raw][coordinates.giving_way].inc(-of_raws)

    moved |= dict(zip(scalars, by_name.values(), strict=True))
    density = graph_replace(_log_density(model), moved) + log_slope
    gradient = pt.concatenate(pt.grad(density, variables))

    mixed, mixing = coordinates.mixed, coordinates.matrix
    values = position[mixed].set(times(position[mixed], mixing))
    gradient = gradient[mixed].set((mixing * gradient[mixed]).sum(axis=1))

    first_raw = len(scalars) + data.spread_scale.shape[0]
    parts = [values[: len(scalars)], values[len(scalars) : first_raw], values[first_raw:]]
    swaps = dict(zip(variables, parts, strict=True)) | {model[array.name]: array for array in data}
    outputs = graph_replace([density, gradient], swaps, strict=False)
    # These two rewrites would bring in slower functions, for a precision that is not needed.
    mode = pytensor.compile.get_mode("NUMBA").excluding("stabilize", "local_log1p")
    mode = mode.including("local_remove_all_assert")
    inputs = [position, *data, *knots, *coordinates]
    return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn


def _inputs(arrays: Arrays | Knots | Coordinates) -> list[Any]:
    return [pt.vector(name, dtype=array.dtype) for name, array in arrays._asdict().items()]


def _log_density(model: Any) -> Any:
    """The model's own priors, and its binomial likelihood in a quicker form than PyMC's."""
    prior = rewrite_graph(
        model.logp(model.free_RVs),
        include=["canonicalize", "stabilize", "local_remove_check_parameter"],
    )
    (logit,) = model.replace_rvs_by_values([model["log_odds"]])
    return prior + LogLikelihood()(logit, model["trials"], model["completes"])[0]
