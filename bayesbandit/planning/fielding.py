"""Field a design on a possible wave, through the same decision that real batches get."""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import hot, kernel
from bayesbandit.allocation.decide import Batch, decide
from bayesbandit.allocation.history import Homes, Roll, before_any_batch, history_of, no_homes
from bayesbandit.allocation.households import NO_OFFER
from bayesbandit.allocation.problem import Problem, batches_until_follow_up
from bayesbandit.bandits.streams import Stream, uniform

HOUSEHOLD_CORRELATION = 0.5  # of two members' answers, at the same rate
_NEVER = 10**9


class Wave(NamedTuple):
    """The truth that a design is fielded in."""

    cases: Floats  # (group,)
    # (batch, group, offer). A follow-up's is for those who would never have completed without it.
    rates: Floats
    delays: Floats  # (offer, day): the share of completes that come before each day
    homes: Homes  # all of them


class Fielded(NamedTuple):
    """A whole study."""

    offers: Floats  # (batch, group, offer)
    completes: Floats  # (batch, group, offer)
    probabilities: Floats  # (batch, group, offer)


class _Field(NamedTuple):
    """A study under way. The arrays have room for every offer that could be made."""

    roll: Roll  # as far as it has been heard
    true_lag: Ints  # (row,): _NEVER if there is to be no complete
    rows: Ints  # (1,): how many are filled
    home_row: Ints  # (home,): where its members' first offers begin, or −1
    home_followed: Ints  # (home,): 1 once it has had a follow-up


def first_batch(problem: Problem, cases: Floats, homes: Homes, stream: Stream) -> Batch:
    """It is decided before anything is known of the wave, so it can open any of them."""
    return decide(problem, before_any_batch(problem, cases)._replace(homes=homes), stream)


@kernel
def field_wave(problem: Problem, wave: Wave, batch: Batch, stream: Stream) -> Fielded:
    """Run one study from its `first_batch`. Outcomes are recorded before each later one."""
    batches, shape = len(wave.rates), wave.rates.shape
    study = Fielded(np.zeros(shape), np.zeros(shape), np.zeros(shape))
    field = _new_field(int(wave.cases.sum()) * min(len(problem.pools), 2), len(wave.homes.pool))
    uninvited, risk_taken = wave.cases.copy(), 0.0
    for now in range(batches):
        age = problem.days_between_batches * np.arange(now, 0, -1)
        _hear(field, age)
        homes, rows, places = _waiting_homes(problem, wave, field, age)
        if now > 0:
            history = history_of(problem, _filled(field), uninvited, age, risk_taken, homes)
            batch = decide(problem, history, stream)
        if len(wave.homes.pool):
            _deal_to_homes(problem, wave, field, now, batch, homes, rows, places, stream)
        else:
            _deal_to_cases(problem, wave, field, now, batch, stream)
        risk_taken += batch.risk
        study.offers[now], study.probabilities[now] = batch.offers, batch.probabilities
        uninvited = uninvited - batch.offers[:, : problem.first_offers].sum(axis=1)
    roll = field.roll
    for row in range(field.rows[0]):
        study.completes[roll.batch[row], roll.group[row], roll.offer[row]] += (
            field.true_lag[row] < _NEVER
        )
    return study


@kernel
def _new_field(room: int, homes: int) -> _Field:
    numbers, flags = np.empty((6, room), np.int64), np.empty((2, room), np.bool_)
    roll = Roll(numbers[0], numbers[1], numbers[2], numbers[3], flags[0], numbers[4], flags[1])
    return _Field(
        roll, numbers[5], np.zeros(1, np.int64), np.full(homes, -1), np.zeros(homes, np.int64)
    )


@kernel
def _filled(field: _Field) -> Roll:
    roll, end = field.roll, field.rows[0]
    return Roll(
        roll.batch[:end],
        roll.group[:end],
        roll.offer[:end],
        roll.lag[:end],
        roll.wasted[:end],
        roll.followed_after[:end],
        roll.followable[:end],
    )


@hot
def _hear(field: _Field, age: Ints) -> None:
    for row in range(field.rows[0]):
        if field.true_lag[row] < age[field.roll.batch[row]]:
            field.roll.lag[row], field.roll.followable[row] = field.true_lag[row], False


@hot
def _offer(
    problem: Problem,
    wave: Wave,
    field: _Field,
    cell: tuple[int, int, int],
    first_row: int,
    luck: float,
    stream: Stream,
) -> None:
    """Make one offer (batch, group, offer). A follow-up gives the row of the case's first."""
    roll, row, lag = field.roll, field.rows[0], _NEVER
    if luck < wave.rates[cell]:
        lag, point = 0, uniform(stream)
        while wave.delays[cell[2], lag + 1] <= point:
            lag += 1
    if first_row >= 0:
        days = (cell[0] - roll.batch[first_row]) * problem.days_between_batches
        if field.true_lag[first_row] < _NEVER:  # its complete was on its way
            lag = min(lag, field.true_lag[first_row] - days)
        field.true_lag[first_row] = _NEVER
        roll.followed_after[first_row], roll.followable[first_row] = days, False
    roll.batch[row], roll.group[row], roll.offer[row] = cell
    roll.lag[row], roll.followed_after[row], field.true_lag[row] = -1, -1, lag
    roll.wasted[row], roll.followable[row] = False, first_row < 0
    field.rows[0] += 1


@kernel
def _deal_to_cases(
    problem: Problem, wave: Wave, field: _Field, now: int, batch: Batch, stream: Stream
) -> None:
    roll, earlier_rows, left = field.roll, field.rows[0], batch.offers.copy()
    for group in range(len(left)):
        for offer in range(problem.first_offers):
            for _ in range(int(left[group, offer])):
                _offer(problem, wave, field, (now, group, offer), -1, uniform(stream), stream)
    if not left[:, problem.first_offers :].any():
        return
    closed = now - batches_until_follow_up(problem)
    ready = np.flatnonzero(roll.followable[:earlier_rows] & (roll.batch[:earlier_rows] <= closed))
    waiting = np.zeros(left.shape)
    for row in ready:
        waiting[roll.group[row], roll.offer[row]] += 1
    for row in ready:  # each draws one of its pool's remaining follow-ups, or a blank
        group, first = roll.group[row], roll.offer[row]
        ticket = math.floor(uniform(stream) * waiting[group, first])
        waiting[group, first] -= 1
        for offer in problem.pools[1 + first]:
            if offer >= 0 and 0 <= ticket < left[group, offer]:
                left[group, offer] -= 1
                _offer(problem, wave, field, (now, group, offer), int(row), uniform(stream), stream)
                break
            ticket -= int(left[group, offer])


@kernel
def _waiting_homes(
    problem: Problem, wave: Wave, field: _Field, age: Ints
) -> tuple[Homes, Ints, Ints]:
    """Those that could get an offer; each member's first row, or −1; and their own numbers."""
    every, roll = wave.homes, field.roll
    if not len(every.pool):
        return no_homes(), every.pool, every.pool
    starts, pools = np.zeros_like(every.starts), np.zeros_like(every.pool)
    groups, rows = np.zeros_like(every.groups), np.zeros_like(every.groups)
    places, homes, members = np.zeros_like(every.pool), 0, 0
    for home, first_row in enumerate(field.home_row):
        may_follow = len(problem.pools) > 1 and not field.home_followed[home]
        if first_row >= 0 and not (may_follow and age[roll.batch[first_row]] >= problem.window):
            continue
        for member in range(every.starts[home + 1] - every.starts[home]):
            row = first_row + member if first_row >= 0 else -1
            if row < 0 or roll.followable[row]:
                groups[members], rows[members] = every.groups[every.starts[home] + member], row
                members += 1
        if members > starts[homes]:
            pools[homes], places[homes] = 1 + roll.offer[first_row] if first_row >= 0 else 0, home
            homes += 1
            starts[homes] = members
    return Homes(starts[: homes + 1], groups[:members], pools[:homes]), rows, places


@kernel
def _deal_to_homes(
    problem: Problem,
    wave: Wave,
    field: _Field,
    now: int,
    batch: Batch,
    homes: Homes,
    first_rows: Ints,
    places: Ints,
    stream: Stream,
) -> None:
    for home, offer in enumerate(batch.homes.offer):
        if offer == NO_OFFER:
            continue
        if homes.pool[home] == 0:
            field.home_row[places[home]] = field.rows[0]
        else:
            field.home_followed[places[home]] = 1
        common_luck = uniform(stream)
        for member in range(homes.starts[home], homes.starts[home + 1]):
            alike = uniform(stream) < math.sqrt(HOUSEHOLD_CORRELATION)
            luck = common_luck if alike else uniform(stream)
            cell = (now, homes.groups[member], offer)
            _offer(problem, wave, field, cell, first_rows[member], luck, stream)
