"""How each rule turns beliefs into the rates that it acts on."""

import math

import numpy as np

from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.setting import History, Setting
from bayesbandit.allocation.solver import invitation_cost
from bayesbandit.numerics.beta import upper_quantile
from bayesbandit.numerics.jit import Floats, kernel
from bayesbandit.numerics.streams import Stream, beta_with, gamma_constant, pick

DRAWS = 128
GAMMA = 2.0


@kernel
def mean_rates(outlook: Outlook) -> Floats:
    """Expected completes per invitation, as one table: (1, group, amount)."""
    groups, amounts = outlook.beliefs.mean.shape
    rates = np.zeros((1, groups, amounts))
    for group in range(groups):
        for amount in range(amounts):
            rates[0, group, amount] = min(
                outlook.beliefs.mean[group, amount] * outlook.reach[group], 1.0
            )
    return rates


@kernel
def drawn_rates(outlook: Outlook, boldness: float, stream: Stream) -> Floats:
    """Posterior draws, keeping a share `boldness` of their distance from the mean."""
    beliefs = outlook.beliefs
    groups, amounts = beliefs.mean.shape
    rates = np.zeros((DRAWS, groups, amounts))
    for draw in range(DRAWS):
        part = pick(stream, beliefs.weights)
        for group in range(groups):
            for amount in range(amounts):
                a, b = beliefs.alpha[part, group, amount], beliefs.beta[part, group, amount]
                rate = boldness * beta_with(stream, a, b, gamma_constant(a), gamma_constant(b))
                rate += (1 - boldness) * beliefs.mean[group, amount]
                rates[draw, group, amount] = min(rate * outlook.reach[group], 1.0)
    return rates


@kernel
def upper_rates(setting: Setting, history: History, outlook: Outlook) -> Floats:
    """The 1 − 1/t quantiles. t counts a group's prior, its offers, and its part of this batch."""
    beliefs, rates = outlook.beliefs, mean_rates(outlook)
    parts, groups, amounts = beliefs.alpha.shape
    a, b = np.zeros(parts), np.zeros(parts)
    for group in range(groups):
        t = setting.worth[group] + history.uninvited[group] / (setting.batches - len(history.age))
        for batch in range(len(history.age)):
            t += history.offers[batch, group].sum()
        for amount in range(amounts):
            for part in range(parts):
                a[part], b[part] = (
                    beliefs.alpha[part, group, amount],
                    beliefs.beta[part, group, amount],
                )
            rate = upper_quantile(beliefs.weights, a, b, math.log(max(t, 2.0)))
            rates[0, group, amount] = min(rate * outlook.reach[group], 1.0)
    return rates


@kernel
def ratio_offers(
    setting: Setting, history: History, outlook: Outlook, money: float, stream: Stream
) -> Floats:
    """Budgeted Thompson with Lal's cost adjustment, a batch at a time, for plans to compare with.

    Each draw spends an equal part of the money on the pair with the best rate over adjusted cost.
    """
    rates, mean = drawn_rates(outlook, 1.0, stream), mean_rates(outlook)[0]
    cases, completes = history.uninvited.copy(), outlook.completes.copy()
    offers, committed = np.zeros(mean.shape), outlook.spent + outlook.expected
    for draw in range(DRAWS):
        best, group, amount, total = 0.0, -1, 0, completes.sum()
        for row in range(len(cases)):
            excess = completes[row] / total - setting.shares[row] if total > 0 else 0.0
            adjustment = (1 + committed / setting.budget * excess) ** GAMMA
            for column in range(mean.shape[1]):
                score = rates[draw, row, column] / max(invitation_cost(setting, column, 1.0), 1.0)
                if cases[row] > 0 and setting.menu[row, column] and score > best * adjustment:
                    best, group, amount = score / adjustment, row, column
        if group < 0:
            break
        cost = max(invitation_cost(setting, amount, mean[group, amount]), 1.0)
        invited = min(max(money, 0.0) / DRAWS / cost, cases[group])
        offers[group, amount] += invited
        cases[group] -= invited
        completes[group] += invited * mean[group, amount]
        committed += invited * cost
    return offers
