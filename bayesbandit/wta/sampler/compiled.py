"""Hand the model to nutpie, compiling it once per installation instead of once per fit.

numba keeps the C callback on disk. Only when it finds none does it ask for the callback's body,
and only then is PyMC imported and the graph built.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, overload
from numpy.typing import NDArray
from nutpie.compile_pymc import CompiledPyMCModel

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import log
from bayesbandit._util.jit import digest
from bayesbandit._util.jit_cache import disk_cache
from bayesbandit.wta.model.design import Params
from bayesbandit.wta.sampler.reparameterisation import Reparameterisation, SamplerData

MODEL_FILES = (
    *(f"wta/model/{name}.py" for name in ("model", "equations", "design")),
    *(f"wta/sampler/{name}.py" for name in ("reparameterisation", "binomial", "density")),
)
_DOUBLES = numba.types.CPointer(numba.float64)
_ADDRESSES = numba.types.CPointer(numba.int64)
# The latest model asked for. numba passes no Python objects to `_evaluate_compiled`.
_requested: list[tuple[SamplerData, Reparameterisation]] = []


def _unpacker(examples: list[NDArray[Any]]) -> Any:
    """A compiled function that views a table of (address, length) pairs as such arrays."""
    kinds = numba.types.Tuple([numba.from_dtype(array.dtype)[::1] for array in examples])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = []
        for index, kind in enumerate(kinds):
            address, length = (
                builder.load(cgutils.gep(builder, arguments[0], 2 * index + k)) for k in (0, 1)
            )
            array = context.make_array(kind)(context, builder)
            size = context.get_constant(numba.intp, kind.dtype.bitwidth // 8)
            pointer = builder.inttoptr(address, array.data.type)
            layout = {"shape": [length], "strides": [size], "itemsize": size}
            context.populate_array(array, data=pointer, meminfo=None, **layout)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, kinds, arrays)

    return intrinsic(lambda context, table: (kinds(table), generate))


def _make_room_for_pytensor() -> None:
    """PyTensor cannot be imported without a folder to write to, though we keep nothing there."""
    home = Path.home()
    usual = home / ".pytensor"
    if not os.access(usual if usual.exists() else home, os.W_OK):
        spare = Path(tempfile.mkdtemp(prefix="bayesbandit"))
        atexit.register(shutil.rmtree, spare, ignore_errors=True)
        user_flags = os.environ.get("PYTENSOR_FLAGS", "")  # they come last, and so they win
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={spare.as_posix()},{user_flags}"


def _evaluate(position: Any, table: Any, variant: int) -> Any:
    raise NotImplementedError("exists only in compiled code")


def _evaluate_compiled(position, table, variant):  # type: ignore[no-untyped-def]
    _make_room_for_pytensor()
    from bayesbandit.wta.sampler.density import log_density_function

    log.info("Compiling the model. This happens once per installation.")
    data, transform = _requested[0]
    function = log_density_function(data, transform)
    unpack = _unpacker([*data.arrays, *data.knots, *transform])
    return lambda position, table, variant: function(position, *unpack(table))


# numba then asks for a body once for each value of `variant`, not once for all integers.
overload(_evaluate, prefer_literal=True)(_evaluate_compiled)


def _log_density_for(variant: int) -> Any:
    def log_density(size: int, position: Any, gradient: Any, density: Any, table: Any) -> int:
        value, slope = _evaluate(numba.carray(position, size), table, variant)
        density[0] = total = value.item()
        for index in range(size):
            gradient[index] = slope[index]
            total += slope[index]
        return 0 if np.isfinite(total) else 4  # nutpie counts a positive code as a divergence

    return log_density


def _keep_position(size: int, kept: int, position: Any, out: Any, table: Any) -> int:
    for index in range(size):
        out[index] = position[index]
    return 0


@cache
def _callbacks(scalars: tuple[str, ...]) -> tuple[Any, Any]:
    """The density of the model with these scalars, and a function that stores a draw as it is."""
    made_from = [digest(*MODEL_FILES), version("pymc"), version("pytensor"), *scalars]
    key = hashlib.sha256(" ".join(made_from).encode()).hexdigest()[:12]
    density = [numba.int64, _DOUBLES, _DOUBLES, _DOUBLES, _ADDRESSES]
    keep = [numba.int64, numba.int64, _DOUBLES, _DOUBLES, _ADDRESSES]
    return _callback(_log_density_for(len(scalars)), density, key), _callback(
        _keep_position, keep, ""
    )


def _callback(function: Any, arguments: list[Any], key: str) -> Any:
    callback: Any = CFunc(function, (tuple(arguments), numba.int64), locals={}, options={})
    callback._cache = disk_cache(function, key)
    callback.compile()
    return callback


def compiled_model(data: SamplerData, transform: Reparameterisation) -> Any:
    """A nutpie model whose one variable is the sampler's "position". It has no start yet."""
    _requested[:] = [(data, transform)]
    density, keep = _callbacks(data.scalars)
    given = [*data.arrays, *data.knots, *transform]
    arrays = {str(index): np.array(array, order="C") for index, array in enumerate(given)}
    size = len(data.param_names)
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=density,
        compiled_expand_func=keep,
        initial_point_func=None,
        shared_data=arrays,  # keeps alive what the table points to
        shared_var_keys={},
        user_data=np.array([(a.ctypes.data, a.size) for a in arrays.values()], dtype=np.int64),
        n_expanded=size,
        shape_info=(["position"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
    )


def evaluate(model: Any, positions: Params) -> tuple[Floats, Params]:
    """A compiled model's log density and its gradient, at each position."""
    call = model.compiled_logp_func.ctypes
    rows = np.array(positions.reshape(-1, model.n_dim), order="C")
    densities, gradients = np.zeros((len(rows), 1)), np.zeros_like(rows)
    for row in zip(rows, gradients, densities, strict=True):
        typed = zip([*row, model.user_data], call.argtypes[1:], strict=True)
        call(model.n_dim, *(array.ctypes.data_as(kind) for array, kind in typed))
    return densities.reshape(positions.shape[:-1]), gradients.reshape(positions.shape)
