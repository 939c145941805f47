"""What is believed about the rates, after the offers so far, open ones included.

An open offer is no failure, but its silence says something. It counts as the fraction of a trial
that it has had, so the Betas stay conjugate. That fraction depends on the delays, so the prior is
updated once for each delay scenario, and the results are mixed.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.delays import Delays, share_by
from bayesbandit.allocation.history import History
from bayesbandit.allocation.pooling import pooled_rates
from bayesbandit.allocation.problem import Problem, batches_until_follow_up
from bayesbandit.allocation.wave_level import level_evidence
from bayesbandit.bandits.mixture import Mixture, normalise, update

_NEGLIGIBLE = 1e-7  # a component with less weight is dropped, which saves most of the work


class Beliefs(NamedTuple):
    """The posterior of each cell's rate, for an eligible case."""

    weights: Floats  # (component,)
    alpha: Floats  # (component, group, offer)
    beta: Floats  # (component, group, offer)
    # (component, group, offer): a component takes its cells as independent, but one that is too
    # low in one cell tends to be too low in all. This is the part of a rate's error that may be.
    shared_error: Floats
    origin: Ints  # (component,): the prior's component that it grew from; past those if pooled
    scenario: Ints  # (component,): the delay scenario that it assumes
    mean: Floats  # (group, offer)
    # (group, offer): the part of a follow-up's rate that would have come late without it.
    latecomers: Floats


class _Seen(NamedTuple):
    """The counts, under one delay scenario. A "spell" is a batch, or its cases that left early."""

    wins: Floats  # (group, offer)
    silent: Floats  # (group, offer, spell)
    arrived: Floats  # (offer, spell): the share of completes that are in
    trials: Floats  # (group, offer): all cases, each counted by that share
    before_follow_up: float  # the share that is in when a follow-up can first go out


@kernel
def beliefs_of(problem: Problem, history: History, delays: Delays) -> Beliefs:
    """Update the prior with every offer made."""
    log_chances = np.log(delays.chances)
    posteriors, errors, early = [], [], np.zeros(len(log_chances))
    for scenario in range(len(log_chances)):
        seen = _seen(problem, history, delays, scenario)
        prior, error, log_factor = _with_pooled_tables(problem, seen)
        posteriors.append(_updated(problem, prior, seen, log_factor))
        errors.append(error)
        early[scenario] = seen.before_follow_up
        if len(log_chances) > 1 and problem.prior_worth.any():  # a flat prior forecasts nothing
            log_chances[scenario] += level_evidence(problem, history, seen.trials)
    chances = np.zeros(len(log_chances))
    normalise(log_chances, chances)
    return _mixed(problem, posteriors, errors, chances, early)


@kernel
def _seen(problem: Problem, history: History, delays: Delays, scenario: int) -> _Seen:
    batches, groups, offers = history.offers.shape
    spells = batches * (2 if history.followed.any() else 1)
    wins, trials = np.zeros((groups, offers)), np.zeros((groups, offers))
    silent, arrived = np.zeros((groups, offers, spells)), np.zeros((offers, spells))
    for batch in range(batches):
        for offer in range(offers):
            so_far = arrived[offer, batch] = delays.arrived[scenario, batch, offer]
            until_followed = delays.until_followed[scenario, batch, offer]
            if spells > batches:
                arrived[offer, batches + batch] = until_followed
            for group in range(groups):
                cell = (batch, group, offer)
                stayed = history.offers[cell] - history.ineligible[cell] - history.followed[cell]
                wins[group, offer] += history.heard[cell]
                trials[group, offer] += stayed * so_far + history.followed[cell] * until_followed
                silent[group, offer, batch] = max(stayed - history.heard[cell], 0.0)
                if spells > batches:
                    silent[group, offer, batches + batch] = history.followed[cell]
    first_chance = batches_until_follow_up(problem) * problem.days_between_batches
    early = share_by(problem.delays.edges, delays.curves[scenario], first_chance)
    return _Seen(wins, silent, arrived, trials, early)


@kernel
def _with_pooled_tables(problem: Problem, seen: _Seen) -> tuple[Mixture, Floats, Floats]:
    """A copy of the prior, with more tables if groups are many.

    Also each Beta's shared error times its worth, and the log of what each table's fit cost.
    """
    prior, spreads = problem.prior, problem.pooling.cell_spreads
    own, groups, offers = prior.alpha.shape
    added = len(spreads) if seen.trials.any() else 0
    weights, log_factor = np.zeros(own + added), np.zeros(own + added)
    alpha, beta = np.zeros((own + added, groups, offers)), np.zeros((own + added, groups, offers))
    error = np.zeros(alpha.shape)
    for component in range(own):
        weights[component] = prior.weights[component]
        for group in range(groups):
            for offer in range(offers):
                cell = (component, group, offer)
                a, b = prior.alpha[cell], prior.beta[cell]
                alpha[cell], beta[cell], error[cell] = a, b, math.sqrt(a * b / (a + b + 1))
    if added:
        pooled = pooled_rates(problem.pooling, seen.wins, np.maximum(seen.trials, seen.wins))
        for component in range(own, own + added):
            weights[component] = problem.pooling.chance / (1 - problem.pooling.chance) / added
            log_factor[component] = -pooled.log_cost
            variance = spreads[component - own] ** 2
            for group in range(groups):
                for offer in range(offers):
                    cell, rate = (component, group, offer), pooled.rates[group, offer]
                    alpha[cell], beta[cell] = 1 / (variance * (1 - rate)), 1 / (variance * rate)
                    error[cell] = pooled.error[group, offer] / variance
    return Mixture(weights, alpha, beta), error, log_factor


@kernel
def _updated(problem: Problem, prior: Mixture, seen: _Seen, log_factor: Floats) -> Mixture:
    """The posterior under one delay scenario. This changes `prior`."""
    components, groups, offers = prior.alpha.shape
    losses = np.zeros(prior.alpha.shape)
    for component in range(components):
        for group in range(groups):
            for offer in range(offers):
                cell, first = (component, group, offer), problem.follows[offer]
                # A follow-up also gets the completes that were on their way. The pooled tables
                # were fitted with those in them.
                if (
                    first >= 0
                    and seen.before_follow_up < 1
                    and component < len(problem.prior.weights)
                ):
                    before = (component, group, first)
                    won = prior.alpha[before] + seen.wins[group, first]
                    rate = won / (won + prior.beta[before] + losses[before])
                    late = _latecomers(rate, seen.before_follow_up) * prior.beta[cell]
                    prior.alpha[cell] += late
                    prior.beta[cell] -= late
                losses[cell], correction = _as_losses(
                    prior.alpha[cell] + seen.wins[group, offer],
                    prior.beta[cell],
                    seen.silent[group, offer],
                    seen.arrived[offer],
                )
                log_factor[component] += correction
    return update(prior, seen.wins, losses, log_factor)


@hot
def _latecomers(rate: float, arrived: float) -> float:
    """The chance that a case will yet complete, when it is silent with this share `arrived`."""
    return min(rate * (1 - arrived) / (1 - rate * arrived), 0.999)


@hot
def _as_losses(alpha: float, beta: float, silent: Floats, arrived: Floats) -> tuple[float, float]:
    """How many losses a cell's silent cases amount to. Both arrays are (spell,).

    A case stays silent with chance 1 − rate × arrived. That is replaced by a constant times
    (1 − rate)^fraction, with the same height and slope at the likeliest rate. Also returns the
    log of those constants, which help to weigh the components.
    """
    closed = fractions = 0.0
    for spell in range(len(silent)):
        if arrived[spell] < 1:
            fractions += silent[spell] * arrived[spell]
        else:
            closed += silent[spell]
    if fractions == 0:
        return closed, 0.0
    rate = 0.0
    for _ in range(3):  # the rate and the fractions depend on each other, but settle quickly
        rate, fractions = alpha / (alpha + beta + closed + fractions), 0.0
        for spell in range(len(silent)):
            if arrived[spell] < 1:
                fraction = arrived[spell] * (1 - rate) / (1 - rate * arrived[spell])
                fractions += silent[spell] * fraction
    correction = -fractions * math.log(1 - rate)
    for spell in range(len(silent)):
        if arrived[spell] < 1 and silent[spell] > 0:
            correction += silent[spell] * math.log(1 - rate * arrived[spell])
    return closed + fractions, correction


@kernel
def _mixed(
    problem: Problem,
    posteriors: list[Mixture],
    errors: list[Floats],
    chances: Floats,
    before_follow_up: Floats,
) -> Beliefs:
    """One mixture of the scenarios' posteriors, without the components that do not matter."""
    _, groups, offers = posteriors[0].alpha.shape
    kept = [
        (scenario, origin)
        for scenario in range(len(chances))
        for origin in range(len(posteriors[scenario].weights))
        if chances[scenario] * posteriors[scenario].weights[origin] > _NEGLIGIBLE
    ]
    weights = np.array([chances[s] * posteriors[s].weights[origin] for s, origin in kept])
    weights /= weights.sum()
    alpha, beta = np.zeros((len(kept), groups, offers)), np.zeros((len(kept), groups, offers))
    shared_error = np.zeros(alpha.shape)
    mean, latecomers = np.zeros((groups, offers)), np.zeros((groups, offers))
    for component, (scenario, origin) in enumerate(kept):
        own, error, weight = posteriors[scenario], errors[scenario], weights[component]
        for group in range(groups):
            for offer in range(offers):
                a, b = own.alpha[origin, group, offer], own.beta[origin, group, offer]
                alpha[component, group, offer], beta[component, group, offer] = a, b
                # It shrinks as the cell's own data outweigh the prior.
                shared_error[component, group, offer] = error[origin, group, offer] / (a + b)
                mean[group, offer] += weight * a / (a + b)
                if problem.follows[offer] >= 0:
                    first = (component, group, problem.follows[offer])
                    rate = alpha[first] / (alpha[first] + beta[first])
                    late = _latecomers(rate, before_follow_up[scenario])
                    latecomers[group, offer] += weight * late
    origins, scenarios = np.array([pair[1] for pair in kept]), np.array([pair[0] for pair in kept])
    return Beliefs(weights, alpha, beta, shared_error, origins, scenarios, mean, latecomers)
