"""What a study's status points out, in sentences."""

import numpy as np

from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.allocation.solver import plan_cost
from bayesbandit.errors import command
from bayesbandit.field.state import StudyState
from bayesbandit.money import from_units
from bayesbandit.names import listing
from bayesbandit.numerics.jit import Floats
from bayesbandit.numerics.streams import new_streams

SHORTFALL = 0.9  # a group is flagged when it can reach no more than this part of its share
CONFLICT_CHANCE = 0.01


def unmet_targets(
    state: StudyState, history: History, outlook: Outlook, projected: Floats, running: bool
) -> list[str]:
    """The groups that will fall short of their share, whatever is offered."""
    best_yield = (outlook.yields * state.study.offered).max(axis=1)
    most = outlook.liability.completes + history.uninvited * best_yield * running
    most = np.maximum(most, projected)
    wanted = state.study.targets.shares * projected.sum()
    short = listing(
        f"{state.groups[g]!r} ({most[g]:,.0f} of {wanted[g]:,.0f} completes)"
        for g in np.flatnonzero(most < np.minimum(SHORTFALL * wanted, wanted - 1))
    )
    if not short:
        return []
    if running:
        return [
            f"Whatever is offered, these groups need more cases to meet their targets: {short}."
        ]
    return [f"These groups fall short of their targets, which weighting must make up: {short}."]


def conflict_with_prior(state: StudyState, history: History, outlook: Outlook) -> list[str]:
    """Did the prior fail to foresee the count of completes, or their pattern over the cells?"""
    if not history.age.any() or not state.prior.worth.any():
        return []
    rng, beliefs, delays = np.random.default_rng(0), outlook.beliefs, outlook.delays
    eligible = history.offers - history.ineligible
    trials = eligible.sum(axis=0).astype(np.int64)
    arrived = np.einsum("bgo,sbo->sgo", eligible, delays.arrived) / np.maximum(trials, 1)
    arrived = arrived[rng.choice(len(arrived), 1000, p=delays.chances)].clip(0, 1)
    foreseen = rng.binomial(trials, arrived * state.prior.possible_waves(1000, 0)).sum(axis=(1, 2))
    low, high = np.quantile(foreseen, [CONFLICT_CHANCE, 1 - CONFLICT_CHANCE])
    vague = beliefs.weights[beliefs.origin == len(state.prior.weights) - 1].sum()
    if not low <= (seen := history.heard.sum()) <= high:
        sign = f"it foresaw {low:,.0f} to {high:,.0f} completes so far, and there are {seen:,.0f}"
    elif state.prior.has_vague and vague > 0.5:
        sign = "groups or offers compare differently than in past waves"
    else:
        return []
    return [
        f"This wave conflicts with the prior: {sign}. "
        "Check that all outcomes are recorded, and revisit the plan."
    ]


def one_more_batch(
    state: StudyState, problem: Problem, history: History, outlook: Outlook
) -> str | None:
    """What the money that is left after the last window would buy, if anything."""
    study = state.study
    if state.closed_on or len(state.batches) < study.batches or not state.window_closed.all():
        return None
    longer = problem._replace(batches=study.batches + 1)
    offers = decide(longer, history._replace(risk_taken=0.0), new_streams(0)).offers
    so_far, more = outlook.liability.completes, (offers * outlook.yields).sum(axis=1)
    if more.sum() < 1:
        return None
    before, after = map(study.targets.forecast_size, (so_far, so_far + more))
    cost = from_units(plan_cost(problem, offers, outlook.yields))
    risk = ""
    if study.bill_is_uncertain and study.overspend_risk:
        risk = f", at a fresh {100 * study.overspend_risk:g}% risk of overspending"
    amend = command(f"amend(batches={longer.batches})", f"field amend --batches {longer.batches}")
    return (
        f"One more batch would invite about {offers.sum():,.0f} cases for {cost:,.0f} "
        f"{study.currency}{risk}. It should bring {more.sum():,.0f} completes, and take the "
        f"effective sample from {before:,.0f} to {after:,.0f}. To add it, use {amend}."
    )
