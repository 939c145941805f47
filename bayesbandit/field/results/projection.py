"""Where a study will end: if its batches turn out as expected, and within what range."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.forecast.delays import edge_weights
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.respondents import SharedHouseholds, SimulatedRespondents
from bayesbandit.allocation.rollout import offers_to_come, roll_out
from bayesbandit.allocation.state import DecisionState
from bayesbandit.field.ledger.state import StudyState

# With 19 endings, one more lies between the least and the most 90% of the time.
_FEWEST_ENDINGS, _MOST_ENDINGS = 19, 199
_MOST_NUMBERS = 2_000_000  # in all the endings' decisions, which bounds the wait


class Projection(NamedTuple):
    completes: Floats  # (group,)
    to_invite: Floats  # (group,)
    effective_n: float


def project(state: StudyState, now: DecisionState, to_come: Floats | None = None) -> Projection:
    """The end with some more offers (group, offer); by default, those of the batches left."""
    to_come = offers_to_come(now) if to_come is None else to_come
    completes = now.supply.in_hand[0] + (to_come * now.supply.yields[0]).sum(axis=1)
    to_invite = to_come[:, : now.problem.first_offers].sum(axis=1)
    size = now.problem.targets.forecast_size(completes, state.by_group() + to_invite)
    return Projection(np.asarray(completes), to_invite, size)


def possible_endings(
    now: DecisionState, running: bool, expected: Projection
) -> tuple[Floats, Floats]:
    """The completes and effective sample of some simulated endings.

    Each draws its rates and delays from what is believed now, and decides the batches left.
    """
    problem, history, rng = now.problem, now.history, np.random.default_rng(0)
    batches = problem.schedule.batches if running else len(history.age)
    # Planning at the expected rates ends much as any rule does, in a fraction of the time.
    problem = replace(problem, rule="uniform", schedule=problem.schedule._replace(batches=batches))
    tables = len(problem.prior.weights) * problem.tuning.delay_scenarios + batches
    numbers = problem.menu.size * tables * (1 + batches - len(history.age))
    if (count := min(_MOST_NUMBERS // numbers, _MOST_ENDINGS)) < _FEWEST_ENDINGS:
        # Those know their rates and hold nothing back, so only their spread is taken.
        totals, sizes = planned_endings(now, running)
        return _centred(totals, expected.completes.sum()), _centred(sizes, expected.effective_n)

    rates, curves = _drawn(now, count, rng)
    alone = SharedHouseholds.none(len(problem.menu))
    respondents = SimulatedRespondents(problem, rates[:, None], curves, alone, rng)
    respondents.eligible = now.forecast.eligible
    end = roll_out(problem, history[np.zeros(count, int)], respondents, rng)[0]
    completes = end.completes.sum(axis=(1, 3))
    invited = end.offers[..., : problem.first_offers].sum(axis=(1, 3))
    return completes.sum(axis=1), problem.targets.effective_size(completes, invited)


def planned_endings(
    now: DecisionState, running: bool, flow_error: float = 0.0
) -> tuple[Floats, Floats]:
    """The same where the decisions left are too many or too large to simulate.

    Each ending is planned once, at its own rates. Without a frame it also has its own number of
    arrivals, whose log has the standard deviation `flow_error`.
    """
    rng, problem = np.random.default_rng(0), now.problem
    count = int(np.clip(_MOST_NUMBERS // (20 * problem.menu.size), _FEWEST_ENDINGS, _MOST_ENDINGS))
    copies = np.zeros(count, int)
    rates, planner = _drawn(now, count, rng)[0], Planner.from_state(now)
    supply = now.supply[copies]
    # The open offers bring more or fewer than expected, and so leave less money or more.
    expected = now.forecast.liability.to_come.sum(axis=1)
    surprise = rng.poisson(expected * rates / supply.rates) - expected
    flow = rng.lognormal(0, flow_error, (count, 1, 1)) * running
    intake = replace(supply.intake, cases=supply.intake.cases * flow)
    in_hand = supply.in_hand + surprise.sum(axis=2)
    supply = replace(supply, rates=rates, in_hand=in_hand, intake=intake)
    money = planner.money - surprise.sum(axis=1) @ problem.per_complete

    offers = Hulls(supply, planner.floor).solve(planner.weights, money)[0].sum(axis=1) * running
    new = rng.binomial(offers.round().astype(int), supply.yields.clip(0))
    completes = in_hand + new.sum(axis=2)
    invited = (now.history.offers.sum(axis=1) + offers)[..., : problem.first_offers].sum(axis=2)
    return completes.sum(axis=1), problem.targets.effective_size(completes, invited)


def _centred(values: Floats, centre: float) -> Floats:
    return values * centre / max(float(np.median(values)), 1e-9)


def ninety_percent(values: Floats, expected: float) -> tuple[float, float]:
    """The range that holds a further one of these 90% of the time, widened to what is expected."""
    low, high = np.quantile(values, [0.05, 0.95], method="weibull")
    return min(float(low), expected), max(float(high), expected)


def _drawn(now: DecisionState, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Rates (ending, group, offer), and curves (ending, day) of delays that go with them."""
    problem, posterior, delays = now.problem, now.forecast.posterior[0], now.forecast.delays[0]
    component = rng.choice(len(posterior.weights), count, p=posterior.weights)
    rate, size = posterior.rate[component], posterior.size[component]
    rates = rng.beta(rate * size, (1 - rate) * size)
    # A pooled table's cells all rest on one regression, whose error does not average away. Nor
    # does that of flat priors, which are wrong in all cells alike.
    is_pooled = posterior.origin[component] >= len(problem.prior.weights)
    is_shared = (is_pooled | (not problem.prior_sample_size.any()))[:, None, None]
    rates += is_shared * posterior.shared_error[component] * rng.standard_normal((count, 1, 1))
    # The respondents add a follow-up's latecomers themselves.
    rates = (rates - posterior.latecomers) / (1 - posterior.latecomers)

    # If fewer of the completes are in than a scenario says, there are that many more in all.
    more = np.exp(delays.relative_error * rng.standard_normal((count, 1)))
    # And a reminder that the study does not mention may yet be sent, of any size up to a large one.
    is_sent = rng.random(more.shape) < problem.tuning.large_reminder_chance
    more *= 1 + is_sent * rng.uniform(0, problem.reserve, more.shape)
    edges, at_edges = problem.delays.edges, delays.curves[posterior.scenario[component]]
    curves = at_edges @ edge_weights(edges, np.arange(edges[-1] + 1)).T
    curves = np.where(curves < 1, (curves / more).clip(0, 1), 1)
    return (rates * more[..., None]).clip(0, 1), curves
