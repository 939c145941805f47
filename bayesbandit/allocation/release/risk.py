"""The chance that the final bill passes the budget, if some more offers are made."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import chance_text
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.stacked import inner, ratio
from bayesbandit.allocation.state import DecisionState


def batch_risk(state: DecisionState, batch: Floats, rounding: Floats | float) -> Floats:
    """The chance of overspending with a batch (group, offer), if no more is done than must be.

    `rounding` is the most that making whole offers of the batch can add to its greatest cost.
    """
    intake, firsts = state.supply.intake, state.problem.first_offers
    if intake.mandatory_later:
        left = (state.history.uninvited - batch[..., :firsts].sum(axis=2)).clip(0)
        batch = batch + intake.mandatory_later * left[..., None] * state.supply.cheapest
    return overspend_chance(
        state, batch, rounding + intake.rounding_later, state.problem.tuning.cushion
    )


def overspend_chance(
    state: DecisionState, offers: Floats, rounding: Floats | float = 0, cushion: float = 0
) -> Floats:
    """The same with these offers and no others. Fractions stand for counts rounded at random.

    An uncertain bill must leave the `cushion`, a share of the budget.
    """
    problem, liability = state.problem, state.forecast.liability
    at_most = liability.spent + liability.at_most + np.einsum("sgo,o->s", offers, problem.most_cost)
    could_pass = at_most + rounding > problem.budget + 0.5  # less than a unit is arithmetic's error
    if problem.risk == 0 or not problem.bill_is_uncertain or not could_pass.any():
        return np.asarray(could_pass, float)  # rounding alone must never pass the budget

    room = problem.budget * (1 - cushion) - liability.spent - liability.on_reminders
    room -= np.einsum("sgo,o->s", offers, problem.per_silence)
    mean, variance, third = _cumulants(state, offers)
    cost = (problem.per_silence + state.supply.yields * state.supply.prices) ** 2
    variance += inner(offers % 1 * (1 - offers % 1), cost)[:, None] * problem.household_size**2
    tails = _upper_tail(room[:, None] - mean, variance, third)
    if problem.reserve:
        grown, chance = 1 + problem.reserve, problem.tuning.large_reminder_chance
        excess = (room - problem.reserve * liability.on_completes)[:, None] - grown * mean
        tails += chance * (_upper_tail(excess, grown**2 * variance, grown**3 * third) - tails)
    is_past = (room < 0) & (not problem.mailings.prices.any())  # no complete can save any money
    return np.asarray(could_pass * np.where(is_past, 1, state.forecast.posterior.average(tails)))


def standing_risk(state: DecisionState) -> Floats:
    """The chance that the offers made so far pass the budget."""
    return overspend_chance(state, np.zeros(state.supply.rates.shape))


def _cumulants(state: DecisionState, offers: Floats) -> tuple[Floats, Floats, Floats]:
    """Of what the completes still to come will cost, less what they save, under each component.

    Each cell's count is Beta-binomial, in households that are taken to answer as one. The errors
    that all cells share are added to the variance.
    """
    problem, forecast = state.problem, state.forecast
    rate, size, liability = forecast.posterior.rate, forecast.posterior.size, forecast.liability
    trials = (offers * forecast.eligible)[:, None] + liability.open_trials
    if problem.schedule.has_follow_ups:
        trials -= problem.replaced(offers)[:, None] * liability.per_follow_up
    trials = trials.clip(0) / problem.household_size
    price = np.broadcast_to(problem.per_complete * problem.household_size, problem.menu.shape)
    count, saving_variance = trials * rate, np.zeros(1)
    # If a tenth fewer of the completes are in than we think, there are a tenth more in all.
    on_completes = liability.on_completes[:, None] + inner(count, price)
    delay_error = forecast.delays.relative_error[:, None] * on_completes
    if problem.mailings.prices.any():
        new = (offers * forecast.eligible)[:, None] * forecast.saving[:, :, None]
        saving = ratio(new + liability.open_savings, trials)
        price, saving_variance = price - saving, _saving_variance(state, count, saving)

    count_variance = count * (1 - rate) * (size + trials) / (size + 1)
    count_third = count_variance * (1 - 2 * rate) * (size + 2 * trials) / (size + 2)
    shared_error = inner(trials * forecast.posterior.shared_error, price)
    variance = inner(count_variance, price**2) + shared_error**2 + delay_error**2
    return inner(count, price), variance + saving_variance, inner(count_third, price**3)


def _saving_variance(state: DecisionState, count: Floats, saving: Floats) -> Floats:
    """That which comes from when each complete arrives, and from the delays being unknown."""
    problem = state.problem
    most = (problem.per_silence - problem.per_invitation) * problem.household_size
    by_chance = inner(count, saving * (most - saving))  # as if each saved all or nothing
    by_delays = state.forecast.delays.reminder_error[:, None] * inner(count, most * (saving > 0))
    return np.asarray(
        by_chance + by_delays**2 + (problem.tuning.saving_error * inner(count, saving)) ** 2
    )


def _upper_tail(excess: Floats, variance: Floats, third: Floats) -> Floats:
    """The chance of passing the mean by `excess`, for a shifted gamma with these cumulants.

    The cube root of a gamma is nearly normal (Wilson and Hilferty 1931).
    """
    deviation = np.sqrt(variance)
    skew = ratio(third, variance * deviation).clip(1e-3, 4)
    root = np.cbrt(1 + skew * ratio(excess, deviation) / 2)
    tail = np.where(root > 0, ndtr(6 / skew * (1 - root) - skew / 6), 1)
    return np.where(variance > 0, tail, excess < 0)


class Shortfall(NamedTuple):
    """A budget that does not cover the mandatory cases. As text, it says what to do."""

    cases: float
    how: str  # as in "even at the cheapest offer ..."
    chance: float
    extra: int  # in the study's currency

    def __str__(self) -> str:
        return (
            f"release invites {self.cases:,.0f} more cases whatever they cost, and even at the "
            f"cheapest offer {self.how}. Add {self.extra:,} to the budget, release fewer cases, or "
            "put a cheaper offer on the menu."
        )


def shortfall(problem: Problem, history: History) -> Shortfall | None:
    """Why one study's budget does not cover its mandatory cases; None if it does."""
    intake = problem.source.intake(problem.schedule, history)
    if not (cases := intake.cases[:, intake.mandatory].sum()):
        return None
    state = DecisionState.from_history(problem, history)
    allowed, liability = max(problem.risk - history.risk_taken[0], 0.0), state.forecast.liability

    def risk_with(extra: int) -> float:
        richer = replace(
            state, problem=replace(problem, budget=problem.budget + extra * MONEY_UNIT)
        )
        return float(batch_risk(richer, state.least_batch, intake.rounding_now)[0])

    if risk_with(0) <= allowed:
        return None
    at_most = cases * problem.most_cost.max() + intake.rounding_now + intake.rounding_later
    plenty = math.ceil((at_most + liability.at_most[0] + liability.spent[0]) / MONEY_UNIT)
    extra = bisect_left(range(plenty + 1), True, key=lambda extra: risk_with(extra) <= allowed)
    how = "the budget would be passed"
    if problem.risk and problem.bill_is_uncertain:
        rounded_up = min(math.ceil(1000 * risk_with(0)) / 1000, 1)  # so it is past the limit
        how = f"the chance of passing the budget would be {chance_text(rounded_up)}"
    elif problem.bill_is_uncertain:
        how = "the budget could be passed"
    return Shortfall(cases, how, risk_with(0), extra)
