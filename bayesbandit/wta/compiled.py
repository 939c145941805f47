"""Hand the model to nutpie, compiling it once per installation instead of once per fit.

numba keeps the C callback on disk. Only when it finds none does it ask for the callback's body,
and only then is PyMC imported and the graph built.
"""

import hashlib
from functools import cache
from importlib.metadata import version
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, overload
from nutpie.compile_pymc import CompiledPyMCModel

from bayesbandit.display import log
from bayesbandit.numerics.jit import digest, versioned
from bayesbandit.wta.design import SCALARS, Design

_DOUBLES = numba.types.CPointer(numba.float64)
_ADDRESSES = numba.types.CPointer(numba.int64)
_requested: list[Design] = []  # the design at hand, should the graph have to be built


def _unpacker(design: Design) -> Any:
    """A compiled function that views a table of (address, length) pairs as the model's arrays."""
    kinds = numba.types.Tuple([numba.from_dtype(array.dtype)[::1] for array in design.arrays])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = []
        for place, kind in enumerate(kinds):
            address, length = (
                builder.load(cgutils.gep(builder, arguments[0], 2 * place + k)) for k in (0, 1)
            )
            array = context.make_array(kind)(context, builder)
            size = context.get_constant(numba.intp, 8)
            data = builder.inttoptr(address, array.data.type)
            layout = {"shape": [length], "strides": [size], "itemsize": size}
            context.populate_array(array, data=data, meminfo=None, **layout)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, kinds, arrays)

    return intrinsic(lambda context, table: (kinds(table), generate))


def _evaluate(point: Any, table: Any) -> Any:
    raise NotImplementedError("exists only in compiled code")


def _evaluate_compiled(point, table):  # type: ignore[no-untyped-def]
    from bayesbandit.wta.density import log_density_function

    log.info("Compiling the model. This happens once per installation.")
    function, unpack = log_density_function(_requested[0]), _unpacker(_requested[0])
    return lambda point, table: function(point, *unpack(table))


overload(_evaluate)(_evaluate_compiled)


def _log_density(size: int, point: Any, gradient: Any, density: Any, table: Any) -> int:
    value, slope = _evaluate(numba.carray(point, size), table)
    density[0] = total = value.item()
    for place in range(size):
        gradient[place] = slope[place]
        total += slope[place]
    return 0 if np.isfinite(total) else 4  # nutpie counts a positive code as a divergence


def _keep_point(size: int, kept: int, point: Any, out: Any, table: Any) -> int:
    for place in range(size):
        out[place] = point[place]
    return 0


@cache
def _callbacks() -> tuple[Any, Any]:
    sources = digest("wta/model.py", "wta/equations.py", "wta/design.py", "wta/density.py")
    key = hashlib.sha256(f"{sources}{version('pymc')}{version('pytensor')}".encode()).hexdigest()
    density = numba.int64(numba.int64, _DOUBLES, _DOUBLES, _DOUBLES, _ADDRESSES)
    keep = numba.int64(numba.int64, numba.int64, _DOUBLES, _DOUBLES, _ADDRESSES)
    return (
        numba.cfunc(density, cache=True)(versioned(_log_density, key[:12])),
        numba.cfunc(keep, cache=True)(_keep_point),
    )


def compiled_model(design: Design) -> Any:
    """A nutpie model whose one variable, "point", is the sampler's position."""
    _requested[:] = [design]
    density, keep = _callbacks()
    arrays = {name: np.array(array, order="C") for name, array in design.arrays._asdict().items()}
    data = design.arrays
    centre = [data.prior_mean, np.log(data.spread_scale / 2), np.zeros(len(data.information))]
    size = len(SCALARS) + len(data.spread_scale) + len(data.information)

    def start(seed: int) -> Any:
        return np.concatenate(centre) + np.random.default_rng(seed).uniform(-0.5, 0.5, size)

    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=density,
        compiled_expand_func=keep,
        initial_point_func=start,
        shared_data=arrays,  # keeps alive what the table points to
        shared_var_keys={},
        user_data=np.array([(a.ctypes.data, a.size) for a in arrays.values()], dtype=np.int64),
        n_expanded=size,
        shape_info=(["point"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"point": (size,)},
        _coords={},
    )
