"""What is believed about the rates, after the offers so far, open ones included.

An open offer is no failure, but its silence says something. It counts as the fraction of a trial
that it has had, so the Betas stay conjugate. That fraction depends on the delays, so the prior is
updated once for each delay scenario, and the results are mixed.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.allocation.forecast.delays import Delays, edge_weights
from bayesbandit.allocation.forecast.evidence import table_log_evidence
from bayesbandit.allocation.forecast.pooling import Tables
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.stacked import Stacked, inner, ratio


@dataclass(frozen=True)
class Posterior(Stacked):
    """Each cell's rate for an eligible case, as a mixture of tables of Betas.

    Every array also has a leading axis of studies.
    """

    weights: Floats  # (component,)
    rate: Floats  # (component, group, offer): the Beta's mean
    size: Floats  # and its alpha + beta
    # A component takes its cells as independent, but one that is too low in one cell tends to be
    # too low in all. This is the part of a rate's standard error that they may share.
    shared_error: Floats
    origin: Ints  # (component,): its index among the prior's tables, and then the pooled ones
    scenario: Ints  # (component,): the delay scenario that it assumes
    mean: Floats  # (group, offer)
    latecomers: Floats  # (group, offer): the part of a follow-up's rate that would have come anyway

    def by_component(self, by_scenario: Floats) -> Floats:
        """Pick each component's scenario from an array (study, scenario, ...)."""
        return by_scenario[np.arange(len(by_scenario))[:, None], self.scenario]

    def average(self, by_component: np.ndarray) -> Floats:
        """The mean over the components of an array (study, component, ...)."""
        return np.asarray(np.einsum("sc,sc...->s...", self.weights, by_component))

    @property
    def variance(self) -> Floats:
        """(group, offer): of each cell's rate."""
        within = self.rate * (1 - self.rate) / (self.size + 1)
        return self.average(within + (self.rate - self.mean[:, None]) ** 2)

    @property
    def matching_size(self) -> Floats:
        """(group, offer): alpha + beta of the one Beta with the mixture's mean and variance."""
        return np.maximum(self.mean * (1 - self.mean) / self.variance - 1, 1e-3)

    def draw(self, draws: int, rng: np.random.Generator) -> Floats:
        """Tables of rates (study, draw, group, offer)."""
        study, points = (
            np.arange(len(self.weights))[:, None],
            rng.random((len(self.weights), draws)),
        )
        component = (points[..., None] > self.weights[:, None, :-1].cumsum(axis=2)).sum(axis=2)
        rate, size = self.rate[study, component], self.size[study, component]
        return rng.beta(rate * size, (1 - rate) * size)


class _Counts(NamedTuple):
    """What each cell has shown, as tables (scenario, group, offer)."""

    wins: Floats
    trials: Floats  # all cases, each counted by the share of completes that are in
    silent: Floats  # the cases without a complete, as if they had all had the same time
    arrived: Floats  # the share of completes that are in by that time


def still_to_come(rate: Any, arrived: Any) -> Any:
    """The chance that a silent case will yet complete, when this share of completes are in."""
    return rate * (1 - arrived) / np.maximum(1 - rate * arrived, 1e-12)


def update_rates(problem: Problem, history: History, delays: Delays) -> Posterior:
    """Update the prior with every offer made."""
    prior, schedule, counts = problem.prior, problem.schedule, _counts(history, delays)
    first_chance = schedule.batches_until_follow_up * schedule.gap
    before_follow_up = (delays.curves @ edge_weights(problem.delays.edges, first_chance)).clip(0, 1)
    before_follow_up = before_follow_up[..., None, None, None]

    error = np.sqrt(prior.alpha * prior.beta / (prior.alpha + prior.beta + 1))
    with np.errstate(divide="ignore"):  # a component or scenario may have no chance
        tables = Tables(np.log(prior.weights), prior.alpha, prior.beta, error)
        log_chances = np.log(delays.chances)
    has_latecomers = schedule.has_follow_ups and first_chance < problem.delays.edges[-1]
    if has_latecomers:
        tables = _with_latecomers(problem, tables, counts, before_follow_up)
    priors = [tables]
    if problem.pooling and counts.trials.any():  # it is fitted with the latecomers in the counts
        priors.append(problem.pooling.tables(counts.wins, np.maximum(counts.trials, counts.wins)))
    log_weights, losses = zip(*(_weigh(tables, counts) for tables in priors), strict=True)
    if log_chances.shape[1] > 1 and problem.prior_sample_size.any():  # a flat one forecasts nothing
        log_chances += _level_evidence(problem, counts, delays.relative_error)
    joint = softmax(log_chances, axis=1)[..., None] * softmax(
        np.concatenate(log_weights, 2), axis=2
    )

    negligible = problem.tuning.negligible_component * min(problem.risk or 0.01, 0.01)
    parts = [
        _components(tables, counts.wins, its_losses, joint, first, negligible)
        for tables, its_losses, first in zip(priors, losses, (0, len(prior.weights)), strict=False)
    ]
    weights, scenario, origin, rate, size, error = (
        np.concatenate(part, axis=1) for part in zip(*parts, strict=True)
    )
    weights, study = weights / weights.sum(axis=1, keepdims=True), np.arange(len(weights))[:, None]
    mean, latecomers = np.einsum("sc,scgo->sgo", weights, rate), np.zeros(rate[:, 0].shape)
    if has_latecomers:
        late = _latecomers(problem, rate, before_follow_up[study, scenario, 0])
        latecomers = np.einsum("sc,scgo->sgo", weights, late)
    return Posterior(weights, rate, size, error, origin, scenario, mean, latecomers)


def _counts(history: History, delays: Delays) -> _Counts:
    wins = history.observed.sum(axis=1)[:, None]
    cases, arrived = history.pending, delays.arrived
    silent = (cases - history.observed).clip(0)
    if history.followed.any():  # those who were followed up had less time, like a batch apart
        cases, silent = (np.concatenate([x, history.followed], axis=1) for x in (cases, silent))
        arrived = np.concatenate([arrived, delays.until_followed], axis=2)
    trials = np.einsum("sbgo,scbo->scgo", cases, arrived)
    if (arrived == 1).all():
        return _Counts(wins, trials, silent.sum(axis=1)[:, None], np.ones(trials.shape))

    # The log chance of the silences is Σ silent × log(1 − rate × arrived), over the batches. One
    # such term stands for all: it has the same slope and curvature at a rough guess at the rate.
    guess = (wins + 0.5) / (np.maximum(trials, wins) + 1)
    odds = arrived[:, :, :, None] / (1 - guess[:, :, None] * arrived[:, :, :, None])
    slope = np.einsum("sbgo,scbgo->scgo", silent, odds)
    typical = ratio(np.einsum("sbgo,scbgo->scgo", silent, odds**2), slope)
    return _Counts(wins, trials, ratio(slope, typical), typical / (1 + typical * guess))


def _components(
    prior: Tables, wins: Floats, losses: Floats, joint: Floats, first: int, negligible: float
) -> tuple[Any, ...]:
    """The posteriors that matter, among those of some tables under each scenario.

    `joint` has the weights (scenario, table) of all tables, and these stand in it from `first` on.
    All studies keep as many as the one that needs most.
    """
    weights = joint[..., first : first + prior.alpha.shape[-3]]
    flat, study = weights.reshape(len(weights), -1), np.arange(len(weights))[:, None]
    kept = np.argsort(-flat, axis=1)[:, : (flat > negligible).sum(axis=1).max()]
    scenario, table = np.divmod(kept, weights.shape[2])
    alpha, beta, error, losses = (
        np.broadcast_to(values, (*weights.shape, *wins.shape[2:]))[study, scenario, table]
        for values in (prior.alpha, prior.beta, prior.shared_error, losses)
    )
    alpha += wins
    size = alpha + beta + losses
    return flat[study, kept], scenario, first + table, alpha / size, size, error / size


def _weigh(prior: Tables, counts: _Counts) -> tuple[Floats, Floats]:
    """The tables' log weights (scenario, table), and the losses that the silent cases amount to.

    A case stays silent with chance 1 − rate × arrived. That is replaced by a constant times
    (1 − rate)^fraction, with the same height and slope at the posterior mean. The fractions are
    losses, and the constants help to weigh the tables.
    """
    wins, _, silent, arrived = (table[:, :, None] for table in counts)
    losses, constants = silent, np.zeros((*arrived.shape[:2], 1))
    if not (arrived == 1).all():
        # The mean is alpha / (size + losses) and the losses depend on it, which makes a quadratic.
        alpha = prior.alpha + wins
        size = alpha + prior.beta
        linear = size + arrived * (silent + alpha)
        root = np.sqrt(np.maximum(linear**2 - 4 * arrived * alpha * (size + silent), 0))
        rate = np.minimum(2 * alpha / (linear + root), 1 - 1e-12)
        stays_silent = 1 - rate * arrived
        losses = (silent * arrived) * (1 - rate) / stays_silent
        constants = inner(silent, np.log(stays_silent)) - inner(losses, np.log(1 - rate))
    evidence = table_log_evidence(prior.alpha, prior.beta, wins, losses)
    return prior.log_weights + evidence + constants, losses


def _latecomers(problem: Problem, rates: Floats, arrived: Floats) -> Floats:
    """For each follow-up, the chance that the first offer would yet have brought a complete."""
    late, firsts = np.zeros(rates.shape[:-1] + problem.follows.shape), problem.first_offers
    by_first = np.minimum(still_to_come(rates[..., :firsts], arrived), 0.999)
    late[..., firsts:] = by_first[..., problem.follows[firsts:]]
    return late


def _with_latecomers(problem: Problem, prior: Tables, counts: _Counts, arrived: Floats) -> Tables:
    """A follow-up also gets the completes that were on their way, which the prior leaves out."""
    firsts = slice(problem.first_offers)
    before = Tables(prior.log_weights, *(table[..., firsts] for table in prior[1:]))
    losses = _weigh(before, _Counts(*(table[..., firsts] for table in counts)))[1]
    alpha = before.alpha + counts.wins[:, :, None, :, firsts]
    moved = prior.beta * _latecomers(problem, alpha / (alpha + before.beta + losses), arrived)
    return prior._replace(alpha=prior.alpha + moved, beta=prior.beta - moved)


def _level_evidence(problem: Problem, counts: _Counts, delay_error: Floats) -> Floats:
    """Few completes may mean low rates or slow delays. The prior's forecast helps to tell which.

    This is the log of how well it foresees the first offers' completes, in each scenario. The
    mixture's own evidence would be too sure, since a wave can lie beyond all its components.
    """
    prior, tuning = problem.prior, problem.tuning
    size, is_first = prior.alpha + prior.beta, problem.follows < 0
    rate = prior.alpha / size
    forecasts, errors = (
        np.tensordot(counts.trials * is_first, table, ((2, 3), (1, 2)))
        for table in (rate, np.sqrt(rate * (1 - rate) / (size + 1)))
    )
    # Weighting by precision leaves the vague component out: it is allowed for below.
    weights = prior.weights * ratio(forecasts, errors) ** 2
    weights = ratio(weights, weights.sum(axis=2, keepdims=True))
    forecast, square = np.vecdot(weights, forecasts), np.vecdot(weights, forecasts**2 + errors**2)
    seen = (counts.wins * is_first).sum(axis=(2, 3)) + 0.5
    # On the log scale: the forecast's own relative variance, the count's, and the scenario's.
    variance, miss = ratio(square, forecast**2, 1) - 1 + 1 / seen, np.log(ratio(seen, forecast, 1))

    variance += delay_error[:, None] ** 2

    def normal_density(variance: Floats) -> Any:
        return np.exp(-(miss**2) / variance / 2) / np.sqrt(2 * np.pi * variance)

    density = (1 - tuning.unlike_forecast) * normal_density(variance)
    density += tuning.unlike_forecast * normal_density(variance + tuning.unlike_variance)
    return np.where(forecast > 0, np.log(density + 1e-300), 0.0)  # nobody has had time to answer
