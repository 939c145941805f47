"""Compile inner loops with numba, and keep the result on disk for the next start."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba

from bayesbandit._util.jit_cache import disk_cache

_PACKAGE = Path(__file__).parents[1]
# Kernels that use other files' code. numba notices edits only to a function's own file.
KERNEL_FILES = ("bandits/*.py",)


def source_files(*patterns: str) -> list[Path]:
    """The package's files that match the patterns."""
    return sorted(file for pattern in patterns for file in _PACKAGE.glob(pattern))


@cache
def digest(*patterns: str) -> str:
    """A short hash of those files."""
    source = b"".join(file.read_bytes() for file in source_files(*patterns))
    return hashlib.sha256(source).hexdigest()[:12]


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use. It releases the GIL, and may allocate no array.

    That spares it from counting references, which would slow both the compiler and the loops.
    """
    options = {"no_cfunc_wrapper": True, "error_model": "numpy", "forceinline": True}
    compiled = numba.njit(nogil=True, _nrt=False, **options)(function)
    compiled._cache = disk_cache(function, digest(*KERNEL_FILES))
    return cast(F, compiled)
