"""What a batch decision knows of the study so far."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.problem import Problem


class Homes(NamedTuple):
    """The households that could get an offer now. Empty where every case lives alone."""

    starts: Ints  # (home + 1,): where each begins in `groups`
    groups: Ints  # of those members who would get it
    pool: Ints  # (home,): as in `Problem`


class Roll(NamedTuple):
    """A row per offer made, first or second."""

    batch: Ints
    group: Ints
    offer: Ints
    lag: Ints  # days to the complete that it brought, if that counts; otherwise −1
    wasted: Mask  # the case was ineligible, or had already completed
    followed_after: Ints  # days until a follow-up took its place, or −1
    followable: Mask  # a first offer whose case is silent and may be approached again


class History(NamedTuple):
    """A `Roll` in sums."""

    uninvited: Floats  # (group,): cases that may still be invited
    offers: Floats  # (batch, group, offer): made
    ineligible: Floats  # (batch, group, offer): offers that turned out to be wasted
    completes: Floats  # (batch, group, offer): all that count
    # Those of them that came within `age`. Only these teach: later days are not fully heard.
    heard: Floats
    followable: Floats  # (batch, group, offer)
    followed: Floats  # (batch, group, offer): first offers that a follow-up has replaced
    followed_after: Floats  # (batch, offer): their mean age by then
    age: Ints  # (batch,): whole days for which outcomes are in
    lags: Floats  # (batch, offer, span): heard completes, by the span of days that they took
    risk_taken: float  # the part of the overspend risk that earlier batches used
    homes: Homes


def homes_of(group: Ints, household: Ints, pool: Ints) -> tuple[Homes, Ints]:
    """Some cases' homes, and each case's place among them. Members are in the same pool."""
    _, first_member, home = np.unique(household, return_index=True, return_inverse=True)
    # Rounding balances neighbours against each other, so like homes stand together.
    order = np.lexsort([np.bincount(home, group), group[first_member], pool[first_member]])
    home = order.argsort()[home]
    starts = np.append(0, np.bincount(home).cumsum())
    return Homes(starts, group[home.argsort(kind="stable")], pool[first_member][order]), home


@kernel
def no_homes() -> Homes:
    return Homes(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64))


@kernel
def history_of(
    problem: Problem, roll: Roll, uninvited: Floats, age: Ints, risk_taken: float, homes: Homes
) -> History:
    """Sum up the offers made, for the field and for plans alike."""
    edges = problem.delays.edges
    batches, groups, offers = len(age), problem.menu.shape[0], problem.menu.shape[1]
    tables = np.zeros((6, batches, groups, offers))
    made, wasted, completes, heard = tables[0], tables[1], tables[2], tables[3]
    followable, followed = tables[4], tables[5]
    days, leavers = np.zeros((batches, offers)), np.zeros((batches, offers))
    lags = np.zeros((batches, offers, len(edges) - 1))
    span_of_day = np.searchsorted(edges, np.arange(edges[-1]), "right") - 1
    for row in range(len(roll.batch)):
        batch, offer = roll.batch[row], roll.offer[row]
        cell, lag = (batch, roll.group[row], offer), min(roll.lag[row], edges[-1] - 1)
        made[cell] += 1
        wasted[cell] += roll.wasted[row]
        followable[cell] += roll.followable[row]
        if roll.followed_after[row] >= 0:
            followed[cell] += 1
            leavers[batch, offer] += 1
            above_mean = roll.followed_after[row] - days[batch, offer]
            days[batch, offer] += above_mean / leavers[batch, offer]
        completes[cell] += lag >= 0
        if 0 <= lag < age[batch]:
            heard[cell] += 1
            lags[batch, offer, span_of_day[lag]] += 1
    return History(
        uninvited, made, wasted, completes, heard, followable, followed, days, age, lags,
        risk_taken, homes,
    )  # fmt: skip


def before_any_batch(problem: Problem, cases: Floats) -> History:
    """The history of a study with these cases (group,) that has not begun."""
    none, no = np.zeros(0, np.int64), np.zeros(0, bool)
    return history_of(
        problem, Roll(none, none, none, none, no, none, no), cases, none, 0.0, no_homes()
    )


@kernel
def as_evidence(problem: Problem, history: History) -> History:
    """The history as it teaches. At worst a household answers as one, so it counts as one."""
    if problem.household_size == 1:
        return history
    part = 1 / problem.household_size
    return History(
        history.uninvited,
        history.offers * part,
        history.ineligible * part,
        history.completes * part,
        history.heard * part,
        history.followable * part,
        history.followed * part,
        history.followed_after,
        history.age,
        history.lags * part,
        history.risk_taken,
        history.homes,
    )
