"""Try one design on every wave, and sum up how it did."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.allocation.setting import MONEY_UNIT, Setting
from bayesbandit.inference.representativeness import effective_size
from bayesbandit.numerics.jit import Floats
from bayesbandit.numerics.streams import new_streams
from bayesbandit.parallel import map_chunks
from bayesbandit.planning.designs import known_rates_setting
from bayesbandit.planning.fielding import World, best_offers, field_wave


class Runs(NamedTuple):
    """A design's result on each wave."""

    effective_n: Floats
    spend: Floats
    overspent: Floats
    completes: Floats  # (wave, group)
    offers: Floats  # (group, amount): the mean over waves


@dataclass(frozen=True)
class Bench:
    """The waves and random streams that all designs share."""

    world: World
    waves: Floats
    seed: int
    workers: int | None
    executor: Executor | None
    progress: bool

    def run(self, setting: Setting, name: str) -> Runs:
        work = partial(
            _field_waves,
            setting,
            self.world,
            self.waves,
            new_streams([self.seed, 1], len(self.waves)),
        )
        parts = map_chunks(
            work, len(self.waves), f"Fielding {name}", self.workers, self.executor, self.progress
        )
        return _runs(setting, *map(np.concatenate, zip(*parts, strict=True)))

    def oracle(self, setting: Setting) -> Runs:
        """The bound in expectation: known rates, and no floor, reserve or noise."""
        waves = self.waves * (1 if setting.pay_late else 1 - self.world.late_share)
        offers = np.array(
            [best_offers(known_rates_setting(setting), self.world.cases, rates) for rates in waves]
        )
        return _runs(setting, offers, offers * waves)._replace(overspent=np.zeros(len(waves)))


def _field_waves(
    setting: Setting, world: World, waves: Floats, streams: Any, start: int, stop: int
) -> tuple[Floats, Floats]:
    offers, completes = np.zeros((2, stop - start, *waves.shape[1:]))
    for place, stream in enumerate(streams[start:stop].copy()):
        study = field_wave(
            setting, world, np.tile(waves[start + place], (setting.batches, 1, 1)), stream
        )
        offers[place], completes[place] = study.offers.sum(axis=0), study.completes.sum(axis=0)
    return offers, completes


def _runs(setting: Setting, offers: Floats, completes: Floats) -> Runs:
    bill = (offers * setting.per_invitation + completes * setting.per_complete).sum(axis=(1, 2))
    by_group = completes.sum(axis=2)
    size = effective_size(by_group, setting.shares)
    return Runs(
        size,
        bill / MONEY_UNIT,
        (bill > setting.budget).astype(float),
        by_group,
        offers.mean(axis=0),
    )


def standard_error(values: Floats) -> Any:
    """The Monte Carlo error of a mean over waves."""
    return values.std(axis=0, ddof=1) / np.sqrt(len(values))


def spread(name: str, values: Floats) -> dict[str, Any]:
    """The mean, the range that holds 90% of waves, and the mean's Monte Carlo error."""
    low, high = np.quantile(values, [0.05, 0.95], axis=0)
    return {
        name: values.mean(axis=0),
        f"{name}_low": low,
        f"{name}_high": high,
        f"{name}_error": standard_error(values),
    }


def summary(runs: Runs) -> dict[str, float]:
    with np.errstate(divide="ignore", invalid="ignore"):
        cost = runs.spend.mean() / runs.effective_n.mean()
        low, high = np.quantile(runs.spend / runs.effective_n, [0.05, 0.95], method="nearest")
        error = standard_error(runs.spend - cost * runs.effective_n) / runs.effective_n.mean()
    return {
        **spread("effective_n", runs.effective_n),
        **spread("completes", runs.completes.sum(axis=1)),
        **spread("spend", runs.spend),
        "overspend_chance": runs.overspent.mean(),
        "overspend_chance_error": standard_error(runs.overspent),
        "cost_per_effective": cost,
        "cost_per_effective_low": low,
        "cost_per_effective_high": high,
        "cost_per_effective_error": error,
    }
