"""Field a design on streams of arrivals, one table of chances after another.

The cap is followed table by table and not offer by offer, and an offer teaches nothing until its
hold has ended. Otherwise it is as in the field.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.arrivals.decide import ArrivalProblem, Outlook
from bayesbandit.allocation.arrivals.flow import Flow
from bayesbandit.allocation.history import History
from bayesbandit.allocation.sources.arrivals import ArrivalSource
from bayesbandit.allocation.stacked import Stacked, inner, ratio
from bayesbandit.planning.arrivals.streams import Streams

_SPENT = 0.002  # with this part of the budget left, the field would close within a few arrivals
_PERIODS = 12
_STEPS = 20  # a fixed design looks at its quotas whenever the arrivals have grown by 1 / this


@dataclass(frozen=True)
class Course(Stacked):
    """Studies so far, by the period that each table of chances served."""

    flow: Flow
    offers: Floats  # (period, group, offer)
    completes: Floats
    chances: Floats

    @classmethod
    def empty(cls, studies: int, periods: int, cells: tuple[int, ...]) -> Self:
        flow = Flow(np.zeros((studies, periods + 1)), np.zeros((studies, periods, cells[0])))
        return cls(flow, *np.zeros((3, studies, periods, *cells)))

    def bill(self, problem: ArrivalProblem) -> Floats:
        completes = np.einsum("spgo,o->s", self.completes, problem.offers.per_complete)
        return np.asarray(problem.click * self.flow.total.sum(axis=1) + completes)

    def still_open(self, wait: float) -> Floats:
        """The share of each period's offers that are less than `wait` days old."""
        edges = self.flow.edges
        return np.asarray(ratio(edges[:, 1:] + wait - edges[:, -1:], np.diff(edges)).clip(0, 1))

    def then(self, more: Self, studies: np.ndarray) -> Self:
        """With one more period, in which only some studies go on."""

        def extended(table: Floats, row: Floats, otherwise: Floats | float = 0.0) -> Floats:
            last = np.zeros((len(table), *row.shape[1:])) + otherwise
            last[studies] = row
            return np.concatenate([table, last], axis=1)

        edges = extended(self.flow.edges, more.flow.edges[:, 1:], self.flow.edges[:, -1:])
        tables = zip(*((c.offers, c.completes, c.chances) for c in (self, more)), strict=True)
        flow = Flow(edges, extended(self.flow.counts, more.flow.counts))
        return type(self)(flow, *(extended(*pair) for pair in tables))


# From the studies so far and the share of each period that is open: an arrival's chances (study,
# group, offer), and for how many arrivals they serve.
type Table = tuple[Floats, Floats]
type Dealer = Callable[[ArrivalProblem, Course, Floats, np.random.Generator], Table]


def by_its_rule(
    problem: ArrivalProblem, course: Course, is_open: Floats, rng: np.random.Generator
) -> Table:
    """The dealer that the field uses."""
    history, flow = _history(problem, course, is_open), _merged(course.flow)
    outlook = Outlook.from_history(problem, history, flow)
    return outlook.chances(rng), outlook.table_size


def fixed(
    chances: Floats, sample: float, problem: ArrivalProblem, course: Course, *_: object
) -> Table:
    """A dealer with fixed chances for all, until a level of theirs has its quota of a `sample`."""
    targets = problem.offers.targets
    completes = np.einsum("spgo->sg", course.completes) @ targets.members
    has_room = ~((completes >= sample * targets.wanted) @ targets.members.T)
    size = np.maximum(min(problem.guess.sum(), sample), course.flow.total.sum(axis=1)) / _STEPS
    return chances * has_room[..., None], size


def oracle(problem: ArrivalProblem, streams: Streams, rates: Floats) -> Course:
    """The bound in expectation: known rates and arrivals, and no floor, hold or noise."""
    start = problem.at_the_start().state[np.zeros(len(rates), int)]
    nobody, forecast = 0 * start.history.uninvited, start.forecast
    free = replace(start.problem, floor=0 * start.problem.floor, exploration_cost=0.0)
    known = replace(
        start,
        problem=replace(free, source=ArrivalSource(nobody, problem.click)),
        forecast=replace(forecast, posterior=replace(forecast.posterior, mean=rates)),
    )
    outlook = Outlook.from_state(known, nobody, streams.expected, replace(problem, hold=0))
    offers = outlook.offers_to_come[:, None]
    flow = Flow(streams.days[:, [0, -1]], outlook.wanted[:, None])
    return Course(flow, offers, offers * rates[:, None], 0 * offers)


def field(
    problem: ArrivalProblem,
    dealer: Dealer,
    streams: Streams,
    rates: Floats,
    wait: float,
    rng: np.random.Generator,
) -> Course:
    """Run studies to their end, at `rates` (wave, group, offer).

    A silent offer holds its money for `wait` days.
    """
    budget, prices = problem.offers.budget, problem.offers.per_complete
    course, going = Course.empty(len(rates), 0, rates.shape[1:]), np.arange(len(rates))
    while len(going):
        past, stream, rate = course[going], streams[going], rates[going]
        is_open, seen = past.still_open(wait), past.flow.total.sum(axis=1)
        chances, size = dealer(problem, past, is_open, rng)
        unspent, shares = budget - past.bill(problem), stream.shares_at(seen)
        promised = shares[..., None] * chances * prices
        paid = inner(promised, rate)
        size = np.minimum(size, ratio(unspent / 2, problem.click + paid, np.inf))
        size = np.minimum(np.ceil(size).clip(1), stream.total - seen)
        edges = np.column_stack([past.flow.edges[:, -1], stream.day_of(seen + size)])

        # People are turned away as far as the money is held.
        staying = ratio(edges[:, 1:] - wait - past.flow.edges[:, :-1], np.diff(past.flow.edges))
        silent = np.einsum("spgo,o->sp", past.offers - past.completes, prices)
        free = unspent - size * problem.click - np.vecdot(silent, 1 - staying.clip(0, 1))
        held = inner(promised, 1 - rate) * np.minimum(ratio(wait, np.diff(edges)[:, 0], 1), 1)
        served = ratio(free, size * (paid + held), 1).clip(0, 1)[:, None, None]

        counts = rng.multinomial(size.astype(int), shares)
        or_none = np.pad(chances * served * (1 - 1e-9), [(0, 0), (0, 0), (0, 1)])
        offers = rng.multinomial(counts, or_none)[..., :-1]
        tables = np.array([offers, rng.binomial(offers, rate), chances])[:, :, None]
        more = Course(Flow(edges, counts[:, None].astype(float)), *tables)
        left = unspent - more.bill(problem)
        course = course.then(more[left >= 0], going[left >= 0])
        is_spent = (left < _SPENT * budget) & (problem.click + paid > 0)
        is_spent |= (served[:, 0, 0] < 0.5) & (problem.click > 0)  # no click could be paid for
        going = going[(seen + size < stream.total) & (left >= 0) & ~is_spent & chances.any((1, 2))]
    return course


def _merged(flow: Flow) -> Flow:
    """The same flow in a few periods, since the forecast's time grows as their square."""
    periods = flow.counts.shape[1]
    starts = np.arange(0, periods, periods // _PERIODS + 1)
    counts = np.add.reduceat(flow.counts, starts, axis=1) if periods else flow.counts
    return Flow(flow.edges[:, np.append(starts, periods)], counts)


def _history(problem: ArrivalProblem, course: Course, is_open: Floats) -> History:
    """Two batches: the offers whose hold has ended, and those of which nothing is known."""
    edges, (studies, _, groups, offers) = problem.offers.delays.edges, course.offers.shape
    ended, won = (
        np.einsum("sp,spgo->sgo", 1 - is_open, table).round()
        for table in (course.offers, course.completes)
    )
    made = np.stack([ended, course.offers.sum(axis=1) - ended], axis=1)
    won, no = np.stack([won, 0 * won], axis=1), 0 * made
    return replace(
        History.empty(np.zeros((studies, groups)), (offers, 0), edges),
        age=np.array([edges[-1], 0]),
        offers=made,
        ineligible=no,
        completes=won,
        observed=won,
        followable=no,
        followed=no,
        followed_after=np.zeros((studies, 2, offers)),
        lags=np.zeros((studies, 2, offers, len(edges) - 1)),
    )
