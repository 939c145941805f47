"""What a study's status points out, in sentences."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.errors import command
from bayesbandit._util.money import from_units
from bayesbandit._util.names import listing
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.history import History
from bayesbandit.allocation.outlook import Outlook
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.situation import Situation
from bayesbandit.bandits.streams import new_streams
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.study.frame_summary import level_names

SHORTFALL = 0.9  # a group is flagged when it can reach no more than this part of its share
CONFLICT_CHANCE = 0.01


def unmet_targets(state: StudyState, now: Situation, projected: Floats, running: bool) -> list[str]:
    """The groups, or levels of margins, that will fall short of their share whatever is offered."""
    study, targets, supply = state.study, state.targets, now.supply
    yields, firsts = now.outlook.yields * study.offered, len(study.menu)
    best_first, best_second = yields[:, :firsts].max(axis=1), yields[:, firsts:].max(1, initial=0)
    silent = supply.silent.sum(axis=1) + now.history.uninvited * (1 - best_first)
    more = now.history.uninvited * best_first + silent * best_second
    most = np.maximum(supply.in_hand + more * running, projected) @ targets.members
    wanted, names = targets.wanted * projected.sum(), level_names(study)
    short = listing(
        f"{names[level][0] + ' ' if study.margins else ''}{names[level][1]!r} "
        f"(about {most[level]:,.0f} of {wanted[level]:,.0f} completes)"
        for level in np.flatnonzero(most < np.minimum(SHORTFALL * wanted, wanted - 1))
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
    first_offers = state.study.follows < 0  # a follow-up's completes include latecomers
    followed = history.followed * first_offers
    stayed = (history.offers - history.ineligible) * first_offers - followed
    arrived = np.einsum("bgo,sbo->sgo", stayed, delays.arrived)
    arrived += np.einsum("bgo,sbo->sgo", followed, delays.until_followed)
    trials = (stayed + followed).sum(axis=0).astype(np.int64)
    arrived = (arrived / np.maximum(trials, 1))[rng.choice(len(arrived), 1000, p=delays.chances)]
    chances = arrived.clip(0, 1) * state.prior.possible_waves(1000, 0)
    expected = (trials * chances).sum(axis=(1, 2))
    luck = rng.binomial(trials, chances).sum(axis=(1, 2)) - expected
    foreseen = expected + luck * state.frame.household_size**0.5
    low, high = np.quantile(foreseen, [CONFLICT_CHANCE, 1 - CONFLICT_CHANCE])
    vague = beliefs.weights[beliefs.origin == len(state.prior.weights) - 1].sum()
    if not low <= (seen := (history.heard * first_offers).sum()) <= high:
        sign = f"it foresaw {low:,.0f} to {high:,.0f} completes so far, and there are {seen:,.0f}"
    elif state.prior.has_vague and vague > 0.5:
        sign = "groups or offers compare differently than in past waves"
    else:
        return []
    return [
        f"This wave conflicts with the prior: {sign}. "
        "Check that all outcomes are recorded, and revisit the plan."
    ]


def one_more_batch(state: StudyState, problem: Problem, now: Situation) -> str | None:
    """What the money that is left after the last window would buy, if anything."""
    study, history, outlook = state.study, now.history, now.outlook
    if state.closed_on or len(state.batches) < study.batches or not state.window_closed.all():
        return None
    longer = problem._replace(batches=study.batches + 1)
    offers = decide(longer, history._replace(risk_taken=0.0), new_streams(0)).offers
    so_far, more = outlook.liability.completes, (offers * outlook.yields).sum(axis=1)
    if more.sum() < 1:
        return None
    invited, new = state.by_group(), offers[:, : problem.first_offers].sum(axis=1)
    before = state.targets.forecast_size(so_far, invited)
    after = state.targets.forecast_size(so_far + more, invited + new)
    cost = from_units((offers * (outlook.upfront + outlook.yields * problem.per_complete)).sum())
    what = "invite or follow up" if study.follow_up else "invite"
    risk = ""
    if study.bill_is_uncertain and study.overspend_risk:
        risk = f", at a fresh {100 * study.overspend_risk:g}% risk of overspending"
    amend = command(f"amend(batches={longer.batches})", f"field amend --batches {longer.batches}")
    return (
        f"One more batch would {what} about {offers.sum():,.0f} cases for {cost:,.0f} "
        f"{study.currency}{risk}. It should bring {more.sum():,.0f} completes, and take the "
        f"effective sample from {before:,.0f} to {after:,.0f}. To add it, use {amend}."
    )
