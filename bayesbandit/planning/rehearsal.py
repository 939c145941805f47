"""Try one design on every wave, and sum up how it did."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit.allocation.problem import Problem
from bayesbandit.money import MONEY_UNIT
from bayesbandit.numerics.jit import Floats
from bayesbandit.numerics.streams import Stream, new_streams
from bayesbandit.parallel import map_chunks
from bayesbandit.planning.fielding import Wave, best_offers, field_wave
from bayesbandit.targets import Targets


class Runs(NamedTuple):
    """A design's result on each wave."""

    effective_n: Floats
    uncovered: Floats  # the share of the population in groups without a complete
    # What designs are ranked by: the effective sample, with an empty group counted as if it had
    # one complete. Leaving a group out then neither ruins a design nor flatters it.
    merit: Floats
    spend: Floats
    worst_case: Floats  # the bill, had everyone who was invited completed
    overspent: Floats
    completes: Floats  # (wave, group)
    offers: Floats  # (group, offer): the mean over waves


@dataclass(frozen=True)
class Rehearsal:
    """The waves and random streams that all designs share."""

    cases: Floats  # (group,)
    rates: Floats  # (wave, group, offer)
    delays: Floats  # (curve, day): the waves take these in turn
    seed: int
    workers: int | None
    executor: Executor | None
    progress: bool

    def first(self, waves: int) -> Self:
        return replace(self, rates=self.rates[:waves])

    def run(self, problem: Problem, name: str) -> Runs:
        count = len(self.rates)
        # An executor cannot be sent to its own workers.
        work = partial(
            replace(self, executor=None)._field, problem, new_streams([self.seed, 1], count)
        )
        parts = map_chunks(
            work, count, f"Fielding {name}", self.workers, self.executor, self.progress
        )
        return _runs(problem, *map(np.concatenate, zip(*parts, strict=True)))

    def oracle(self, problem: Problem) -> Runs:
        """The bound in expectation: known rates, and no floor, reserve or noise."""
        free = problem._replace(floor=np.zeros(problem.floor.shape))
        offers = np.array([best_offers(free, self.cases, rates) for rates in self.rates])
        return _runs(problem, offers, offers * self.rates)._replace(overspent=np.zeros(len(offers)))

    def _field(
        self, problem: Problem, streams: Stream, start: int, stop: int
    ) -> tuple[Floats, Floats]:
        offers, completes = np.zeros((2, stop - start, *self.rates.shape[1:]))
        for place, wave in enumerate(range(start, stop)):
            rates = np.tile(self.rates[wave], (problem.batches, 1, 1))
            delays = np.tile(self.delays[wave % len(self.delays)], (rates.shape[2], 1))
            truth = Wave(self.cases, rates, delays)
            study = field_wave(problem, truth, streams[wave].copy())
            offers[place], completes[place] = study.offers.sum(axis=0), study.completes.sum(axis=0)
        return offers, completes


def _runs(problem: Problem, offers: Floats, completes: Floats) -> Runs:
    def bill(paid_for: Floats) -> Any:
        return (offers * problem.per_invitation + paid_for * problem.per_complete).sum(axis=(1, 2))

    targets, by_group = Targets(problem.shares), completes.sum(axis=2)
    return Runs(
        effective_n=targets.effective_size(by_group),
        uncovered=targets.uncovered(by_group),
        merit=targets.effective_size(np.maximum(by_group, 1)),
        spend=bill(completes) / MONEY_UNIT,
        worst_case=bill(offers) / MONEY_UNIT,
        overspent=(bill(completes) > problem.budget).astype(float),
        completes=by_group,
        offers=offers.mean(axis=0),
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
        "uncovered_share": runs.uncovered.mean(),
        "worst_case": runs.worst_case.max(),
        "overspend_chance": runs.overspent.mean(),
        "overspend_chance_error": standard_error(runs.overspent),
        "cost_per_effective": cost,
        "cost_per_effective_low": low,
        "cost_per_effective_high": high,
        "cost_per_effective_error": error,
    }
