"""Deal a batch's offers to particular households, at random. A lone case is a household of one."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Ints, Mask, Places
from bayesbandit.allocation.decide import Batch, decide
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.households import Households, find_kinds
from bayesbandit.field.ledger.state import StudyState

NO_OFFER = -1


class Dealt(NamedTuple):
    """A batch of one study, case by case."""

    batch: Batch
    offer: Places  # (case,), or NO_OFFER
    # By case, its household's chances of the offers that it was drawn among, in the study's order.
    # Empty where every case lives alone, and so has its group's.
    household_chances: dict[int, list[float]]


def deal(
    state: StudyState, problem: Problem, history: History, drawn_before: Places, took_part: Mask
) -> Dealt:
    """Decide the next batch.

    If a draw of it was undone, `drawn_before` is each case's offer in that draw, and `took_part`
    marks the cases that could have got one. Households keep those offers as far as the counts
    allow, so undoing is no way to draw again.
    """
    choice_set, sets = _choice_sets(state, history.age), len(problem.choice_sets)
    waiting = np.flatnonzero(choice_set >= 0)
    cell = state.case_groups[waiting] * sets + choice_set[waiting]
    home = np.unique((state.households * sets + choice_set)[waiting], return_inverse=True)[1]
    members, kind = find_kinds(cell, home, len(problem.menu) * sets)
    households = Households.from_members(problem, members, np.bincount(kind)[None].astype(float))

    seed = [state.study.seed or 0, len(state.batches) + 1]
    batch = decide(problem, history, np.random.default_rng([*seed, 0]), households)
    order = np.random.default_rng([*seed, 1]).permutation(len(kind))
    before, by_home = np.full((2, len(kind)), NO_OFFER)
    counts, options = batch.household_offers[0].astype(np.int64), households.offers
    by_home[order] = _hand_out(options, counts, kind[order], before)

    # Newcomers keep what they drew. Otherwise they would get only what the undone draw left over.
    again = order[np.bincount(home, ~took_part[waiting])[order] == 0]
    np.maximum.at(before, home, drawn_before[waiting])
    counts[:] = 0
    np.add.at(counts, kind[again], (options[kind[again]] == by_home[again, None]))
    by_home[again] = _hand_out(options, counts * (options >= 0), kind[again], before[again])
    offer = np.full(len(choice_set), NO_OFFER)
    offer[waiting] = by_home[home]
    if problem.household_size == 1:
        return Dealt(batch, offer, {})

    by_kind = [
        [chance for offer, chance in sorted(zip(offers, chances, strict=True)) if offer >= 0]
        for offers, chances in zip(
            households.offers.tolist(), batch.household_probabilities[0].tolist(), strict=True
        )
    ]
    chances = map(by_kind.__getitem__, kind[home].tolist())
    return Dealt(batch, offer, dict(zip(waiting.tolist(), chances, strict=True)))


def _choice_sets(state: StudyState, ages: Places) -> Places:
    """Each case's choice set, as in `Problem`; or −1 if it can get no offer now."""
    choice_set, invited = np.where(state.uninvited, 0, -1), state.invitations
    ready = state.followable & (ages[invited.batch] >= state.study.response_window_days)
    choice_set[invited.case[ready]] = 1 + invited.offer[ready]
    return choice_set


def _hand_out(offers: Ints, counts: Ints, kind: Places, before: Places) -> Places:
    """Give households, in their order, the `counts` of their kind's `offers`; both (kind, option).

    They keep the offers that they had `before` as far as the counts allow. If all of a kind were
    in that draw, this treats them alike, and so each still has the logged chances.
    """
    dealt, drawn = np.full(len(kind), NO_OFFER), np.flatnonzero(before != NO_OFFER)
    same, option = np.nonzero(offers[kind[drawn]] == before[drawn, None])
    slot, left = kind[drawn[same]] * offers.shape[1] + option, counts.ravel()
    keeps = _rank(slot) < left[slot]
    kept = drawn[same[keeps]]
    dealt[kept], left = before[kept], left - np.bincount(slot[keeps], minlength=len(left))

    # A household that lost its offer gets another only if its kind has nobody else.
    others = np.flatnonzero(dealt == NO_OFFER)
    others = others[np.lexsort([before[others] != NO_OFFER, kind[others]])]
    chosen = others[_rank(kind[others]) < left.reshape(counts.shape).sum(axis=1)[kind[others]]]
    dealt[chosen] = np.repeat(offers.ravel(), left)
    return dealt


def _rank(keys: Ints) -> Ints:
    """For each key, how many equal ones stand before it."""
    order, rank = np.argsort(keys, kind="stable"), np.empty_like(keys)
    rank[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return rank
