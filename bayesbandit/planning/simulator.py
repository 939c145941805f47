"""Try one design on every wave, and sum up how it did."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit._util.parallel import map_chunks
from bayesbandit.allocation.decide import Batch, decide
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.respondents import (
    HOUSEHOLD_CORRELATION,
    SharedHouseholds,
    SimulatedRespondents,
)
from bayesbandit.allocation.rollout import own_curves, roll_out
from bayesbandit.estimators.precision import margins_of_error
from bayesbandit.planning.oracle import best_offers

PRECISION_WAVES = 100  # enough for a median
_OPENINGS = 23  # first batches, taken in turn. A prime, so that they pair evenly with the delays.
# A chunk of waves is decided at once. Larger ones spend less time in Python, and use more memory.
_MOST_WAVES, _MOST_NUMBERS = 250, 1_500_000


class SimulatedStudies(NamedTuple):
    """Whole studies, as tables (wave, batch, group, offer)."""

    offers: Floats
    completes: Floats
    probabilities: Floats
    reminded: Floats  # (wave, batch, reminder)
    lags: Floats  # (wave, batch, offer, span)


class Runs(NamedTuple):
    """A design's result on each wave."""

    effective_n: Floats
    uncovered: Floats  # the share of the population in groups or levels without a complete
    # What designs are ranked by: the effective sample, with an empty group counted as if it had
    # one complete. Leaving a group out then neither ruins a design nor flatters it.
    score: Floats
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
    # (contact, 2): the mean of those sent and of the completes that follow, as in `by_contact`
    contacts: Floats = np.zeros((0, 2))

    @property
    def response_rate(self) -> Floats:
        """Completes over cases invited, in each wave."""
        return np.asarray(self.completes.sum(axis=1) / np.maximum(self.invited.sum(axis=1), 1e-9))


@dataclass(frozen=True)
class Simulator:
    """The waves and random streams that all designs share."""

    cases: Floats  # (group,)
    households: SharedHouseholds
    rates: Floats  # (wave, group, offer), or (wave, batch, group, offer) if they drift
    delays: Floats  # (curve, day): the waves take these in turn
    reference: int = 0  # the offer that the others are compared with
    seed: int = 0
    workers: int | None = None
    executor: Executor | None = None
    progress: bool = False
    export_lag: int = 0  # in days, at each batch

    def first(self, waves: int) -> Self:
        return replace(self, rates=self.rates[:waves])

    def run(self, problem: Problem, name: str) -> Runs:
        """Field a design on every wave, through the same decision that real batches get."""
        # Most designs make only a few of the offers, and the others would take most of the time.
        used = problem.menu.any(axis=0)
        used &= used[problem.follows] | (problem.follows < 0)
        small, rates = problem.with_only(used), self.rates[..., np.flatnonzero(used)]
        sendable = replace(self, rates=rates, executor=None)  # it cannot go to its own workers
        work = partial(sendable._sums, small, sendable._openings(small))
        size = self._chunk_size(small)
        parts = map_chunks(
            work, len(rates), f"Fielding {name}", self.workers, self.executor, self.progress, size
        )
        offers, completes, contacts, invited, chances = (
            np.concatenate(part) for part in zip(*parts, strict=True)
        )
        spread_out, firsts = np.eye(len(used))[used], slice(problem.first_offers)
        effect = 1 + HOUSEHOLD_CORRELATION * (problem.household_size - 1)
        margins = margins_of_error(
            invited / (effect * problem.targets.design_effect),
            chances @ spread_out[:, firsts],
            self.rates[:PRECISION_WAVES, :, firsts],
            problem.targets.shares,
            self.reference,
        )
        sums, on_reminders = (
            (offers @ spread_out, completes @ spread_out),
            contacts[:, 1:-1, 0] @ problem.mailings.prices,
        )
        runs = runs_from(problem, self.cases, *sums, margins, on_reminders)
        return runs._replace(contacts=contacts.mean(axis=0))

    def studies(
        self, problem: Problem, waves: slice = slice(None), openings: Batch | None = None
    ) -> SimulatedStudies:
        """Field a design on some of the waves. Outcomes are recorded before each batch.

        The waves take turns among any `openings` for their first batch.
        """
        index = np.arange(len(self.rates))[waves]
        rng = np.random.default_rng([self.seed, 1, index[0]])
        history, probabilities = roll_out(
            problem,
            problem.before_any_batch(self.cases, len(index)),
            self._respondents(problem, index, rng),
            rng,
            None if openings is None else openings[index % len(openings.offers)],
        )
        chances = np.stack(probabilities, axis=1)
        return SimulatedStudies(
            history.offers, history.completes, chances, history.to_remind, history.lags
        )

    def oracle(self, problem: Problem) -> Runs:
        """The bound in expectation: known rates, and no floor, reserve or noise."""
        free = replace(problem, floor=np.zeros(problem.floor.shape))
        curves, mailings = own_curves(problem, self.delays), problem.mailings
        saving = (curves[:, mailings.days].mean(axis=0).T * mailings.costs).sum(axis=1)
        offers = best_offers(free, self.cases, self.rates, saving)
        on_reminders = (offers * (mailings.costs.sum(axis=1) - self.rates * saving)).sum(
            axis=(1, 2)
        )
        teaches_nothing = np.full((1, problem.first_offers), np.inf)
        runs = runs_from(
            problem, self.cases, offers, offers * self.rates, teaches_nothing, on_reminders
        )
        return runs._replace(
            overspent=runs.overspent * (runs.spend > 1.001 * problem.budget / MONEY_UNIT)
        )

    def _chunk_size(self, problem: Problem) -> int:
        """Each chunk has a random stream, so its size must not depend on the workers."""
        schedule, waves = problem.schedule, len(self.rates)
        tables = len(problem.prior.weights) + schedule.batches
        if problem.delays.edges[-1] > schedule.gap:
            tables *= problem.tuning.delay_scenarios
        numbers = problem.menu.size * tables + len(self.households.count) * problem.choice_sets.size
        most = min(max(_MOST_NUMBERS // numbers, 1), _MOST_WAVES)
        # An even number of like chunks keeps two cores busy to the end, if there is work enough.
        chunks = 2 * math.ceil(waves / most / 2) if waves * numbers > _MOST_NUMBERS / 10 else 1
        return min(math.ceil(waves / chunks), most)

    def _respondents(
        self, problem: Problem, waves: Ints, rng: np.random.Generator
    ) -> SimulatedRespondents:
        rates = self.rates[waves].reshape(len(waves), -1, *problem.menu.shape)
        curves = self.delays[waves % len(self.delays)]
        return SimulatedRespondents(problem, rates, curves, self.households, rng, self.export_lag)

    def _openings(self, problem: Problem) -> Batch:
        """First batches are decided before anything is known of a wave, so a few serve for all."""
        waves = np.arange(min(self._chunk_size(problem), _OPENINGS))
        rng = np.random.default_rng([self.seed, 3])
        history = problem.before_any_batch(self.cases, len(waves))
        households = self._respondents(problem, waves, rng).households(problem, history)
        return decide(problem, history, rng, households)

    def _sums(self, problem: Problem, openings: Batch, start: int, stop: int) -> list[Floats]:
        """Each wave's offers and completes. For the first few, each batch's cases and chances."""
        studies = self.studies(problem, slice(start, stop), openings)
        first_waves = slice(max(PRECISION_WAVES - start, 0))
        invited = studies.offers[first_waves, ..., : problem.first_offers].sum(axis=3)
        sums = [
            studies.offers.sum(axis=1),
            studies.completes.sum(axis=1),
            by_contact(problem, studies),
        ]
        return [*sums, invited, studies.probabilities[first_waves].copy()]


def by_contact(problem: Problem, studies: SimulatedStudies) -> Floats:
    """How many were sent, and the completes that came next, (wave, contact, 2).

    The contacts are the invitation, each reminder, and a follow-up.
    """
    mailings, is_first = problem.mailings, problem.follows < 0
    passed = np.searchsorted(mailings.days, problem.delays.edges[:-1], "right")
    last = np.where(is_first[:, None], np.minimum(passed, mailings.counts[:, None]), -1)
    won = np.tensordot(studies.lags.sum(axis=1), np.eye(len(mailings.days) + 2)[last], 2)
    made = studies.offers.sum(axis=(1, 2))
    sent = np.column_stack([made @ is_first, studies.reminded.sum(axis=1), made @ ~is_first])
    return np.stack([sent, won], axis=2)


def runs_from(
    problem: Problem,
    cases: Floats,
    offers: Floats,
    completes: Floats,
    margins: Floats,
    overhead: Floats | float = 0.0,
) -> Runs:
    """Sum up studies with these offers and completes (wave, group, offer).

    `overhead` is what they spent besides, on clicks or reminders.
    """

    def bill(paid_for: Floats) -> Any:
        costs = offers * problem.per_invitation + paid_for * problem.per_complete
        return costs.sum(axis=(1, 2)) + overhead

    targets, by_group = problem.targets, completes.sum(axis=2)
    invited = offers[..., : problem.first_offers].sum(axis=2)
    empty = by_group @ targets.members == 0
    imagined = (empty / targets.members.sum(axis=0)) @ targets.members.T
    # A case that is followed up is paid only once.
    replaced = problem.replaced(offers)
    return Runs(
        effective_n=targets.effective_size(by_group, invited),
        uncovered=targets.uncovered(by_group),
        score=targets.effective_size(by_group + imagined, invited + imagined),
        spend=bill(completes) / MONEY_UNIT,
        worst_case=bill(offers - replaced) / MONEY_UNIT,
        overspent=(bill(completes) > problem.budget).astype(float),
        completes=by_group,
        never_invited=(cases - invited).sum(axis=1).clip(0),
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
