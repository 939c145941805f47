"""Run the sampler's chains for one block of draws."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from bayesbandit._util.display import progress_bar
from bayesbandit.wta.model.design import Params
from bayesbandit.wta.sampler.adaptation import AdaptationState, adapt, initial_state
from bayesbandit.wta.sampler.compiled import compiled_model
from bayesbandit.wta.sampler.reparameterisation import SamplerData

CHAINS = 4
_TUNE = 150  # draws before each block, to find the step size and each coordinate's scale
_WARM_UP_DRAWS = 100
# No draw of the warm-up is kept, so steps may be larger, and a chain that crawls is not waited for.
_WARM_UP: dict[str, Any] = {"target_accept": 0.8, "maxdepth": 7}
_ENOUGH_TO_LEARN_FROM = 200  # draws of a block that is cut short
_STATS = ["diverging", "energy", "n_steps", "step_size", "depth"]


@contextmanager
def repeatable() -> Iterator[None]:
    """Make a seed give the same fit however many threads NumPy has.

    Matrix products round differently on more, and a chain turns any difference into other draws.
    """
    with threadpool_limits(1, "blas"):
        yield


class DrawBlock(NamedTuple):
    """Consecutive draws of all the chains."""

    params: Params  # (chain, draw, parameter)
    stats: dict[str, NDArray[Any]]  # each (chain, draw)

    def first(self, draws: int) -> "DrawBlock":
        stats = {name: values[:, :draws] for name, values in self.stats.items()}
        return DrawBlock(self.params[:, :draws], stats)

    def thinned(self, draws: int) -> "DrawBlock":
        """A block of `draws` evenly spaced draws, each the last of the run that it stands for."""
        edges = np.arange(draws + 1) * self.params.shape[1] // draws
        kept = edges[1:] - 1
        stats = {name: values[:, kept] for name, values in self.stats.items()}
        # Thinning must hide no divergence.
        stats["diverging"] = np.logical_or.reduceat(self.stats["diverging"], edges[:-1], axis=1)
        # BFMI compares each energy with the next, so these are consecutive, not the kept draws'.
        stats["energy"] = self.stats["energy"][:, -draws:]
        return DrawBlock(self.params.take(kept, axis=1), stats)


def joined(blocks: list[DrawBlock], axis: int) -> DrawBlock:
    """Join blocks side by side as more chains (axis 0), or end to end as more draws (axis 1)."""
    stats = {name: np.concatenate([block.stats[name] for block in blocks], axis) for name in _STATS}
    return DrawBlock(np.concatenate([block.params for block in blocks], axis), stats)


@repeatable()
def warm_up(data: SamplerData, rng: np.random.Generator, progress: bool) -> AdaptationState:
    """Bring the chains from scattered starts to the posterior, and take a first look at it."""
    starts, task = initial_state(data, CHAINS, rng), "Warming up" if progress else None
    first = run(data, starts, rng, _WARM_UP_DRAWS, task, **_WARM_UP)
    # Now and then a chain's first leaps land it where it can only crawl. Another replaces it.
    step_size = first.stats["step_size"].mean(axis=1)
    moving = np.flatnonzero(step_size > np.median(step_size) / 4)
    return adapt(first.params[np.resize(moving, CHAINS)], data)


def run(
    data: SamplerData,
    state: AdaptationState,
    rng: np.random.Generator,
    draws: int,
    task: str | None,
    until_divergence: bool = False,
    **settings: Any,
) -> DrawBlock:
    """Go on from a `state` until each chain has `draws` or, if asked, one has diverged.

    A `task` names a progress bar. The `settings` are nutpie's.
    """
    transform = state.reparameterisation(data)
    model, finished = compiled_model(data, transform), [0] * CHAINS
    total = CHAINS * (_TUNE + draws)
    diverged_at: list[int] = []  # nutpie numbers draws from the start of the tuning
    with progress_bar(task or "", total, bool(task)) as report, ExitStack() as running:

        def start(chain: int, position: Params) -> Any:
            def count(progress: Any) -> None:
                finished[chain] = progress[0].finished_draws
                if until_divergence:
                    diverged_at.extend(progress[0].divergent_draws[:1])
                report(sum(finished))

            # nutpie cannot give each chain its own start, so each has a sampler to itself.
            sampler = nutpie.sample(
                replace(model, initial_point_func=lambda seed: position),
                blocking=False,  # a blocking call would swallow Ctrl-C and return half a trace
                chains=1,
                draws=draws,
                tune=_TUNE,
                seed=int(rng.integers(2**63)),
                return_raw_trace=True,  # making a DataTree of it takes as long as a small run
                progress_bar=False,
                progress_callback=count,
                **settings,
            )
            running.push(lambda error, *_: sampler.cancel() if error else None)
            return sampler

        def wait_for(sampler: Any) -> Any:
            least = _TUNE + _ENOUGH_TO_LEARN_FROM
            # Every chain must get past the first divergence, lest another have an earlier one.
            while not diverged_at or min(finished) <= max(min(diverged_at) + 1, least):
                with suppress(TimeoutError):
                    return sampler.wait(timeout=0.1)
            return sampler.abort()

        starts = transform.inverse(state.starts(data), data)
        samplers = list(map(start, range(len(starts)), np.ascontiguousarray(starts)))
        blocks = [_read_trace(wait_for(sampler)) for sampler in samplers]

    divergences = np.concatenate([np.flatnonzero(block.stats["diverging"]) for block in blocks])
    if until_divergence and divergences.size:
        # How far past this draw a chain got depends on the machine, and must not change the fit.
        draws = max(int(divergences.min()) + 1, _ENOUGH_TO_LEARN_FROM)
    blocks = [block.first(draws) for block in blocks]
    blocks = [DrawBlock(transform.forward(positions, data), stats) for positions, stats in blocks]
    return joined(blocks, axis=0)


def _read_trace(raw_trace: Any) -> DrawBlock:
    """One chain's draws after the tuning, still in the sampler's coordinates."""
    (drawn,), (stats,) = raw_trace.get_arrow_trace()
    flat = pyarrow.array(drawn.column("position")).flatten().to_numpy()
    return DrawBlock(
        flat.reshape(1, drawn.num_rows, -1)[:, _TUNE:],
        {name: stats.column(name).to_numpy()[None, _TUNE:] for name in _STATS},
    )
