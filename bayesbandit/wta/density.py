"""Turn the PyMC model into one numba function: its log density and gradient."""

from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph

from bayesbandit.wta.coordinates import Coordinates
from bayesbandit.wta.model import build_model, own_settings
from bayesbandit.wta.model_data import Arrays, ModelData


def log_density_function(model_data: ModelData, coordinates: Coordinates) -> Any:
    """A jitted ``f(position, *arrays, *coordinates) -> (log density, gradient)`` for any data.

    The density is PyMC's, in the sampler's coordinates and up to a constant.
    """
    with own_settings():
        return _compile(model_data, coordinates)


def _compile(model_data: ModelData, example: Coordinates) -> Any:
    model, position = build_model(model_data), pt.vector("position")
    data: Any = Arrays(*_inputs(model_data.arrays))
    coordinates: Any = Coordinates(*_inputs(example))
    *scalars, log_spread, raw = model.value_vars

    # The steps of `Coordinates`, from the last to the first. Their slopes enter the density.
    spread_position, raw_position = pt.vector("spread_position"), pt.vector("raw_position")
    relative = pt.softplus(spread_position)
    spread = coordinates.spread_unit * relative
    mean, width = coordinates.raw_given(pt, pt.concatenate([spread, data.fixed_sd])[data.free_term])
    moved = {log_spread: pt.log(spread), raw: mean + width * raw_position}
    density = graph_replace(_log_density(model), moved)
    density += pt.log(width).sum() - (pt.softplus(-spread_position) + pt.log(relative)).sum()
    variables = [*scalars, spread_position, raw_position]
    gradient = pt.concatenate([part.ravel() for part in pt.grad(density, variables)])

    mixed, mixing = coordinates.mixed, coordinates.matrix
    values = position[mixed].set((mixing * position[mixed][:, None]).sum(axis=0))
    gradient = gradient[mixed].set((mixing * gradient[mixed]).sum(axis=1))

    first_raw = len(scalars) + data.spread_scale.shape[0]
    parts = [values[place] for place in range(len(scalars))]
    parts += [values[len(scalars) : first_raw], values[first_raw:]]
    swaps = dict(zip(variables, parts, strict=True)) | {model[array.name]: array for array in data}
    outputs = graph_replace([density, gradient], swaps, strict=False)
    # These two rewrites would put the slow functions back into the likelihood.
    mode = pytensor.compile.get_mode("NUMBA").excluding("stabilize", "local_log1p")
    mode = mode.including("local_remove_all_assert")
    inputs = [position, *data, *coordinates]
    return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn


def _inputs(arrays: Arrays | Coordinates) -> list[Any]:
    return [pt.vector(name, dtype=array.dtype) for name, array in arrays._asdict().items()]


def _log_density(model: Any) -> Any:
    """The model's own priors, and its binomial likelihood written to be quick.

    PyMC's form of that takes several exponentials and logarithms for each cell. This takes one of
    each, for the density and its gradient together.
    """
    prior = rewrite_graph(
        model.logp(model.free_RVs),
        include=["canonicalize", "stabilize", "local_remove_check_parameter"],
    )
    (logit,) = model.replace_rvs_by_values([model["log_odds"]])
    magnitude = pt.abs(logit)
    log_of_1_plus_odds = (logit + magnitude) / 2 + pt.log(1 + pt.exp(-magnitude))
    return prior + (model["completes"] * logit - model["trials"] * log_of_1_plus_odds).sum()
