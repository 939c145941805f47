"""The design that a batch decision is given, as plain arrays.

Here an "offer" is any of `Study.all_offers`: the first offers, and then the follow-ups.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.jit import hot
from bayesbandit._util.money import in_units
from bayesbandit.allocation.delay_prior import DelayPrior, delay_prior_of
from bayesbandit.allocation.pooling_prior import PoolingPrior, pooling_prior_of
from bayesbandit.bandits.mixture import Mixture
from bayesbandit.bandits.setup import POLICIES
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame, targets_of
from bayesbandit.study.study import Study

# The share of the effective sample that exploring may cost, unless the study sets its own floor.
# Dear offers also make the bill less certain, which brings the whole cost to about 2%.
EXPLORATION_COST = 0.015
MOST_OF_EVEN = 0.5  # no floor that we choose is above this part of an even split
# Waves beyond any that the forecast holds: a further shift in log-odds, and its chance each way.
_OUTLYING = {0.35: 0.012, 0.7: 0.006, 1.05: 0.002}


class Weighting(NamedTuple):
    """What the sample will be weighted to, as in `Targets`."""

    shares: Floats
    levels: Ints
    wanted: Floats
    size: Floats
    unevenness: Floats


class Problem(NamedTuple):
    """A study's design. Money is in `MONEY_UNIT`s.

    A "pool" is the cases of a group that face the same choice. Pool 0 is the uninvited, and pool
    1 + n those who let first offer n pass.
    """

    rule: int  # one of the codes in policies/state.py; rules.py acts on it
    weighting: Weighting
    menu: Mask  # (group, offer): what may be offered
    first_offers: int  # how many there are
    follows: Ints  # (offer,): the first offer that it follows, or −1
    pools: Ints  # (pool, place): its offers in order of the most that they can cost, then −1s
    # (group, offer): the least chances. Where a pool's sum to 1 they never adapt. Otherwise they
    # hold for a case that is invited or, for follow-ups, for every case that stays silent.
    floor: Floats
    exploration_cost: float  # the share of the sample given up to raise floors of zero
    per_invitation: Floats  # (offer,): what is paid whatever the result
    per_complete: Floats  # (offer,): and on top of that for a complete
    budget: float
    risk: float  # the accepted chance of passing the budget
    batches: int  # in the whole study
    days_between_batches: int
    window: int  # in days
    release: Floats  # the shares of the frame that must be invited in the first batches
    release_margin: float  # the most that rounding one such batch can add to its least cost
    household_size: float  # of the average case
    prior: Mixture  # of the rate: the chance of a complete that counts, whenever it comes
    prior_worth: Floats  # (group,): in observations
    pooling: PoolingPrior  # how the rates of many thin groups move together
    delays: DelayPrior  # when those completes come


@hot
def batches_until_follow_up(problem: Problem) -> int:
    """How many batches after a first offer its window has closed."""
    return math.ceil(problem.window / problem.days_between_batches)


def problem_of(study: Study, prior: Prior, frame: Frame | None = None) -> Problem:
    """Lay a study out, with a prior that `prior_for` has matched to it."""
    frame = frame or Frame.of_counts(study)
    per_invitation = np.array([in_units(study.cost_per_invitation(o)) for o in study.all_offers])
    per_complete = np.array([in_units(study.cost_per_complete(o)) for o in study.all_offers])
    targets = targets_of(study, frame)
    floor, most_cost = _floor(study), per_invitation + per_complete
    return Problem(
        rule=POLICIES[study.policy].code,
        weighting=Weighting(*(getattr(targets, name) for name in Weighting._fields)),
        menu=study.offered,
        first_offers=len(study.menu),
        follows=study.follows,
        pools=_pools(study, most_cost),
        floor=floor,
        exploration_cost=EXPLORATION_COST if study.probability_floor is None else 0.0,
        per_invitation=per_invitation,
        per_complete=per_complete,
        budget=in_units(study.budget),
        risk=study.overspend_risk or 0.0,
        batches=study.batches,
        days_between_batches=study.days_between_batches,
        window=study.response_window_days,
        release=study.release_shares,
        release_margin=_release_margin(study, frame, most_cost),
        household_size=frame.household_size,
        prior=_with_outlying_waves(prior),
        prior_worth=(prior.worth * study.offered).sum(axis=1),
        pooling=pooling_prior_of(study, frame, prior),
        delays=delay_prior_of(study),
    )


def _release_margin(study: Study, frame: Frame, most_cost: Floats) -> float:
    """A release is rounded twice: to whole cases or households, and to whole offers for them."""
    if not study.release:
        return 0.0
    firsts = len(study.menu)
    costs, fixed = most_cost[:firsts], study.fixed_chances[:, :firsts]
    largest_home = 1 if frame.members is None else np.bincount(frame.members.household).max()

    for_cases = 0.0
    if study.release_shares.sum() < 1 - 1e-9:  # otherwise a case more now is a case fewer later
        cheapest = np.where(study.offered[:, :firsts], costs, np.inf).min(axis=1)
        per_case = np.where(fixed.any(axis=1), fixed @ costs, cheapest)
        totals = study.release_shares * frame.cases.sum()
        if frame.members is not None or not np.allclose(totals, totals.round(), 0, 1e-7):
            for_cases = per_case.max() * largest_home
        # Remainders are carried from group to group, which can move a case into a dearer one.
        for_cases += np.maximum(per_case - np.roll(per_case, 1), 0).sum()

    # Where chances are fixed, a release cannot fall back on the cheapest offer for everyone.
    mixed = costs[(fixed > 0)[(fixed > 0).sum(axis=1) > 1].any(axis=0)]
    if not len(mixed):
        return float(for_cases)
    for_offers = np.ptp(mixed) if frame.members is None else 2 * mixed.max() * largest_home
    return float(for_cases + for_offers)


def _pools(study: Study, most_cost: Floats) -> Ints:
    cheapest_first, count = np.argsort(most_cost, kind="stable"), len(study.menu)
    pools = np.full((1 + count * bool(study.follow_up), np.bincount(study.follows + 1).max()), -1)
    for pool, row in enumerate(pools):
        own = cheapest_first[study.follows[cheapest_first] == pool - 1]
        row[: len(own)] = own
    return pools


def _floor(study: Study) -> Floats:
    fixed, same_pool = study.fixed_chances, study.follows[:, None] == study.follows
    floor = study.offered * (study.probability_floor or 0.0)
    # Not following up is a choice too, so it keeps a part.
    most = MOST_OF_EVEN / np.maximum(study.offered.astype(float) @ same_pool, 1)
    floor = np.where(study.follows < 0, floor, np.minimum(floor, most))
    return np.where(fixed @ same_pool > 0, fixed, floor)


def _with_outlying_waves(prior: Prior) -> Mixture:
    """Add tables below a forecast's lowest and above its highest, with the same pattern.

    The vague table takes over only when the pattern is wrong too. Without these, a wave that is
    just far lower or higher would keep being drawn toward the past, and its bill misjudged.
    """
    weights, alpha, beta = list(prior.weights), list(prior.alpha), list(prior.beta)
    if prior.has_vague:
        worth = prior.alpha + prior.beta
        levels = (prior.alpha / worth)[:-1].mean(axis=(1, 2))
        for nearest, direction in [(levels.argmin(), -1), (levels.argmax(), 1)]:
            for shift, chance in _OUTLYING.items():
                odds = prior.alpha[nearest] / prior.beta[nearest] * np.exp(direction * shift)
                weights.append(chance)
                alpha.append(worth[nearest] / 2 * odds / (1 + odds))  # held half as firmly
                beta.append(worth[nearest] / 2 / (1 + odds))
    return Mixture(np.array(weights) / sum(weights), np.array(alpha), np.array(beta))
