"""Turn the PyMC model into one numba function: its log density and gradient."""

from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph

from bayesbandit.wta.model.design import Arrays
from bayesbandit.wta.model.model import build_model, pytensor_settings
from bayesbandit.wta.sampler.binomial import LogLikelihood
from bayesbandit.wta.sampler.reparameterisation import Knots, Reparameterisation, SamplerData, times


@pytensor_settings()  # type: ignore[untyped-decorator]
def log_density_function(data: SamplerData, example: Reparameterisation) -> Any:
    """A jitted ``f(position, *arrays, *knots, *transform) -> (log density, gradient)``.

    It serves any data. The density is PyMC's, in the sampler's coordinates and up to a constant.
    """
    model, position = build_model(data), pt.vector("position")
    arrays: Any = Arrays(*_inputs(data.arrays))
    knots: Any = Knots(*_inputs(data.knots))
    transform: Any = Reparameterisation(*_inputs(example))
    *scalars, log_spread, raw = model.value_vars

    # Steps 2 to 5 of the reparameterisation, whose Jacobian enters the density.
    variables = scalar_position, spread_position, raw_position = pt.vectors(3)
    relative = pt.softplus(spread_position)
    moved = {log_spread: pt.log(transform.spread_unit * relative)}
    log_jacobian = -(pt.softplus(-spread_position) + pt.log(relative)).sum()

    sd = pt.concatenate([pt.exp(moved[log_spread]), arrays.fixed_sd])[arrays.free_term]
    mean, width = transform.raw_given(pt, sd)
    moved[raw] = mean + width * raw_position
    log_jacobian += pt.log(width).sum()

    curve, size = data.curve_slice, data.curve_size
    mean, width = transform.curve_given(pt, knots, size, sd)
    off_centre = times(mean + width * scalar_position[curve], transform.axes(size))
    with_curve = scalar_position[curve].set(arrays.prior_mean[curve] + off_centre)
    by_name = {name: with_curve[index] for index, name in enumerate(data.scalars)}
    log_jacobian += pt.log(width).sum()

    of_baseline, of_raws = transform.shear(pt, knots, by_name, moved[raw], sd)
    by_name["baseline"] -= of_baseline
    moved[raw] = moved[raw][transform.sheared].inc(-of_raws)

    moved |= dict(zip(scalars, by_name.values(), strict=True))
    density = graph_replace(_log_density(model), moved) + log_jacobian
    gradient = pt.concatenate(pt.grad(density, variables))

    # Step 1 is linear, so its Jacobian is constant and the chain rule is applied by hand.
    dense, cholesky = transform.dense_index, transform.matrix
    values = position[dense].set(times(position[dense], cholesky))
    gradient = gradient[dense].set((cholesky * gradient[dense]).sum(axis=1))

    first_raw = len(scalars) + arrays.spread_scale.shape[0]
    parts = [values[: len(scalars)], values[len(scalars) : first_raw], values[first_raw:]]
    swaps = dict(zip(variables, parts, strict=True))
    swaps |= {model[array.name]: array for array in arrays}
    outputs = graph_replace([density, gradient], swaps, strict=False)
    # These two rewrites would bring in slower functions, for a precision that is not needed.
    mode = pytensor.compile.get_mode("NUMBA").excluding("stabilize", "local_log1p")
    mode = mode.including("local_remove_all_assert")
    inputs = [position, *arrays, *knots, *transform]
    return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn


def _inputs(arrays: Arrays | Knots | Reparameterisation) -> list[Any]:
    return [pt.vector(name, dtype=array.dtype) for name, array in arrays._asdict().items()]


def _log_density(model: Any) -> Any:
    """The model's priors, and its binomial likelihood in a quicker form than PyMC's."""
    prior = rewrite_graph(
        model.logp(model.free_RVs),
        include=["canonicalize", "stabilize", "local_remove_check_parameter"],
    )
    (logit,) = model.replace_rvs_by_values([model["log_odds"]])
    return prior + LogLikelihood()(logit, model["trials"], model["completes"])[0]
