"""Keep compiled code on disk. A cache only saves time, so trouble with it stops nothing."""

import pickle
import zlib
from collections.abc import Callable
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys

from bayesbandit._util.display import log


class _CheckedFormat(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores machine code under zlib's checksum: damaged code must never be run."""

    def reduce(self, compiled: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(compiled)), level=1)

    def rebuild(self, context: Any, stored: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(stored)))


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CheckedFormat
    _damaged = False

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba's own method would first set up its whole compiler, which takes a while.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception as error:  # unpickling a damaged file can raise nearly anything
            log.debug("Compiling again, because the cache is damaged: %r", error)
            self._damaged = True
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            if self._damaged:
                self.flush()  # a damaged index cannot be added to
            super().save_overload(signature, compiled)
        except OSError as error:
            log.debug("The compiled code could not be kept: %r", error)


def disk_cache(function: Callable[..., Any], version: str) -> Any:
    """A numba cache for a function, filed under a version.

    numba notices edits only to a function's own file, not to what it calls. It names cache
    files by ``__qualname__``, so a version there retires stale code.
    """
    function.__qualname__ = f"{function.__name__}_{version}"
    try:
        return _ForgivingCache(function)
    except RuntimeError:  # numba found no folder that it may write to
        return caching.NullCache()
