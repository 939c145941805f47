"""With known rates, the invitations that give the largest effective sample for the money.

The aim is to minimise Σ share² / completes. A group can reach any point on the lower convex hull
of its offers' (rate, cost), starting from "not invited". At the optimum a last unit of money gains
the same everywhere, so on a stretch of hull where a complete costs `price` the group wants
level × share / √price completes, for one level that exhausts the money.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.setting import UNIFORM, Setting
from bayesbandit.numerics.jit import Floats, Ints, hot, kernel


class Hulls(NamedTuple):
    """Each group's hull, for each of several tables of rates: (table, group, stretch)."""

    stretches: Ints  # (table, group)
    favourite: Ints  # the amount at the stretch's far end, which gets all that the floor leaves
    gain: Floats  # completes per case that the stretch adds
    price: Floats
    pull: Floats  # share / √price


@hot
def _floor(setting: Setting, group: int) -> tuple[float, float]:
    """The chance that every amount gets, and what is left for a favourite."""
    offered = 0
    for amount in range(setting.menu.shape[1]):
        offered += setting.menu[group, amount]
    if setting.rule == UNIFORM:
        return 1 / offered, 0.0
    return setting.floor, max(1 - offered * setting.floor, 0.0)


@kernel
def hulls_of(setting: Setting, rates: Floats) -> Hulls:
    """Hulls for tables of completes per invitation, (table, group, amount)."""
    tables, groups, amounts = rates.shape
    hulls = Hulls(
        np.zeros((tables, groups), np.int64),
        np.zeros(rates.shape, np.int64),
        np.zeros(rates.shape),
        np.zeros(rates.shape),
        np.zeros(rates.shape),
    )
    for group in range(groups):
        floor, rest = _floor(setting, group)
        for table in range(tables):
            base_rate = base_cost = 0.0
            for amount in range(amounts):
                if setting.menu[group, amount]:
                    rate = rates[table, group, amount]
                    base_rate += floor * rate
                    base_cost += floor * invitation_cost(setting, amount, rate)
            at_rate = at_cost = 0.0
            for stretch in range(amounts):
                best, price, gain = -1, math.inf, 0.0
                for amount in range(amounts):
                    rate = rates[table, group, amount]
                    more = base_rate + rest * rate - at_rate
                    if setting.menu[group, amount] and more > 1e-12:
                        extra = base_cost + rest * invitation_cost(setting, amount, rate) - at_cost
                        if extra < price * more:
                            best, price, gain = amount, extra / more, more
                if best < 0:
                    break
                at_rate, at_cost = at_rate + gain, at_cost + gain * price
                hulls.stretches[table, group] += 1
                hulls.favourite[table, group, stretch] = best
                hulls.gain[table, group, stretch] = gain
                hulls.price[table, group, stretch] = price
                # A free stretch pulls so hard that it is always taken.
                hulls.pull[table, group, stretch] = setting.shares[group] / math.sqrt(
                    max(price, 1e-18)
                )
    return hulls


@hot
def invitation_cost(setting: Setting, amount: int, rate: float) -> float:
    cost: float = setting.per_invitation[amount] + rate * setting.per_complete[amount]
    return cost


@hot
def _outlay(
    hulls: Hulls, table: int, cases: Floats, in_hand: Floats, level: float
) -> tuple[float, float]:
    """The money that a level takes, and its slope."""
    total = slope = 0.0
    for group in range(len(cases)):
        reached = in_hand[group]
        for stretch in range(hulls.stretches[table, group]):
            pull, price = hulls.pull[table, group, stretch], hulls.price[table, group, stretch]
            wanted, room = level * pull - reached, cases[group] * hulls.gain[table, group, stretch]
            if wanted < room:
                if wanted > 0:
                    total, slope = total + wanted * price, slope + pull * price
                break
            total, reached = total + room * price, reached + room
    return total, slope


@hot
def _level(
    hulls: Hulls, table: int, cases: Floats, in_hand: Floats, money: float, guess: float
) -> float:
    """The outlay is piecewise linear in the level, so Newton's method ends on the exact root."""
    if _outlay(hulls, table, cases, in_hand, math.inf)[0] <= money:
        return math.inf
    low, high, level = 0.0, math.inf, guess
    for _ in range(200):
        total, slope = _outlay(hulls, table, cases, in_hand, level)
        if abs(total - money) <= 1e-10 * money + 1e-3:
            return level
        if total > money:
            high = level
        else:
            low = level
        level -= (total - money) / slope
        if not low < level < high:
            level = (low + high) / 2 if high < math.inf else 4 * low
    return low


@kernel
def solve(setting: Setting, hulls: Hulls, cases: Floats, in_hand: Floats, money: float) -> Floats:
    """The best invitations (group, amount), averaged over the tables of rates."""
    tables, groups, amounts = hulls.gain.shape
    plan, guess = np.zeros((groups, amounts)), 1e4
    for table in range(tables):
        level = _level(hulls, table, cases, in_hand, max(money, 0.0), guess)
        guess = level if 0 < level < math.inf else guess
        for group in range(groups):
            reached = in_hand[group]
            for stretch in range(hulls.stretches[table, group]):
                gain = hulls.gain[table, group, stretch]
                moved = min(
                    (level * hulls.pull[table, group, stretch] - reached) / gain, cases[group]
                )
                if moved <= 0:
                    break
                plan[group, hulls.favourite[table, group, stretch]] += moved / tables
                if stretch:
                    plan[group, hulls.favourite[table, group, stretch - 1]] -= moved / tables
                reached += cases[group] * gain
    for group in range(groups):
        (floor, rest), invited = _floor(setting, group), plan[group].sum()
        for amount in range(amounts):
            favoured = max(plan[group, amount], 0.0) * (plan[group, amount] > 1e-9 * invited)
            plan[group, amount] = setting.menu[group, amount] * (floor * invited + rest * favoured)
    return plan
