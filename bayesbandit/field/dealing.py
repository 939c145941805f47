"""Deal a batch's offers to particular cases, at random."""

import numpy as np

from bayesbandit.field.state import Places, StudyState

NO_OFFER = -1


def deal(state: StudyState, counts: Places, drawn_before: Places, seed: list[int]) -> Places:
    """Each case's offer in this batch, or `NO_OFFER`. `counts` is (group, offer).

    `drawn_before` is the same for an earlier draw of this batch that was undone. Those cases keep
    their offers as far as the counts allow, so undoing is no way to draw again. That treats all of
    a group's cases alike, and so each still has the logged chances.
    """
    dealt = np.full(len(state.case_ids), NO_OFFER)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(state.uninvited))
    by_group = shuffled[np.argsort(state.case_groups[shuffled], kind="stable")]
    starts = np.searchsorted(state.case_groups[by_group], range(1, len(counts)))
    for queue, wanted in zip(np.split(by_group, starts), counts.copy(), strict=True):
        before = drawn_before[queue]
        for offer in np.unique(before[before != NO_OFFER]):
            kept = queue[before == offer][: wanted[offer]]
            dealt[kept] = offer
            wanted[offer] -= len(kept)
        # A case that lost its offer gets another only if the group has nobody else.
        others = np.concatenate([queue[before == NO_OFFER], queue[before != NO_OFFER]])
        others = others[dealt[others] == NO_OFFER]
        dealt[others[: wanted.sum()]] = np.repeat(np.arange(len(wanted)), wanted)
    return dealt
