"""The compiled loops of solver.py, which has the method and allocates their arrays.

A group's choices are its tranches, and then the follow-up to each first offer. Both loops take:

options : (choice, option), the offers to choose among, and then −1s
followable : (tranche,)
cases : (study, group, choice), to whom the choice applies, leaving out the plan's new silences
floor : (study, group, offer)
free : (study, group, choice), the chance that the floor leaves
left_silent : (study, table, group, first offer)
start : (study, table, group, 2), the completes and cost before any step
steps : (study, table, group, step, 2), the completes that a step adds and the price of each
moves : (study, table, group, step, 2), the choice that it changes and the offer; NONE ends them
"""

import math
from typing import Any

from bayesbandit._util.jit import kernel

NONE = -1
type Array = Any  # to a type checker, the items of an array are not numbers


@kernel
def trace_hulls(
    options: Array,
    followable: Array,
    cases: Array,
    floor: Array,
    free: Array,
    left_silent: Array,
    mandatory: Array,
    menu: Array,
    yields: Array,
    costs: Array,
    start: Array,
    steps: Array,
    moves: Array,
    values: Array,
    ahead: Array,
    picks: Array,
) -> None:
    """Fill in `start`, `steps` and `moves`."""
    for s in range(yields.shape[0]):
        for t in range(yields.shape[1]):
            for g in range(yields.shape[2]):
                _trace(
                    options,
                    followable,
                    cases[s, g],
                    floor[s, g],
                    free[s, g],
                    left_silent[s, t, g],
                    mandatory,
                    menu[g],
                    yields[s, t, g],
                    costs[s, t, g],
                    start[s, t, g],
                    steps[s, t, g],
                    moves[s, t, g],
                    values,
                    ahead,
                    picks,
                )


@kernel
def _trace(
    options: Array,
    followable: Array,
    cases: Array,
    floor: Array,
    free: Array,
    left_silent: Array,
    mandatory: Array,
    menu: Array,
    yields: Array,
    costs: Array,
    start: Array,
    steps: Array,
    moves: Array,
    values: Array,
    ahead: Array,
    picks: Array,
) -> None:
    """The same for one group and table. A mandatory first offer is a step without gain."""
    tranches, choices = len(followable), len(options)
    rate, cost = values[0], values[1]  # (2, offer): alone, and with its chosen follow-up
    next_gain, next_price = ahead[0], ahead[1]  # (choice,): of its own best step; gain is per case
    chosen, next_offer = picks[0], picks[1]

    def at_floor(choice: int, row: int) -> tuple[float, float]:
        """The completes and cost per case that the floor of a choice brings."""
        completes = outlay = 0.0
        for option in range(options.shape[1]):
            offer = options[choice, option]
            if offer != NONE:
                completes += floor[offer] * rate[row, offer]
                outlay += floor[offer] * cost[row, offer]
        return completes, outlay

    def begin() -> int:
        """Give follow-ups their floor, and mandatory cases their cheapest offer."""
        for offer in range(len(yields)):
            rate[0, offer] = rate[1, offer] = yields[offer]
            cost[0, offer] = cost[1, offer] = costs[offer]
        step = 0
        for choice in range(choices - 1, -1, -1):
            chosen[choice], next_gain[choice], first = NONE, math.nan, choice - tranches
            if first >= 0 and free[choice] == 0:
                continue  # fixed chances apply only to those who are followed up at all
            if first < 0 and not (mandatory[choice] and cases[choice] > 0):
                continue
            row = 1 if first < 0 and followable[choice] else 0
            completes, outlay = at_floor(choice, row)
            if first >= 0:
                rate[1, first] += left_silent[first] * completes
                cost[1, first] += left_silent[first] * outlay
            else:
                least = math.inf
                for option in range(options.shape[1]):
                    offer = options[choice, option]
                    if offer != NONE and menu[offer] and cost[row, offer] < least:
                        chosen[choice], least = offer, cost[row, offer]
                completes += free[choice] * rate[row, chosen[choice]]
                outlay += free[choice] * least
                moves[step, 0], moves[step, 1] = choice, chosen[choice]
                steps[step, 0] = steps[step, 1] = 0.0
                step += 1
            start[0] += cases[choice] * completes
            start[1] += cases[choice] * outlay
        return step

    def look_ahead(choice: int) -> None:
        """Find the offer that would add completes to one choice most cheaply."""
        best, price, gain = NONE, math.inf, 0.0
        if choice >= tranches or cases[choice] > 0:
            row = 1 if choice < tranches and followable[choice] else 0
            share, current = free[choice], chosen[choice]
            completes = outlay = 0.0  # that any change adds, before the new offer's own part
            if current != NONE:
                completes, outlay = -share * rate[row, current], -share * cost[row, current]
            elif choice < tranches or share == 0:  # the floor begins with the first choice
                completes, outlay = at_floor(choice, row)
            for option in range(options.shape[1]):
                offer = options[choice, option]
                if offer != NONE and menu[offer]:
                    more = completes + share * rate[row, offer]
                    dearer = outlay + share * cost[row, offer]
                    if more > 1e-12 and dearer < price * more:
                        best, price, gain = offer, dearer / more, more
        next_offer[choice], next_price[choice], next_gain[choice] = best, price, gain

    def take_step(choice: int, step: int) -> None:
        gain, price, affected = next_gain[choice], next_price[choice], cases[choice]
        if choice >= tranches:  # a new follow-up changes what its first offer is worth
            first = choice - tranches
            silent = left_silent[first]
            rate[1, first] += silent * gain
            cost[1, first] += silent * gain * price
            for tranche in range(tranches):
                if followable[tranche]:
                    next_gain[tranche] = math.nan
                    if chosen[tranche] != NONE:
                        share = free[tranche] if chosen[tranche] == first else 0.0
                        affected += cases[tranche] * (floor[first] + share) * silent
        chosen[choice], next_gain[choice] = next_offer[choice], math.nan
        moves[step, 0], moves[step, 1] = choice, chosen[choice]
        steps[step, 0], steps[step, 1] = affected * gain, price

    step = begin()
    while step < len(steps) - 1:
        best = 0
        for choice in range(choices):
            if math.isnan(next_gain[choice]):  # which marks it as out of date
                look_ahead(choice)
            if next_price[choice] < next_price[best]:
                best = choice
        if next_offer[best] == NONE:
            break
        take_step(best, step)
        step += 1
    moves[step, 0] = NONE


@kernel
def solve(
    options: Array,
    followable: Array,
    cases: Array,
    floor: Array,
    free: Array,
    left_silent: Array,
    start: Array,
    steps: Array,
    moves: Array,
    weights: Array,
    money: Array,
    studies: Array,
    plan: Array,
    multipliers: Array,
    demand: Array,
    chosen: Array,
) -> None:
    """Fill in the `plan` and the `multipliers` of some `studies`."""
    tables, groups, tranches = start.shape[1], start.shape[2], len(followable)

    def money_for_steps(s: int, t: int) -> tuple[float, float]:
        """What is left for the steps, and what all would cost. It also fills in `demand`."""
        left, all_steps = money[s], 0.0
        for g in range(groups):
            left, step = left - start[s, t, g, 1], 0
            while moves[s, t, g, step, 0] != NONE:
                # A step that costs nothing is wanted so much that it is always taken.
                price = steps[s, t, g, step, 1]
                demand[g, step] = weights[s, g] / math.sqrt(price if price > 1e-18 else 1e-18)
                all_steps += steps[s, t, g, step, 0] * price
                step += 1
        return (left if left > 0 else 0.0), all_steps

    def find_multiplier(s: int, t: int, to_spend: float, multiplier: float) -> float:
        """The outlay is piecewise linear in it, so Newton's method ends on the exact root."""
        too_low, too_high = 0.0, math.inf
        for _ in range(200):
            excess, slope = -to_spend, 0.0
            for g in range(groups):
                completes, step = start[s, t, g, 0], 0
                while moves[s, t, g, step, 0] != NONE:
                    gain, price = steps[s, t, g, step, 0], steps[s, t, g, step, 1]
                    wanted = multiplier * demand[g, step] - completes
                    if wanted < gain:
                        if wanted > 0:
                            excess, slope = excess + wanted * price, slope + demand[g, step] * price
                        break
                    excess, completes, step = excess + gain * price, completes + gain, step + 1
            if abs(excess) <= 1e-10 * to_spend + 1e-3:
                too_low = multiplier
                break
            if excess > 0:
                too_high = multiplier
            else:
                too_low = multiplier
            multiplier -= excess / slope
            if not too_low < multiplier < too_high:
                multiplier = (too_low + too_high) / 2 if too_high < math.inf else 4 * too_low
        return too_low

    def add_offers(s: int, t: int, g: int, part: float) -> None:
        """Add a part of the offers that a group gets with the present choices."""
        for row in range(tranches + 1):
            if row < tranches and chosen[row] == NONE:
                continue
            for option in range(options.shape[1]):
                first, silent = options[0, option], 0.0
                if first == NONE:
                    break
                if row < tranches:
                    share = floor[s, g, first] + (free[s, g, row] if first == chosen[row] else 0.0)
                    invited = part * cases[s, g, row] * share
                    plan[s, row, g, first] += invited
                    if followable[row]:
                        silent = invited * left_silent[s, t, g, first]
                elif len(options) > tranches:
                    silent = part * cases[s, g, tranches + first]
                choice = tranches + first
                if silent > 0 and (chosen[choice] != NONE or free[s, g, choice] > 0):
                    for second in range(options.shape[1]):
                        offer = options[choice, second]
                        if offer != NONE:
                            share = free[s, g, choice] if offer == chosen[choice] else 0.0
                            plan[s, row, g, offer] += silent * (floor[s, g, offer] + share)

    guess = 1e5  # then each multiplier is a good guess at the next
    for index in range(len(studies)):
        s = studies[index]
        for t in range(tables):
            to_spend, all_steps = money_for_steps(s, t)
            multiplier = math.inf
            if all_steps > to_spend:
                multiplier = find_multiplier(s, t, to_spend, guess)
                guess = multiplier if multiplier > 0 else guess
            multipliers[s] = multiplier
            for g in range(groups):
                for choice in range(len(chosen)):
                    chosen[choice] = NONE
                # At each step, some of the group stay with the choices so far, and the rest go on.
                completes, going_on, step = start[s, t, g, 0], 1.0, 0
                while going_on > 0:
                    taking, choice = 0.0, moves[s, t, g, step, 0]
                    if choice != NONE and going_on == 1:
                        gain = steps[s, t, g, step, 0]
                        wanted = multiplier * demand[g, step] - completes
                        if gain == 0 or wanted >= gain:
                            taking = 1.0
                        elif wanted > 0:
                            taking = wanted / gain
                        completes += gain
                    if taking < 1:
                        add_offers(s, t, g, (going_on - taking) / tables)
                    if taking > 0:
                        chosen[choice] = moves[s, t, g, step, 1]
                    going_on, step = taking, step + 1
