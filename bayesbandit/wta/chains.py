"""Run the sampler's chains for a stretch, and learn from it how to run the next."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.display import progress_bar
from bayesbandit.wta.compiled import compiled_model, evaluate
from bayesbandit.wta.coordinates import Bearings, Points, best_covariance, unmixed, worth_mixing
from bayesbandit.wta.model_data import ModelData

CHAINS = 4
_TUNE = 150  # before each stretch, to find the step size and each coordinate's scale
_WARM_UP_DRAWS = 100
_DRAWS_TO_LEARN_FROM = 200  # at most, of each chain
_STATS = ["diverging", "energy", "logp", "n_steps", "step_size", "depth"]


class Stretch(NamedTuple):
    """Consecutive draws of all the chains."""

    points: Points  # (chain, draw, place)
    stats: dict[str, NDArray[Any]]  # each (chain, draw)

    def thinned(self, every: int) -> "Stretch":
        """The last of each `every` draws."""
        kept, draws = slice(every - 1, None, every), self.points.shape[1] // every
        stats = {name: values[:, kept] for name, values in self.stats.items()}
        # Thinning must hide no divergence.
        stats["diverging"] = self.stats["diverging"].reshape(-1, draws, every).any(axis=2)
        # BFMI compares each energy with the next, so these are consecutive, not the kept draws'.
        stats["energy"] = self.stats["energy"][:, -draws:]
        return Stretch(np.ascontiguousarray(self.points[:, kept]), stats)


def joined(stretches: list[Stretch], axis: int) -> Stretch:
    """Side by side as more chains (axis 0), or end to end as more draws (axis 1)."""
    stats = {
        name: np.concatenate([each.stats[name] for each in stretches], axis) for name in _STATS
    }
    return Stretch(np.concatenate([each.points for each in stretches], axis), stats)


def warm_up(model_data: ModelData, rng: np.random.Generator, progress: bool) -> Bearings:
    """Bring the chains from scattered starts to the posterior, and take a first look at it."""
    data, names = model_data.arrays, model_data.point_names
    centre = np.concatenate([data.prior_mean, np.log(data.spread_scale / 2), 0 * data.information])
    starts = pd.DataFrame(centre + rng.uniform(-0.5, 0.5, (CHAINS, len(names))), columns=names)
    blind = Bearings(starts, pd.Series(dtype=float), pd.DataFrame(dtype=float))
    first = run(model_data, blind, rng, 0.8, _WARM_UP_DRAWS, 1, "Warming up" if progress else None)
    return bearings_from(first, model_data)


def run(
    model_data: ModelData,
    bearings: Bearings,
    rng: np.random.Generator,
    target_accept: float,
    draws: int,
    thin: int,
    task: str | None,
) -> Stretch:
    """Go on from the `bearings` until each chain has `draws`. A `task` names a progress bar."""
    coordinates, spreads = bearings.coordinates(model_data), model_data.spread_places
    model, finished = compiled_model(model_data, coordinates), [0] * CHAINS
    total = CHAINS * (_TUNE + draws * thin)
    with progress_bar(task or "", total, bool(task)) as report, ExitStack() as running:

        def start(chain: int, position: Points) -> Any:
            def count(progress: Any) -> None:
                finished[chain] = progress[0].finished_draws
                report(sum(finished))

            # nutpie cannot give each chain its own start, so each has a sampler to itself.
            sampler = nutpie.sample(
                replace(model, initial_point_func=lambda seed: position),
                blocking=False,  # which would swallow Ctrl-C and return half a trace
                chains=1,
                draws=draws * thin,
                tune=_TUNE,
                target_accept=target_accept,
                seed=int(rng.integers(2**63)),
                save_warmup=False,
                progress_bar=False,
                progress_callback=count,
            )
            running.push(lambda error, *_: sampler.cancel() if error else None)
            return sampler

        def finish(sampler: Any) -> Stretch:
            trace = sampler.wait()
            stats = {name: trace["sample_stats"][name].values for name in _STATS}
            kept = Stretch(trace["posterior"].position.values, stats).thinned(thin)
            return kept._replace(points=coordinates.to_points(kept.points, spreads))

        positions = coordinates.to_positions(bearings.starts(model_data), spreads)
        samplers = [start(*each) for each in enumerate(np.ascontiguousarray(positions))]
        return joined([finish(sampler) for sampler in samplers], axis=0)


def bearings_from(stretch: Stretch, model_data: ModelData) -> Bearings:
    names, spreads = pd.Index(model_data.point_names), model_data.spread_places
    points = stretch.points[:, :: -(-stretch.points.shape[1] // _DRAWS_TO_LEARN_FROM)]
    plain = unmixed(np.exp(np.median(points[..., spreads], axis=(0, 1))))
    positions, mixed = plain.to_positions(points, spreads), worth_mixing(model_data)
    _, gradients = evaluate(compiled_model(model_data, plain), positions)
    covariance = best_covariance(positions[..., mixed], gradients[..., mixed])
    return Bearings(
        pd.DataFrame(stretch.points[:, -1], columns=names),
        pd.Series(plain.spread_unit, names[spreads]),
        pd.DataFrame(covariance, names[mixed], names[mixed]),
    )
