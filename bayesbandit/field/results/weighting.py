"""The weights of a study's invited cases, from the frame to the final ones."""

from datetime import date
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Places
from bayesbandit._util.names import listing
from bayesbandit.estimators.weights import raked_weights
from bayesbandit.field.ledger.dispositions import still_open
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.study.frame_summary import level_names, unmet_margin

# Cases with a smaller chance of a follow-up stand only for themselves. Otherwise one of them,
# with a weight in the hundreds, could decide the weighted response rate.
LEAST_CHANCE = 0.1


class Weights(NamedTuple):
    """Each invited case's weights. The last two are NaN unless its complete counts."""

    design: Floats  # the frame's
    invitation: Floats  # one over its chance of being invited
    follow_up_chance: Floats  # of ever being followed up, had it stayed silent
    phase: Floats  # lets those who were followed up stand for all who stayed silent
    final: Floats  # design × invitation, raked
    two_phase: Floats  # design × invitation × phase, raked


def compute_weights(state: StudyState, trim: float | None = None) -> Weights:
    design, invitation = state.case_weights[state.invitations.case], _invitation_weights(state)
    follow_up_chance, phase = _second_phase(state)

    def raked(start: Floats) -> Floats:
        weights, used = np.where(state.counted, 0.0, np.nan), state.counted & (start > 0)
        weights[used] = raked_weights(
            state.targets, state.invitations.group[used], start[used], trim
        )
        return np.asarray(weights * state.counted.sum() / max(int(used.sum()), 1))

    final = raked(design * invitation)
    two_phase = raked(design * invitation * phase) if state.study.follow_up else final
    return Weights(design, invitation, follow_up_chance, phase, final, two_phase)


def _invitation_weights(state: StudyState) -> Floats:
    """Weights that add up to each group's cases. Within a group, only households' differ."""
    invited, weights = state.invitations, np.ones(len(state.invitations.case))
    if state.frame.members is not None:
        cases = np.union1d(np.flatnonzero(~state.withdrawn), invited.case)
        passed_over = np.ones(len(cases))
        for selection in state.selections[:, :, 0]:
            passed_over *= 1 - _household_means(
                selection[state.case_groups[cases]], state.households[cases]
            )
        weights = 1 / (1 - passed_over[np.searchsorted(cases, invited.case)])
    sums = np.bincount(invited.group, weights, len(state.groups))
    return np.asarray(weights * state.frame.cases[invited.group] / sums[invited.group])


def _second_phase(state: StudyState) -> tuple[Floats, Floats]:
    """Each invited case's chance of a follow-up had it stayed silent, and its phase weight.

    A case that was followed up counts one over that chance. One that was not counts whatever
    makes its weight 1 on average: 1 if it answered before it could be drawn, 0 if it stayed silent
    through every draw, and something between if it answered late.
    """
    invited, follows = state.invitations, state.study.follows
    followed_up = state.answered_attempt == 2
    stayed = followed_up | still_open(invited.outcome, invited.code)
    left_on = np.where(stayed, np.datetime64(date.max), invited.day)
    # Any follow-up of a first offer has the selection of them all.
    its_follow_up = (follows == np.arange(len(state.study.menu))[:, None]).argmax(axis=1)
    has_one = np.isin(invited.offer, follows)

    never, not_yet = np.ones(len(left_on)), np.ones(len(left_on))
    for batch, decision in enumerate(state.batches.itertuples()):
        due = np.flatnonzero(has_one & (invited.batch < decision.closed))
        chance = state.selections[batch, invited.group[due], its_follow_up[invited.offer[due]]]
        waiting = left_on[due] >= state.batch_days[batch]
        waiting &= state.withdrawn_in[invited.case[due]] > decision.entry
        if state.frame.members is not None:
            chance[waiting] = _as_households(state, due[waiting], chance[waiting])
        never[due] *= 1 - chance
        not_yet[due] *= 1 - chance * waiting
    ever, by_then = 1 - never, 1 - not_yet
    with np.errstate(divide="ignore", invalid="ignore"):
        passed_over = np.where(not_yet > 0, (1 - by_then / ever) / not_yet, 1.0)
        phase = np.where(followed_up, 1 / ever, passed_over)
    return ever, np.where(ever >= LEAST_CHANCE, phase, 1.0)


def _as_households(state: StudyState, waiting: Places, chances: Floats) -> Floats:
    """The chance of a follow-up for some invited cases: 0 if none suits all who live there."""
    invited, study = state.invitations, state.study
    household, shared = state.households[invited.case[waiting]], np.zeros(len(waiting), bool)
    for offer in np.flatnonzero(study.follows >= 0):
        barred = ~study.offered[invited.group[waiting], offer]
        suits_all = _household_means(barred, household) == 0
        shared |= (invited.offer[waiting] == study.follows[offer]) & suits_all
    return _household_means(chances, household) * shared


def _household_means(values: np.ndarray, household: Places) -> Floats:
    """For each case, the mean over its household, whose chance is the mean of its members'."""
    return np.asarray(np.bincount(household, values)[household] / np.bincount(household)[household])


def margin_warnings(state: StudyState, weights: Floats, trim: float | None = None) -> list[str]:
    """The levels that some final weights cannot bring to their shares."""
    study, targets, counted = state.study, state.targets, state.counted
    if not counted.any():
        return []
    mass = np.bincount(state.invitations.group[counted], weights[counted], len(state.groups))
    warnings, empty = [], np.flatnonzero(mass @ targets.members == 0)
    if study.margins and len(empty):
        names = listing("{} {!r}".format(*level_names(study)[level]) for level in empty)
        warnings.append(f"No complete has {names}, so the weights stand only for the others.")
    if unmet := unmet_margin(study, targets, mass):
        cause = "the completes are too few" if trim is None else f"they are trimmed at {trim:g}"
        warnings.append(f"The weights cannot meet every target, because {cause}: {unmet}.")
    return warnings
