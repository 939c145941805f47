"""What a batch decision is given: the design, and the history so far, as plain arrays."""

from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.delay_prior import DelayPrior, delay_prior_of
from bayesbandit.beliefs.prior import Prior
from bayesbandit.money import in_units
from bayesbandit.numerics.jit import Flags, Floats, Ints
from bayesbandit.numerics.mixture import Mixture
from bayesbandit.policies.setup import POLICIES
from bayesbandit.study.study import Study

# The share of the effective sample that exploring may cost, unless the study sets its own floor.
# Dear offers also make the bill less certain, which brings the whole cost to about 2%.
EXPLORATION_COST = 0.015
# Waves beyond any that the forecast holds: a further shift in log-odds, and its chance each way.
_OUTLYING = {0.35: 0.012, 0.7: 0.006, 1.05: 0.002}


class Problem(NamedTuple):
    """A study's design. Money is in `MONEY_UNIT`s."""

    rule: int  # one of the codes in policies/state.py; rules.py acts on it
    shares: Floats  # (group,): of the population
    menu: Flags  # (group, offer): what may be offered
    floor: Floats  # (group, offer): the least chances; a row that sums to 1 never adapts
    exploration_cost: float  # the share of the sample given up to raise floors of zero
    per_invitation: Floats  # (offer,): what is paid whatever the result
    per_complete: Floats  # (offer,): and on top of that for a complete
    cheapest_first: Ints  # the offers, in order of the most that they can cost
    budget: float
    risk: float  # the accepted chance of passing the budget
    batches: int  # in the whole study
    days_between_batches: int
    prior: Mixture  # of the rate: the chance of a complete that counts, whenever it comes
    prior_worth: Floats  # (group,): in observations
    delays: DelayPrior  # when those completes come


class History(NamedTuple):
    """What is known of the batches released so far."""

    uninvited: Floats  # (group,): cases that may still be invited
    offers: Floats  # (batch, group, offer): made
    ineligible: Floats  # (batch, group, offer): offers that turned out to be wasted
    completes: Floats  # (batch, group, offer): all that count
    # Those of them that came within `age`. Only these teach: later days are not fully heard.
    heard: Floats
    age: Ints  # (batch,): whole days for which outcomes are in
    lags: Floats  # (batch, offer, span): heard completes, by the span of days that they took
    risk_taken: float  # the part of the overspend risk that earlier batches used


def problem_of(study: Study, prior: Prior) -> Problem:
    """Lay a study out, with a prior that `prior_for` has matched to it."""
    per_invitation = np.array([in_units(study.cost_per_invitation(o)) for o in study.menu])
    per_complete = np.array([in_units(study.cost_per_complete(o)) for o in study.menu])
    fixed, floor = study.fixed_chances, study.offered * (study.probability_floor or 0.0)
    return Problem(
        rule=POLICIES[study.policy].code,
        shares=study.targets.shares,
        menu=study.offered,
        floor=np.where(fixed.any(axis=1, keepdims=True), fixed, floor),
        exploration_cost=EXPLORATION_COST if study.probability_floor is None else 0.0,
        per_invitation=per_invitation,
        per_complete=per_complete,
        cheapest_first=np.argsort(per_invitation + per_complete, kind="stable"),
        budget=in_units(study.budget),
        risk=study.overspend_risk or 0.0,
        batches=study.batches,
        days_between_batches=study.days_between_batches,
        prior=_with_outlying_waves(prior),
        prior_worth=(prior.worth * study.offered).sum(axis=1),
        delays=delay_prior_of(study),
    )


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
