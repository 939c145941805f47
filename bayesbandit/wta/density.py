"""Turn the PyMC model into one numba function: its log density and gradient."""

from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace, rewrite_graph

from bayesbandit.wta.model import build_model, in_double_precision
from bayesbandit.wta.model_data import Arrays, ModelData


def log_density_function(model_data: ModelData) -> Any:
    """A jitted ``f(point, *arrays) -> (log density, gradient)`` that serves any data.

    The point holds the scalars, the log spreads and the raw values, in that order. The density
    is PyMC's, up to a constant.
    """
    with in_double_precision():
        return _compile(model_data)


def _compile(model_data: ModelData) -> Any:
    model = build_model(model_data)
    density = model.logp()
    # The binomial coefficient depends on data alone, and would cost as much as all the rest.
    constants = [v for v in ancestors([density]) if v.owner and v.owner.op == pt.gammaln]
    density = graph_replace(density, {v: pt.zeros_like(v) for v in constants}, strict=False)
    density = rewrite_graph(
        density, include=["canonicalize", "stabilize", "local_remove_check_parameter"]
    )
    gradient = pt.concatenate([part.ravel() for part in pt.grad(density, model.value_vars)])

    point = pt.vector("point")
    inputs: Any = Arrays(
        *(pt.vector(name, dtype=a.dtype) for name, a in model_data.arrays._asdict().items())
    )
    raw_start = len(model_data.scalars) + inputs.spread_scale.shape[0]
    parts = [point[place] for place in range(len(model_data.scalars))]
    parts += [point[len(model_data.scalars) : raw_start], point[raw_start:]]
    swaps = dict(zip(model.value_vars, parts, strict=True))
    swaps |= {model[array.name]: array.astype(model[array.name].dtype) for array in inputs}
    outputs = graph_replace([density, gradient], swaps, strict=False)
    function = pytensor.function([point, *inputs], outputs, mode="NUMBA", on_unused_input="ignore")
    return function.vm.jit_fn
