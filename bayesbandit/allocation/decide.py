"""Decide a batch. The field and the planner both call exactly this."""

from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.outlook import Outlook, outlook_of
from bayesbandit.allocation.problem import History, Problem
from bayesbandit.allocation.risk import cannot_overspend, overspend_chance
from bayesbandit.allocation.rounding import rounded, with_whole_totals
from bayesbandit.allocation.rules import cheaper, proposal
from bayesbandit.numerics.jit import Floats, kernel
from bayesbandit.numerics.streams import Stream

_EARLY_RISK = 0.1  # of the overspend risk, for all batches but the last together


class Batch(NamedTuple):
    """A decision. Within a group, cases take the offers in random order."""

    offers: Floats  # (group, offer): whole numbers
    probabilities: Floats  # (group, offer): an invited case's chance of each offer
    risk: float  # the chance of overspending, should this batch be the last


@kernel
def decide(problem: Problem, history: History, stream: Stream) -> Batch:
    """Plan the rest of the study, and release as much of that plan as is due and safe."""
    outlook = outlook_of(problem, history)
    wanted = proposal(problem, history, outlook, stream)
    allowed_risk = _allowed_risk(problem, history)

    # Bisect for the largest part of the proposal that is safe.
    safe_batch, its_risk = np.zeros(wanted.shape), 0.0
    safe_part, unsafe_part, part = 0.0, 1.0, 1.0
    for _ in range(24):
        batch = cheaper(problem, history, outlook, wanted, part)
        batch = with_whole_totals(batch, history.uninvited)
        risk = _risk_of(problem, outlook, batch)
        if risk <= allowed_risk:
            safe_batch, safe_part = batch, part
            its_risk = risk if batch.sum() > 0 else 0.0
        else:
            unsafe_part = part
        if unsafe_part - safe_part < 1e-3 * unsafe_part:
            break
        part = (safe_part + unsafe_part) / 2

    offers = rounded(problem, safe_batch, stream)
    return Batch(offers, _probabilities(problem, safe_batch), its_risk)


@kernel
def _allowed_risk(problem: Problem, history: History) -> float:
    """The batches' risks add up to the study's. Most is kept for the last, which needs it."""
    unused = max(problem.risk - history.risk_taken, 0.0)
    batches_after = problem.batches - len(history.age) - 1
    return unused * _EARLY_RISK / batches_after if batches_after else unused


@kernel
def _risk_of(problem: Problem, outlook: Outlook, batch: Floats) -> float:
    """The chance of overspending with a batch that has yet to be rounded."""
    if cannot_overspend(problem, outlook, batch):
        return 0.0
    if problem.risk == 0 or not problem.per_complete.any():
        return 1.0  # rounding alone must never pass the budget
    return overspend_chance(problem, outlook, batch)


@kernel
def _probabilities(problem: Problem, batch: Floats) -> Floats:
    """Each offer's share of a group's invitations; even shares where there are none."""
    table = np.zeros(batch.shape)
    for group in range(batch.shape[0]):
        planned, on_menu = batch[group].sum(), problem.menu[group].sum()
        for offer in range(batch.shape[1]):
            even = problem.menu[group, offer] / on_menu
            table[group, offer] = batch[group, offer] / planned if planned > 0 else even
    return table
