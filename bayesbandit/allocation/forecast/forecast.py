"""Where a study stands: its delays, its rates, and what its offers have cost and may yet cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.forecast.delays import Delays, forecast_delays
from bayesbandit.allocation.forecast.rates import Posterior, update_rates
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.stacked import Stacked, ratio


@dataclass(frozen=True)
class Liability(Stacked):
    """The account of the offers made."""

    spent: Floats  # on invitations, and on the completes in hand
    on_completes: Floats  # the second part of that
    on_all_completes: Floats  # with those expected
    expected: Floats  # on completes and reminders still to come
    on_reminders: Floats  # on those reminders, should nobody else complete
    at_most: Floats  # on both, should everyone who still can complete, and as late as can be
    open_trials: Floats  # (component, group, offer): silent cases, as so many trials at the rate
    open_savings: Floats  # those trials, each times what a complete would save in reminders
    per_follow_up: Floats  # the part of those that one follow-up would take over
    completes: Floats  # (group,): in hand or expected
    to_come: Floats  # (batch, group, offer): the expected ones


@dataclass(frozen=True)
class Forecast(Stacked):
    """Everything that follows from a history alone."""

    delays: Delays
    posterior: Posterior
    liability: Liability
    eligible: Floats  # (group, offer): the share of those who get the offer that are eligible
    saving: Floats  # (component, offer): in reminders, by a complete of a new offer

    @classmethod
    def from_history(cls, problem: Problem, history: History) -> Self:
        """Learn the delays, then the rates given the delays, then the liability given both."""
        evidence = history.as_evidence(problem.household_size)
        delays = forecast_delays(problem, evidence)
        posterior = update_rates(problem, evidence, delays)
        liability = _liability(problem, history, delays, posterior)
        saving = posterior.by_component(delays.before_reminder @ problem.mailings.prices)
        return cls(delays, posterior, liability, _eligible_share(problem, history), saving)


def _liability(
    problem: Problem, history: History, delays: Delays, posterior: Posterior
) -> Liability:
    is_open, window = history.age < problem.delays.edges[-1], problem.schedule.window
    # A later import can overrule "ineligible", so the worst case counts those cases too.
    unsettled = (history.offers - history.completes - history.followed).clip(0)
    silent, ready = (unsettled - history.ineligible).clip(0), history.ready(window)
    open_trials, open_savings, per_follow_up = np.zeros((3, *posterior.rate.shape))
    to_come = np.zeros(history.offers.shape)
    for batch in np.flatnonzero(is_open).tolist():
        arrived = posterior.by_component(delays.arrived[:, :, batch, None])
        # By Bayes' rule, the longer a case is silent the less likely it is to complete.
        trial = (1 - arrived) / (1 - posterior.rate * arrived)
        open_trials += trial * silent[:, None, batch]
        to_come[:, batch] = posterior.average(trial * posterior.rate) * silent[:, batch]
        if len(problem.mailings.days):
            saving = posterior.by_component(_saving(problem, history, delays, batch)[:, :, None])
            open_savings += trial * silent[:, None, batch] * saving
        if problem.schedule.has_follow_ups and history.age[batch] >= window:
            per_follow_up += trial * ratio(history.followable[:, batch], ready)[:, None]

    def cost(table: Floats, prices: Floats) -> Floats:
        return np.asarray(np.einsum("sbgo,o->s", table, prices))

    on_completes = cost(history.completes, problem.per_complete)
    on_the_way = cost(to_come, problem.per_complete)
    on_reminders = history.to_remind.sum(axis=1) @ problem.mailings.prices
    saved = posterior.average(np.einsum("scgo,scgo->sc", open_savings, posterior.rate))
    return Liability(
        spent=cost(history.offers, problem.per_invitation) + on_completes,
        on_completes=on_completes,
        on_all_completes=on_completes + on_the_way,
        expected=on_the_way + on_reminders - saved,
        on_reminders=on_reminders,
        at_most=cost(unsettled[:, is_open], problem.per_complete) + on_reminders,
        open_trials=open_trials,
        open_savings=open_savings,
        per_follow_up=per_follow_up,
        completes=np.einsum("sbgo->sg", history.completes + to_come),
        to_come=to_come,
    )


def _saving(problem: Problem, history: History, delays: Delays, batch: int) -> Floats:
    """What a complete that is still to come in one batch saves in reminders, (scenario, offer)."""
    arrived, mailings = delays.arrived[:, :, batch, :, None], problem.mailings
    in_time = ratio(delays.before_reminder - arrived, 1 - arrived).clip(0, 1)
    is_ahead = (history.to_remind[:, batch] > 0) & (mailings.days > history.age[batch])
    return np.asarray(np.einsum("scok,sk->sco", in_time, is_ahead * mailings.prices))


def _eligible_share(problem: Problem, history: History) -> Floats:
    """Those found ineligible get no follow-up, so only first offers are marked down."""
    is_first = problem.follows < 0
    counted = np.outer(history.age > 0, is_first).astype(float)
    invited, ineligible = (
        np.einsum("sbgo,bo->sg", table, counted) for table in (history.offers, history.ineligible)
    )
    # One imagined eligible case keeps the share above zero.
    return np.asarray(1 - (ineligible / (invited + 1))[..., None] * is_first)
