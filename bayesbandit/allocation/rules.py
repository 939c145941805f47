"""The rules: how beliefs become a batch, before it is checked for safety.

A rule gives one or more tables of rates to act on, (table, group, offer), in completes per
invitation. The rest of the study is planned at each table, and the plans are averaged. To add
a rule, write such a function and name it in `_rates_to_act_on`. No other file asks which rule
is in use.
"""

import math

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel, thin
from bayesbandit.allocation.exploration import floor_of
from bayesbandit.allocation.hulls import hulls_of
from bayesbandit.allocation.outlook import Outlook, expected_rates
from bayesbandit.allocation.pacing import due_now, usable_money
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.situation import Situation
from bayesbandit.allocation.solver import solve
from bayesbandit.allocation.supply import all_offers, cost_of, least_plan, offer_cost
from bayesbandit.bandits.kernel import cost_adjustment
from bayesbandit.bandits.special import upper_quantile
from bayesbandit.bandits.state import BAYES_UCB, BUDGETED_THOMPSON, GAMMA, THOMPSON
from bayesbandit.bandits.streams import Stream, beta_with, gamma_constant, pick

_DRAWS = 128
# With many groups, fewer draws will do: most of their noise evens out from group to group.
_DRAWS_OF_ALL_GROUPS, _FEWEST_DRAWS = 12 * _DRAWS, 32
# A batch needs less exploring than single draws give, because one batch is many offers.
_BOLDNESS = 0.5
_UCB_SLICES = 12


@thin
def proposal(problem: Problem, now: Situation, stream: Stream) -> Floats:
    """The offers (group, offer) that the study's rule wants in this batch."""
    if problem.rule == BUDGETED_THOMPSON:
        return _by_rate_over_cost(problem, now, now.outlook.free / now.supply.batches_left, stream)
    money = usable_money(problem, now)
    floor = floor_of(problem, now, money)
    rates = _rates_to_act_on(problem, now, floor, money, stream)
    return due_now(problem, now, _plan(problem, now, floor, rates, money))


@thin
def cheaper(problem: Problem, now: Situation, wanted: Floats, part: float) -> Floats:
    """A version of the proposal `wanted` that costs only a part as much, beyond what it must.

    An early batch makes fewer offers, and leaves the others for later. The last has no later, and
    a release cannot wait, so these are planned afresh for less money.
    """
    can_wait = now.supply.batches_left > 1 and now.supply.released_now == 0
    if can_wait or problem.rule == BUDGETED_THOMPSON or part == 1:
        return wanted * part
    least = _expected_cost(problem, now, least_plan(problem, now.supply))
    money = least + part * (usable_money(problem, now) - least)
    floor = floor_of(problem, now, money)
    return due_now(problem, now, _plan(problem, now, floor, expected_rates(now.outlook), money))


@thin
def _rates_to_act_on(
    problem: Problem, now: Situation, floor: Floats, money: float, stream: Stream
) -> Floats:
    batches_after = now.supply.batches_left - 1
    if batches_after == 0:  # exploring pays only through the batches still to come
        return expected_rates(now.outlook)
    if problem.rule == THOMPSON:
        boldness = _BOLDNESS * math.sqrt(batches_after / (batches_after + len(now.history.age)))
        draws = min(max(_DRAWS_OF_ALL_GROUPS // len(problem.menu), _FEWEST_DRAWS), _DRAWS)
        return _drawn_rates(now.outlook, boldness, draws, stream)
    if problem.rule == BAYES_UCB:
        return _optimistic_rates(problem, now, floor, money)
    return expected_rates(now.outlook)


@kernel
def _expected_cost(problem: Problem, now: Situation, plan: Floats) -> float:
    return cost_of(problem, now.supply, all_offers(plan), now.outlook.yields)


@kernel
def _plan(problem: Problem, now: Situation, floor: Floats, rates: Floats, money: float) -> Floats:
    """The best use of the remaining cases at some rates, sized to cost `money` as expected."""
    hulls, asked = hulls_of(problem, now.supply, floor, rates), money
    for _ in range(4):
        plan = solve(problem, now.supply, hulls, now.aim, asked)[0]
        cost = _expected_cost(problem, now, plan)
        if cost <= 0 or abs(cost - money) < 0.005 * money:
            break
        asked *= money / cost
    if cost <= max(money, 1.0):
        return plan
    least = least_plan(problem, now.supply)
    least_cost = _expected_cost(problem, now, least)
    affordable = max(money - least_cost, 0.0) / max(cost - least_cost, 1.0)
    return np.asarray(least + (plan - least) * min(affordable, 1.0))


@hot
def _as_yield(outlook: Outlook, group: int, offer: int, rate: float) -> float:
    added: float = rate * outlook.eligible[group, offer] - outlook.beliefs.latecomers[group, offer]
    return added


@kernel
def _drawn_rates(outlook: Outlook, boldness: float, draws: int, stream: Stream) -> Floats:
    """Thompson: posterior draws, keeping a share `boldness` of their distance from the mean."""
    beliefs = outlook.beliefs
    groups, offers = beliefs.mean.shape
    rates = np.zeros((draws, groups, offers))
    for draw in range(draws):
        component = pick(stream, beliefs.weights)
        for group in range(groups):
            for offer in range(offers):
                a, b = beliefs.alpha[component, group, offer], beliefs.beta[component, group, offer]
                drawn = beta_with(stream, a, b, gamma_constant(a), gamma_constant(b))
                rate = boldness * drawn + (1 - boldness) * beliefs.mean[group, offer]
                rates[draw, group, offer] = _as_yield(outlook, group, offer, rate)
    return rates


@thin
def _optimistic_rates(problem: Problem, now: Situation, floor: Floats, money: float) -> Floats:
    """Bayes-UCB: upper quantiles, for one slice of the batch after another.

    An offer that is out will be learned about in any event. So a cell's optimism shrinks with its
    open offers and with those of the earlier slices, as if they had turned out as expected.
    """
    outlook = now.outlook
    groups, offers = outlook.yields.shape
    optimism, worth, pending = _uncertainty(problem, now)
    rates = np.zeros((_UCB_SLICES, groups, offers))
    for table in range(_UCB_SLICES):
        for group in range(groups):
            for offer in range(offers):
                cell = (group, offer)
                left = math.sqrt(worth[cell] / (worth[cell] + pending[cell]))
                rate = outlook.beliefs.mean[cell] + left * optimism[cell]
                rates[table, group, offer] = _as_yield(outlook, group, offer, rate)
        plan = _plan(problem, now, floor, rates[table : table + 1], money)
        pending = pending + due_now(problem, now, plan) / _UCB_SLICES
    return rates


@kernel
def _uncertainty(problem: Problem, now: Situation) -> tuple[Floats, Floats, Floats]:
    """By cell: the 1 − 1/t quantile less the mean, the belief's worth, and the open trials.

    t counts a group's prior, its offers, and its part of this batch.
    """
    history, outlook, batches_left = now.history, now.outlook, now.supply.batches_left
    beliefs = outlook.beliefs
    components, groups, offers = beliefs.alpha.shape
    optimism, worth = np.zeros((groups, offers)), np.zeros((groups, offers))
    pending, alpha, beta = np.zeros((groups, offers)), np.zeros(components), np.zeros(components)
    for group in range(groups):
        t = problem.prior_worth[group] + history.uninvited[group] / batches_left
        for batch in range(len(history.age)):
            t += history.offers[batch, group].sum()
        # Components too light to move the quantile are left out of the search for it.
        weights = beliefs.weights * (beliefs.weights > 0.01 / max(t, components))
        weights /= weights.sum()
        for offer in range(offers):
            mean, variance = beliefs.mean[group, offer], 0.0
            for component, weight in enumerate(beliefs.weights):
                cell = (component, group, offer)
                alpha[component], beta[component] = beliefs.alpha[cell], beliefs.beta[cell]
                total = alpha[component] + beta[component]
                own = alpha[component] / total
                variance += weight * (own * (1 - own) / (total + 1) + (own - mean) ** 2)
                pending[group, offer] += weight * outlook.liability.waiting[cell]
            quantile = upper_quantile(weights, alpha, beta, math.log(max(t, 2.0)))
            optimism[group, offer] = quantile - mean
            worth[group, offer] = mean * (1 - mean) / variance
    return optimism, worth, pending


@kernel
def _by_rate_over_cost(problem: Problem, now: Situation, money: float, stream: Stream) -> Floats:
    """The stepwise "budgeted-thompson", a batch at a time, for plans to compare with.

    It plans nothing: each draw spends an equal part of the money on the group and offer with the
    best rate over adjusted cost. It knows nothing of releases or follow-ups.
    """
    outlook, shares = now.outlook, problem.weighting.shares
    rates, plan = _drawn_rates(outlook, 1.0, _DRAWS, stream), np.zeros(outlook.yields.shape)
    cases, completes = now.history.uninvited.copy(), outlook.liability.completes.copy()
    committed = problem.budget - outlook.free
    for draw in range(_DRAWS):
        best_score, best, total = 0.0, (-1, -1), completes.sum()
        for group in range(len(cases)):
            excess = completes[group] / total - shares[group] if total > 0 else 0.0
            adjustment = cost_adjustment(committed / problem.budget, excess, GAMMA)
            for offer in range(plan.shape[1]):
                cost = max(offer_cost(problem, now.supply, group, offer, 1.0), 1.0) * adjustment
                score = rates[draw, group, offer] / cost
                if cases[group] > 0 and problem.menu[group, offer] and score > best_score:
                    best_score, best = score, (group, offer)
        group, offer = best
        if group < 0:
            break
        cost = max(offer_cost(problem, now.supply, group, offer, outlook.yields[best]), 1.0)
        invited = min(max(money, 0.0) / _DRAWS / cost, cases[group])
        plan[best] += invited
        cases[group] -= invited
        completes[group] += invited * outlook.yields[best]
        committed += invited * cost
    return plan
