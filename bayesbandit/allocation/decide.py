"""Decide a batch. The field and the planner both call exactly this."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel, thin
from bayesbandit.allocation.history import History
from bayesbandit.allocation.households import HomeDraw, draw_homes, home_chances, safe_part
from bayesbandit.allocation.pools import (
    chances_of,
    pool_sizes,
    rounding_margin,
    whole_offers,
    with_whole_totals,
)
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.risk import risk_of
from bayesbandit.allocation.rules import cheaper, proposal
from bayesbandit.allocation.situation import Situation, situation_of
from bayesbandit.allocation.supply import cheapest_offers, cost_of
from bayesbandit.bandits.streams import Stream, uniform

_EARLY_RISK = 0.1  # of the overspend risk, for all batches but the last together
# If the cheapest batch is this likely to overspend, no other is looked for. Short of that, a dearer
# batch can be the safer one, because the cost of a prepaid gift is certain.
_HOPELESS = 0.999


class Batch(NamedTuple):
    """A decision. Within a pool, cases take the offers in random order, unless `homes` says."""

    offers: Floats  # (group, offer): whole numbers
    selection: Floats  # (group, pool): a waiting case's chance of getting an offer
    probabilities: Floats  # (group, offer): and then its chance of each
    risk: float  # the chance of overspending, should no more be done than must be
    homes: HomeDraw  # empty where every case lives alone


@kernel
def decide(problem: Problem, history: History, stream: Stream) -> Batch:
    """Plan the rest of the study, and release as much of that plan as is due and safe."""
    now = situation_of(problem, history)
    sizes, start = pool_sizes(problem, now), uniform(stream)
    least = cheapest_offers(problem, now.supply, now.supply.released_now * history.uninvited)
    wanted = proposal(problem, now, stream)
    allowed_risk = _allowed_risk(problem, now, wanted)

    # Bisect for the largest part of the proposal that is safe. A release goes out even if none is.
    safe_batch, its_risk = least, _risk_once_whole(problem, now, least, sizes, start)
    safe, unsafe, part = 0.0, 1.0, 1.0
    for _ in range(0 if its_risk > _HOPELESS else 24):
        batch = cheaper(problem, now, wanted, part)
        risk = _risk_once_whole(problem, now, batch, sizes, start)
        if risk <= allowed_risk:
            safe_batch, safe, its_risk = batch, part, risk
        else:
            unsafe = part
        if unsafe - safe < 1e-3 * unsafe:
            break
        part = (safe + unsafe) / 2

    if len(history.homes.pool):
        return _by_household(problem, now, least, safe_batch, sizes, allowed_risk, stream)
    selection, chances = chances_of(problem, safe_batch, sizes)
    offers = whole_offers(problem, with_whole_totals(problem, safe_batch, sizes, start), stream)
    nobody = HomeDraw(np.zeros(0, np.int64), np.zeros((0, 0)))
    return Batch(offers, selection, chances, its_risk * offers.any(), nobody)


@kernel
def _allowed_risk(problem: Problem, now: Situation, wanted: Floats) -> float:
    """The batches' risks add up to the study's. Most is kept for the last, which needs it."""
    unused = max(problem.risk - now.history.risk_taken, 0.0)
    batches_after = now.supply.batches_left - 1
    if batches_after == 0:
        return unused
    share = _EARLY_RISK / batches_after
    if now.supply.released_now > 0 and now.outlook.free > 0:
        # A release cannot be put off, so one that takes much of the money gets more of the risk.
        of_the_money = cost_of(problem, now.supply, wanted, now.outlook.yields) / now.outlook.free
        share = max(share, min(of_the_money, 1.0) ** 2 / 2)
    return unused * share


@kernel
def _risk_once_whole(
    problem: Problem, now: Situation, batch: Floats, sizes: Floats, start: float
) -> float:
    if len(now.history.homes.pool):
        return risk_of(problem, now, batch, 0.0)  # households are rounded later
    batch = with_whole_totals(problem, batch, sizes, start)
    return risk_of(problem, now, batch, rounding_margin(problem, batch))


@thin
def _by_household(
    problem: Problem,
    now: Situation,
    least: Floats,
    batch: Floats,
    sizes: Floats,
    allowed_risk: float,
    stream: Stream,
) -> Batch:
    homes = now.history.homes
    must = home_chances(problem, homes, *chances_of(problem, least, sizes))
    wanted = home_chances(problem, homes, *chances_of(problem, batch, sizes))
    part, risk = safe_part(problem, now, must, wanted, allowed_risk)
    drawn, offers = draw_homes(problem, homes, must + part * (wanted - must), stream)
    selection, chances = chances_of(problem, least + part * (batch - least), sizes)
    return Batch(offers, selection, chances, risk * offers.any(), drawn)
