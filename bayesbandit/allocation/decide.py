"""Decide a batch. The field and the planner both call exactly this."""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.outlook import Outlook, outlook_of
from bayesbandit.allocation.risk import overspend_chance
from bayesbandit.allocation.rules import drawn_rates, mean_rates, ratio_offers, upper_rates
from bayesbandit.allocation.setting import BAYES_UCB, RATIO, THOMPSON, History, Setting
from bayesbandit.allocation.solver import Hulls, hulls_of, invitation_cost, solve
from bayesbandit.numerics.jit import Floats, kernel
from bayesbandit.numerics.streams import Stream, uniform

_EARLY_RISK = 0.2  # of the overspend risk, for all batches but the last together
# A batch needs less exploring than single draws give, because one batch is many offers.
_BOLDNESS = 0.5
_LAST_BATCH = 0.5  # of the others' size: the money held back against its risk is never used
_STRANDED = 0.05  # the share of the money that is worth hurrying for
_DEAREST = 1e-9  # the rounding offset that favours the largest amounts most


class Batch(NamedTuple):
    """A decision. Within a group, cases take the offers in random order."""

    offers: Floats  # (group, amount): whole numbers
    probabilities: Floats  # (group, amount): an invited case's chance of each amount
    risk: float  # the chance of overspending, should this batch be the last


@kernel
def decide(setting: Setting, history: History, stream: Stream) -> Batch:
    """Plan the rest of the study, and release as much of that plan as is due and safe."""
    outlook, left = outlook_of(setting, history), setting.batches - len(history.age)
    allowed = max(setting.risk - history.risk_taken, 0.0)
    allowed *= 1.0 if left == 1 else _EARLY_RISK / (left - 1)
    free = setting.budget - outlook.spent - outlook.expected
    hulls = hulls_of(setting, _rates(setting, history, outlook, stream))
    if setting.rule == RATIO:
        due = ratio_offers(setting, history, outlook, free / left, stream)
    else:
        due = _plan(setting, history, outlook, hulls, free)
        due = _scaled(due, _pace(setting, outlook, due, left))

    # The last batch meets the limit by planning for less money; any other, by inviting fewer.
    replan = left == 1 and setting.rule != RATIO
    safe, risk, low, high, part = _scaled(due, 0.0), 0.0, 0.0, 1.0, 1.0
    for _ in range(24):
        if replan and part < 1:
            trial = _plan(setting, history, outlook, hulls, part * free)
        else:
            trial = _scaled(due, part)
        dearest = _whole(trial, history.uninvited, _DEAREST)
        chance = overspend_chance(setting, outlook, dearest)
        if chance <= allowed:
            safe, risk, low = trial, chance * (dearest.sum() > 0), part
        else:
            high = part
        if high - low < 1e-3 * high:
            break
        part = (low + high) / 2
    offset = max(uniform(stream), _DEAREST)
    return Batch(_whole(safe, history.uninvited, offset), _probabilities(setting, safe), risk)


@kernel
def _rates(setting: Setting, history: History, outlook: Outlook, stream: Stream) -> Floats:
    later = setting.batches - len(history.age) - 1
    if setting.rule == THOMPSON and later > 0:
        # Exploring pays only through the batches still to come.
        return drawn_rates(outlook, _BOLDNESS * math.sqrt(later / (setting.batches - 1)), stream)
    if setting.rule == BAYES_UCB:
        return upper_rates(setting, history, outlook)
    return mean_rates(outlook)


@kernel
def _cost(setting: Setting, rates: Floats, plan: Floats) -> float:
    total = 0.0
    for group in range(plan.shape[0]):
        for amount in range(plan.shape[1]):
            total += plan[group, amount] * invitation_cost(setting, amount, rates[group, amount])
    return total


@kernel
def _plan(
    setting: Setting, history: History, outlook: Outlook, hulls: Hulls, money: float
) -> Floats:
    """The rule's plan, sized to cost `money` under the posterior rather than at its own rates."""
    mean, asked = mean_rates(outlook)[0], money
    for _ in range(4):
        plan = solve(setting, hulls, history.uninvited, outlook.completes, asked)
        cost = _cost(setting, mean, plan)
        if cost <= 0 or abs(cost - money) < 0.005 * money:
            break
        asked *= money / cost
    return _scaled(plan, max(money, 0.0) / cost) if cost > max(money, 1.0) else plan


@kernel
def _pace(setting: Setting, outlook: Outlook, plan: Floats, left: int) -> float:
    """The share of the remaining plan that is due now."""
    if left == 1:
        return 1.0
    worst = _cost(setting, np.ones(plan.shape), plan)
    expected = _cost(setting, mean_rates(outlook)[0], plan)
    if expected >= worst:
        return 1 / left
    even = 1 / (left - 1 + _LAST_BATCH)
    if setting.risk > 0:
        return even
    # A hard cap holds money for every open offer, so a batch uses only a share of what is free.
    # While the later batches could not use the rest, go as fast as the cap allows.
    used = expected / worst
    stranded = (1 - used) ** (left - 1)
    return max(even, used / (1 - stranded * (1 - used)) * min(stranded / _STRANDED, 1.0))


@kernel
def _scaled(plan: Floats, factor: float) -> Floats:
    result = plan.copy()
    for group in range(plan.shape[0]):
        for amount in range(plan.shape[1]):
            result[group, amount] *= factor
    return result


@kernel
def _whole(plan: Floats, cases: Floats, offset: float) -> Floats:
    """Round systematically: over a uniform offset, each amount gets exactly its planned share."""
    offers = np.zeros(plan.shape)
    for group in range(len(cases)):
        total, running, given = plan[group].sum(), 0.0, 0.0
        invited = min(math.floor(total + 0.5), cases[group])
        for amount in range(plan.shape[1] if invited else 0):
            running += plan[group, amount]
            so_far = min(math.floor(invited * (running / total) + offset), invited)
            offers[group, amount], given = so_far - given, so_far
    return offers


@kernel
def _probabilities(setting: Setting, plan: Floats) -> Floats:
    table = np.zeros(plan.shape)
    for group in range(plan.shape[0]):
        total, offered = plan[group].sum(), setting.menu[group].sum()
        for amount in range(plan.shape[1]):
            even = setting.menu[group, amount] / offered
            table[group, amount] = plan[group, amount] / total if total > 0 else even
    return table
