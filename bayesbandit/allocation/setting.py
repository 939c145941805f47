"""What a batch decision is given: the design, and the history so far, as plain arrays."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bayesbandit.beliefs.prior import Prior
from bayesbandit.errors import InputError, fold, listing
from bayesbandit.numerics.jit import Flags, Floats, Ints
from bayesbandit.study import MONEY_PLACES, Study

THOMPSON, BAYES_UCB, UNIFORM, RATIO = range(4)
RULES = {"thompson": THOMPSON, "bayes-ucb": BAYES_UCB, "uniform": UNIFORM}
MONEY_UNIT = 10**MONEY_PLACES  # money is whole numbers of these, so float sums are exact
LATE_DAYS = 120  # completes later than this after the window are counted on the last such day


class Setting(NamedTuple):
    """A study's design. Amounts rise along their axis."""

    rule: int
    shares: Floats  # (group,)
    menu: Flags  # (group, amount): what may be offered
    per_invitation: Floats  # (amount,)
    per_complete: Floats
    budget: float
    risk: float
    floor: float
    batches: int
    window: int
    pay_late: bool
    weights: Floats  # the prior
    alpha: Floats
    beta: Floats
    worth: Floats  # (group,): of the prior, in observations


class History(NamedTuple):
    """What is known of the batches released so far."""

    uninvited: Floats  # (group,)
    offers: Floats  # (batch, group, amount)
    ineligible: Floats
    timely: Floats  # completes within the window
    late: Floats  # completes after it that count
    age: Ints  # (batch,): whole days for which outcomes are in
    lags: Floats  # (batch, window + LATE_DAYS): completes by days since the offer
    risk_taken: float  # the part of the overspend risk that earlier batches used


def setting_of(study: Study, prior: Prior) -> Setting:
    """Lay a study out, with a prior that `prior_for` has matched to it."""

    def units(values: list[Decimal]) -> Floats:
        return np.array([float(value * MONEY_UNIT) for value in values])

    menu = np.array(study.offered)
    return Setting(
        rule=RULES[study.policy],
        shares=np.array(study.shares),
        menu=menu,
        per_invitation=units([study.cost_per_invitation(amount) for amount in study.amounts]),
        per_complete=units([study.cost_per_complete(amount) for amount in study.amounts]),
        budget=float(study.budget * MONEY_UNIT),
        risk=study.overspend_risk or 0.0,
        floor=study.probability_floor,
        batches=study.batches,
        window=study.response_window_days,
        pay_late=study.pay_late,
        weights=prior.weights,
        alpha=prior.alpha,
        beta=prior.beta,
        worth=(prior.worth * menu).sum(axis=1),
    )


def flat_prior(study: Study) -> Prior:
    return Prior.flat([float(amount) for amount in study.amounts], list(study.groups))


def prior_for(study: Study) -> Prior:
    """The study's prior, in the study's order. One that is about something else is refused."""
    if study.prior is None:
        return flat_prior(study)
    prior, amounts = Prior.load(study.prior), [float(amount) for amount in study.amounts]
    if absent := [name for name in study.groups if fold(name) not in map(fold, prior.groups)]:
        problem = f"it has no group {listing(map(repr, absent))}, only {listing(prior.groups)}"
    elif extra := [amount for amount in study.amounts if float(amount) not in prior.amounts]:
        problem = f"it has no amount {listing(extra)}. Make it with --amounts for this menu"
    elif prior.currency and fold(prior.currency) != fold(study.currency):
        problem = f"it is in {prior.currency} and the study is in {study.currency}"
    elif prior.timing and prior.timing != study.payment:
        problem = f"it is about {prior.timing} amounts and the study's are {study.payment}"
    else:
        return prior.select(list(study.groups), amounts)
    raise InputError(f"The prior {study.prior} does not fit the study: {problem}.")
