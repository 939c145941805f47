"""Compile with numba, and keep the result on disk for the next start."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from bayesbandit._util.display import log
from bayesbandit._util.jit_cache import disk_cache

_PACKAGE = Path(__file__).parents[1]
# Every file that compiled code is made from. An edit to any of them retires all of it.
KERNEL_FILES = ("_util/jit.py", "bandits/*.py", "allocation/*.py", "*/fielding.py")


def source_files(*patterns: str) -> list[Path]:
    """The package's files that match the patterns."""
    return sorted(file for pattern in patterns for file in _PACKAGE.glob(pattern))


@cache
def digest(*patterns: str) -> str:
    """A short hash of those files."""
    source = b"".join(file.read_bytes() for file in source_files(*patterns))
    return hashlib.sha256(source).hexdigest()[:12]


class _FirstUse(event.Listener):  # type: ignore[misc]
    """Explain the wait, when a kernel is not on disk yet."""

    told = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].__module__ or ""  # generated code has none
        is_the_model = module.startswith("bayesbandit.wta")  # which has a message of its own
        if not self.told and module.startswith("bayesbandit") and not is_the_model:
            self.told = True
            log.info("Compiling. This happens once per installation, and takes a few minutes.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstUse())


def _compile[F: Callable[..., Any]](function: F, **options: Any) -> F:
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(
        function
    )
    compiled._cache = disk_cache(function, digest(*KERNEL_FILES))
    return cast(F, compiled)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use."""
    return _compile(function)


def thin[F: Callable[..., Any]](function: F) -> F:
    """Compile a function as part of its caller.

    numba compiles all that a function calls over again, so a thin layer above large kernels
    would add seconds to the first start.
    """
    return _compile(function, inline="always")


def hot[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that allocates nothing, without the cost of counting references."""
    return _compile(function, _nrt=False, forceinline=True)
