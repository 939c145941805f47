"""What a study's status points out, in sentences."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.errors import command
from bayesbandit._util.money import from_units
from bayesbandit._util.names import listing
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.forecast.tail import has_another_pattern
from bayesbandit.allocation.state import DecisionState
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.study.frame_summary import level_names

SHORTFALL = 0.9  # a group is flagged when it can reach no more than this part of its share
CONFLICT_CHANCE = 0.01


def unmet_targets(
    state: StudyState, now: DecisionState, projected: Floats, running: bool
) -> list[str]:
    """The groups, or levels of margins, that will fall short of their share whatever is offered."""
    study, targets, supply = state.study, state.targets, now.supply[0]
    uninvited = now.history.uninvited[0]
    yields, firsts = supply.yields * study.offered, len(study.menu)
    best_first, best_second = yields[:, :firsts].max(axis=1), yields[:, firsts:].max(1, initial=0)
    silent = supply.silent.sum(axis=1) + uninvited * (1 - best_first)
    more = uninvited * best_first + silent * best_second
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


def conflict_with_prior(state: StudyState, now: DecisionState) -> list[str]:
    """Did the prior fail to foresee the count of completes, or their pattern over the cells?"""
    history, posterior, delays = now.history[0], now.forecast.posterior[0], now.forecast.delays[0]
    if not history.age.any() or not state.prior.worth.any():
        return []
    rng = np.random.default_rng(0)
    first_offers = state.study.follows < 0  # a follow-up's completes include latecomers
    followed = history.followed * first_offers
    stayed = history.pending * first_offers
    arrived = np.einsum("bgo,sbo->sgo", stayed, delays.arrived)
    arrived += np.einsum("bgo,sbo->sgo", followed, delays.until_followed)
    trials = (stayed + followed).sum(axis=0).astype(np.int64)
    arrived = (arrived / np.maximum(trials, 1))[rng.choice(len(arrived), 1000, p=delays.chances)]
    chances = arrived.clip(0, 1) * state.prior.possible_waves(1000, 0)
    expected = (trials * chances).sum(axis=(1, 2))
    luck = rng.binomial(trials, chances).sum(axis=(1, 2)) - expected
    foreseen = expected + luck * state.frame.household_size**0.5
    low, high = np.quantile(foreseen, [CONFLICT_CHANCE, 1 - CONFLICT_CHANCE])
    vague = posterior.weights[has_another_pattern(state.prior, posterior.origin)].sum()
    if not low <= (seen := (history.observed * first_offers).sum()) <= high:
        sign = f"it foresaw {low:,.0f} to {high:,.0f} completes so far, and there are {seen:,.0f}"
    elif vague > 0.5:
        sign = "groups or offers compare differently than in past waves"
    else:
        return []
    return [
        f"This wave conflicts with the prior: {sign}. "
        "Check that all outcomes are recorded, and revisit the plan."
    ]


def one_more_batch(state: StudyState, now: DecisionState) -> str | None:
    """What the money that is left after the last window would buy, if anything."""
    study, problem, supply = state.study, now.problem, now.supply[0]
    is_over = len(state.batches) >= study.batches and state.window_closed.all()
    if study.arrivals or state.closed_on or not is_over:
        return None
    longer = replace(problem, schedule=problem.schedule._replace(batches=study.batches + 1))
    afresh = replace(now.history, risk_taken=np.zeros(1))
    offers = decide(longer, afresh, np.random.default_rng(0)).offers[0]
    so_far, more = supply.in_hand, (offers * supply.yields).sum(axis=1)
    if more.sum() < 1:
        return None
    invited, new = state.by_group(), offers[:, : problem.first_offers].sum(axis=1)
    before = state.targets.forecast_size(so_far, invited)
    after = state.targets.forecast_size(so_far + more, invited + new)
    held = problem.reserve * supply.yields * problem.per_complete
    cost = from_units((offers * (supply.costs - held)).sum())
    what = "invite or follow up" if study.follow_up else "invite"
    risk = ""
    if study.bill_is_uncertain and study.overspend_risk:
        risk = f", at a fresh {100 * study.overspend_risk:g}% risk of overspending"
    batches = longer.schedule.batches
    amend = command(f"amend(batches={batches})", f"field amend --batches {batches}")
    return (
        f"One more batch would {what} about {offers.sum():,.0f} cases for {cost:,.0f} "
        f"{study.currency}{risk}. It should bring {more.sum():,.0f} completes, and take the "
        f"effective sample from {before:,.0f} to {after:,.0f}. To add it, use {amend}."
    )
