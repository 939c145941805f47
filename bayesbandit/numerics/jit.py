"""Compile with numba, and keep the result on disk for the next start."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from bayesbandit.display import log

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

_PACKAGE = Path(__file__).parents[1]
_KERNELS = ("numerics/*.py", "policies/*.py", "allocation/*.py", "*/run.py", "*/fielding.py")


@cache
def digest(*patterns: str) -> str:
    """A short hash of the package's source files that match the patterns."""
    files = sorted(file for pattern in patterns for file in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def versioned[F: Callable[..., Any]](function: F, version: str) -> F:
    """File a function's compiled code under a version.

    numba notices edits only to a function's own file, not to what it calls. It names cache
    files by ``__qualname__``, so a version there retires stale code.
    """
    function.__qualname__ += f"_{version}"
    return function


class _FirstUse(event.Listener):  # type: ignore[misc]
    """Explain the wait, when a kernel is not on disk yet."""

    told = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].__module__ or ""  # generated code has none
        if not self.told and module.startswith("bayesbandit"):
            self.told = True
            log.info("Compiling. This happens once per installation, and takes up to a minute.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstUse())


def _compile[F: Callable[..., Any]](function: F, **options: Any) -> F:
    version = digest(*_KERNELS)
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(F, jit(versioned(function, version)))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use."""
    return _compile(function)


def hot[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that allocates nothing, without the cost of counting references."""
    return _compile(function, _nrt=False, forceinline=True)
