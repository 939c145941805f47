"""Deal a batch's offers to particular cases, at random."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Places
from bayesbandit.allocation.decide import Batch, decide
from bayesbandit.allocation.history import History, homes_of
from bayesbandit.allocation.households import NO_OFFER
from bayesbandit.allocation.problem import Problem
from bayesbandit.bandits.streams import new_streams
from bayesbandit.field.ledger.state import StudyState

_NO_POOL = -1


class Dealt(NamedTuple):
    """A batch, case by case."""

    batch: Batch
    offer: Places  # (case,), or NO_OFFER
    # By case, a household's own chances of the offers that it was drawn among.
    own_chances: dict[int, list[float]]


def deal(state: StudyState, problem: Problem, history: History, drawn_before: Places) -> Dealt:
    """Decide the next batch. `drawn_before` is each case's offer in an undone draw of it."""
    seed = [state.study.seed or 0, len(state.batches) + 1]
    pool, stream = _pools(state, history.age), new_streams([*seed, 0])
    waiting = np.flatnonzero(pool != _NO_POOL)
    if problem.household_size == 1 or not len(waiting):
        batch = decide(problem, history, stream)
        shuffled = np.random.default_rng([*seed, 1]).permutation(waiting)
        return Dealt(batch, _to_cases(state, batch, shuffled, pool, drawn_before), {})

    homes, home = homes_of(state.case_groups[waiting], state.homes[waiting], pool[waiting])
    batch = decide(problem, history._replace(homes=homes), stream)
    offer = np.full(len(pool), NO_OFFER)
    offer[waiting] = batch.homes.offer[home]
    # The decision lists a pool's offers by cost, and the ledger as the study does.
    in_order = [np.argsort(offers[offers >= 0]) for offers in problem.pools]
    own_chances = {
        int(case): batch.homes.chances[own, in_order[pool[case]]].tolist()
        for case, own in zip(waiting, home, strict=True)
        if offer[case] != NO_OFFER
    }
    return Dealt(batch, offer, own_chances)


def _pools(state: StudyState, ages: Places) -> Places:
    """Each case's pool, as in `Problem`; or _NO_POOL if it can get no offer now."""
    pool, invited = np.where(state.uninvited, 0, _NO_POOL), state.invitations
    ready = state.followable & (ages[invited.batch] >= state.study.response_window_days)
    pool[invited.case[ready]] = 1 + invited.offer[ready]
    return pool


def _to_cases(
    state: StudyState, batch: Batch, shuffled: Places, pool: Places, drawn_before: Places
) -> Places:
    """Hand the offers out in the order of the `shuffled` cases.

    Cases of an undone draw keep their offers as far as the counts allow, so undoing is no way to
    draw again. That treats all of a pool's cases alike, and so each still has the logged chances.
    """
    dealt, pool_of_offer = np.full(len(pool), NO_OFFER), state.study.follows + 1
    key = state.case_groups[shuffled] * (1 + len(state.study.menu)) + pool[shuffled]
    order = np.argsort(key, kind="stable")
    for queue in filter(len, np.split(shuffled[order], np.flatnonzero(np.diff(key[order])) + 1)):
        counts = batch.offers[state.case_groups[queue[0]]] * (pool_of_offer == pool[queue[0]])
        wanted, before = counts.astype(np.int64), drawn_before[queue]
        for offer in np.unique(before[before != NO_OFFER]):
            kept = queue[before == offer][: wanted[offer]]
            dealt[kept] = offer
            wanted[offer] -= len(kept)
        # A case that lost its offer gets another only if the pool has nobody else.
        others = np.concatenate([queue[before == NO_OFFER], queue[before != NO_OFFER]])
        others = others[dealt[others] == NO_OFFER]
        dealt[others[: wanted.sum()]] = np.repeat(np.arange(len(wanted)), wanted)
    return dealt
