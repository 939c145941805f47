"""Try one design on every wave, and sum up how it did."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit._util.parallel import map_chunks
from bayesbandit.allocation.decide import Batch
from bayesbandit.allocation.history import Homes
from bayesbandit.allocation.problem import Problem
from bayesbandit.bandits.streams import Stream, new_streams
from bayesbandit.estimators.precision import margins_of_error
from bayesbandit.planning.fielding import (
    HOUSEHOLD_CORRELATION,
    Fielded,
    Wave,
    field_wave,
    first_batch,
)
from bayesbandit.planning.oracle import best_offers
from bayesbandit.study.targets import Targets

PRECISION_WAVES = 100  # enough for a median
_OPENINGS = 23  # first batches, taken in turn. A prime, so that they pair evenly with the delays.


class Runs(NamedTuple):
    """A design's result on each wave."""

    effective_n: Floats
    uncovered: Floats  # the share of the population in groups or levels without a complete
    # What designs are ranked by: the effective sample, with an empty group counted as if it had
    # one complete. Leaving a group out then neither ruins a design nor flatters it.
    merit: Floats
    spend: Floats
    worst_case: Floats  # the bill, had everyone who was invited completed
    overspent: Floats
    completes: Floats  # (wave, group)
    invited: Floats  # (wave, group)
    never_invited: Floats
    follow_ups: Floats
    margins: Floats  # (offer,): of error against the reference, in the median wave; may be infinite
    offers: Floats  # (group, offer): the mean over waves
    won: Floats  # (group, offer): and that of their completes

    @property
    def response_rate(self) -> Floats:
        """Completes over cases invited, in each wave."""
        return np.asarray(self.completes.sum(axis=1) / np.maximum(self.invited.sum(axis=1), 1e-9))


@dataclass(frozen=True)
class Rehearsal:
    """The waves and random streams that all designs share."""

    cases: Floats  # (group,)
    homes: Homes
    rates: Floats  # (wave, group, offer)
    delays: Floats  # (curve, day): the waves take these in turn
    reference: int  # the offer that the others are compared with
    seed: int
    workers: int | None
    executor: Executor | None
    progress: bool

    def first(self, waves: int) -> Self:
        return replace(self, rates=self.rates[:waves])

    def run(self, problem: Problem, name: str) -> Runs:
        count = len(self.rates)
        dice = new_streams([self.seed, 3], min(count, _OPENINGS))
        openings = [first_batch(problem, self.cases, self.homes, stream) for stream in dice]
        sendable = replace(self, executor=None)  # an executor cannot be sent to its own workers
        work = partial(sendable._field, problem, openings, new_streams([self.seed, 1], count))
        parts = map_chunks(
            work, count, f"Fielding {name}", self.workers, self.executor, self.progress
        )
        return self._runs(problem, *map(np.concatenate, zip(*parts, strict=True)))

    def oracle(self, problem: Problem) -> Runs:
        """The bound in expectation: known rates, and no floor, reserve or noise."""
        free = problem._replace(floor=np.zeros(problem.floor.shape))
        offers = best_offers(free, self.cases, self.rates)
        teaches_nothing = np.full((1, problem.first_offers), np.inf)
        runs = self._runs(problem, offers, offers * self.rates, teaches_nothing)
        return runs._replace(
            overspent=runs.overspent * (runs.spend > 1.001 * problem.budget / MONEY_UNIT)
        )

    def _field(
        self, problem: Problem, openings: list[Batch], streams: Stream, start: int, stop: int
    ) -> tuple[Floats, Floats, Floats]:
        offers, completes = np.zeros((2, stop - start, *problem.menu.shape))
        margins = np.zeros((max(min(stop, PRECISION_WAVES) - start, 0), problem.first_offers))
        for place, wave in enumerate(range(start, stop)):
            rates = np.tile(self.rates[wave, :, : offers.shape[2]], (problem.batches, 1, 1))
            delays = np.tile(self.delays[wave % len(self.delays)], (rates.shape[2], 1))
            truth = Wave(self.cases, rates, delays, self.homes)
            study = field_wave(problem, truth, openings[wave % len(openings)], streams[wave].copy())
            offers[place], completes[place] = study.offers.sum(axis=0), study.completes.sum(axis=0)
            if wave < PRECISION_WAVES:
                margins[place] = self._margins(problem, study, self.rates[wave])
        return offers, completes, margins

    def _margins(self, problem: Problem, study: Fielded, rates: Floats) -> Floats:
        firsts, weighting = slice(problem.first_offers), problem.weighting
        effect = weighting.unevenness * (1 + HOUSEHOLD_CORRELATION * (problem.household_size - 1))
        invited, chances = study.offers[..., firsts].sum(axis=2), study.probabilities[..., firsts]
        return margins_of_error(
            invited / effect, chances, rates[:, firsts], weighting.shares, self.reference
        )

    def _runs(self, problem: Problem, offers: Floats, completes: Floats, margins: Floats) -> Runs:
        def bill(paid_for: Floats) -> Any:
            costs = offers * problem.per_invitation + paid_for * problem.per_complete
            return costs.sum(axis=(1, 2))

        targets, by_group = Targets(*problem.weighting[1:]), completes.sum(axis=2)
        invited = offers[..., : problem.first_offers].sum(axis=2)
        empty = by_group @ targets.members == 0
        imagined = (empty / targets.members.sum(axis=0)) @ targets.members.T
        # A case that is followed up is paid only once.
        replaced = offers @ (problem.follows[:, None] == np.arange(offers.shape[2]))
        return Runs(
            effective_n=targets.effective_size(by_group, invited),
            uncovered=targets.uncovered(by_group),
            merit=targets.effective_size(by_group + imagined, invited + imagined),
            spend=bill(completes) / MONEY_UNIT,
            worst_case=bill(offers - replaced) / MONEY_UNIT,
            overspent=(bill(completes) > problem.budget).astype(float),
            completes=by_group,
            never_invited=(self.cases - invited).sum(axis=1).clip(0),
            follow_ups=replaced.sum(axis=(1, 2)),
            invited=invited,
            margins=np.quantile(margins, 0.5, axis=0, method="nearest"),
            offers=offers.mean(axis=0),
            won=completes.mean(axis=0),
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
        **spread("response_rate", runs.response_rate),
        **spread("spend", runs.spend),
        **spread("never_invited", runs.never_invited),
        "follow_ups": runs.follow_ups.mean(),
        "uncovered_share": runs.uncovered.mean(),
        "worst_case": runs.worst_case.max(),
        "overspend_chance": runs.overspent.mean(),
        "overspend_chance_error": standard_error(runs.overspent),
        "cost_per_effective": cost,
        "cost_per_effective_low": low,
        "cost_per_effective_high": high,
        "cost_per_effective_error": error,
    }
