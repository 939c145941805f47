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
from nutpie.compile_pymc import CompiledPyMCModel

from bayesbandit.display import log
from bayesbandit.numerics.cache import disk_cache
from bayesbandit.numerics.jit import digest
from bayesbandit.wta.model_data import ModelData

MODEL_FILES = ("wta/model.py", "wta/equations.py", "wta/model_data.py", "wta/density.py")
_DOUBLES = numba.types.CPointer(numba.float64)
_ADDRESSES = numba.types.CPointer(numba.int64)
_requested: list[ModelData] = []  # the data at hand, should the graph have to be built


def _unpacker(model_data: ModelData) -> Any:
    """A compiled function that views a table of (address, length) pairs as the model's arrays."""
    kinds = numba.types.Tuple([numba.from_dtype(array.dtype)[::1] for array in model_data.arrays])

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


def _make_room_for_pytensor() -> None:
    """PyTensor cannot be imported without a folder to write to, though we keep nothing there."""
    home = Path.home()
    usual = home / ".pytensor"
    if not os.access(usual if usual.exists() else home, os.W_OK):
        spare = Path(tempfile.mkdtemp(prefix="bayesbandit"))
        atexit.register(shutil.rmtree, spare, ignore_errors=True)
        own_flags = os.environ.get("PYTENSOR_FLAGS", "")  # they come last, and so they win
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={spare.as_posix()},{own_flags}"


def _evaluate(point: Any, table: Any, variant: int) -> Any:
    raise NotImplementedError("exists only in compiled code")


def _evaluate_compiled(point, table, variant):  # type: ignore[no-untyped-def]
    _make_room_for_pytensor()
    from bayesbandit.wta.density import log_density_function

    log.info("Compiling the model. This happens once per installation.")
    function, unpack = log_density_function(_requested[0]), _unpacker(_requested[0])
    return lambda point, table, variant: function(point, *unpack(table))


# numba then asks for a body once for each value of `variant`, not once for all integers.
overload(_evaluate, prefer_literal=True)(_evaluate_compiled)


def _log_density_for(variant: int) -> Any:
    def log_density(size: int, point: Any, gradient: Any, density: Any, table: Any) -> int:
        value, slope = _evaluate(numba.carray(point, size), table, variant)
        density[0] = total = value.item()
        for place in range(size):
            gradient[place] = slope[place]
            total += slope[place]
        return 0 if np.isfinite(total) else 4  # nutpie counts a positive code as a divergence

    return log_density


def _keep_point(size: int, kept: int, point: Any, out: Any, table: Any) -> int:
    for place in range(size):
        out[place] = point[place]
    return 0


@cache
def _callbacks(scalars: tuple[str, ...]) -> tuple[Any, Any]:
    """The density of the model with these scalars, and a function that stores a draw as it is."""
    made_from = [digest(*MODEL_FILES), version("pymc"), version("pytensor"), *scalars]
    key = hashlib.sha256(" ".join(made_from).encode()).hexdigest()[:12]
    density = [numba.int64, _DOUBLES, _DOUBLES, _DOUBLES, _ADDRESSES]
    keep = [numba.int64, numba.int64, _DOUBLES, _DOUBLES, _ADDRESSES]
    return _callback(_log_density_for(len(scalars)), density, key), _callback(_keep_point, keep, "")


def _callback(function: Any, arguments: list[Any], key: str) -> Any:
    callback: Any = CFunc(function, (tuple(arguments), numba.int64), locals={}, options={})
    callback._cache = disk_cache(function, key)
    callback.compile()
    return callback


def compiled_model(model_data: ModelData) -> Any:
    """A nutpie model whose one variable, "point", is the sampler's position."""
    _requested[:] = [model_data]
    density, keep = _callbacks(model_data.scalars)
    arrays = {
        name: np.array(array, order="C") for name, array in model_data.arrays._asdict().items()
    }
    data = model_data.arrays
    centre = [data.prior_mean, np.log(data.spread_scale / 2), np.zeros(len(data.information))]
    size = len(model_data.scalars) + len(data.spread_scale) + len(data.information)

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
