"""Spread independent runs over cores."""

import os
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

from bayesbandit._util.checks import whole_number
from bayesbandit._util.display import progress_bar
from bayesbandit._util.errors import argument


def map_chunks[T](
    work: Callable[[int, int], T],
    runs: int,
    task: str,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    size: int | None = None,
) -> list[T]:
    """Call ``work(start, stop)`` on slices of ``range(runs)``; results come back in order.

    Slices have `size` runs, by default few enough to keep all workers busy. NumPy and the compiled
    loops release the GIL, so threads use every core without pickling or forking.
    """
    workers = (
        (os.cpu_count() or 1)
        if workers is None
        else whole_number(workers, argument("workers"), 1, 1024)
    )
    size = size or -(-runs // (16 * workers))
    slices = [(start, min(start + size, runs)) for start in range(0, runs, size)]
    with ExitStack() as stack:
        # Small matrices gain nothing from BLAS's threads, which would only compete with these.
        stack.enter_context(threadpool_limits(1, "blas"))
        pool = executor or stack.enter_context(ThreadPoolExecutor(workers))
        report = stack.enter_context(progress_bar(task, runs, progress))
        futures = [pool.submit(work, start, stop) for start, stop in slices]
        # On an error or Ctrl-C, work that has not begun should not be waited for.
        stack.callback(lambda: [future.cancel() for future in futures])
        results = []
        for future, (_, stop) in zip(futures, slices, strict=True):
            results.append(future.result())
            report(stop)
        return results
