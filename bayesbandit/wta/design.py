"""Lay the terms out as flat arrays, so that one compiled model serves every data set."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.wta.cells import Cells
from bayesbandit.wta.priors import ModelPriors
from bayesbandit.wta.terms import (
    TARGETS,
    Term,
    Units,
    coefficient_name,
    entries,
    terms_of,
    units_of,
)

SCALARS = ("baseline", "effect", "log_midpoint", "jump_logit", "log_steepness")
# The part of a level's Fisher information taken to be its own rather than shared with other
# terms. It shapes only the sampler's coordinates, never the posterior.
OWN_INFORMATION = {"baseline": 0.3, "effect": 0.05, "midpoint": 0.0}


class Arrays(NamedTuple):
    """The model's data. A "free" value is a coordinate that the sampler moves."""

    prior_mean: NDArray[np.float64]  # per scalar
    prior_sd: NDArray[np.float64]
    spread_scale: NDArray[np.float64]  # per pooled term
    fixed_sd: NDArray[np.float64]  # per other term
    free_term: NDArray[np.int64]  # per free value: its place among spreads, then fixed sds
    free_block: NDArray[np.int64]  # and the coefficient that closes its zero-sum block
    free_coefficient: NDArray[np.int64]
    information: NDArray[np.float64]
    closing: NDArray[np.int64]  # per coefficient: the one that closes its block
    balance: NDArray[np.float64]  # and how much of the block's sum it gives back
    entry_slot: NDArray[np.int64]  # per entry: target × cells + cell
    entry_coefficient: NDArray[np.int64]
    entry_weight: NDArray[np.float64]
    paid: NDArray[np.float64]  # per cell
    log_amount: NDArray[np.float64]
    trials: NDArray[np.int64]
    completes: NDArray[np.int64]


@dataclass(frozen=True)
class Design:
    """What was asked for, ready for PyMC."""

    arrays: Arrays
    spread_names: list[str]
    coefficient_names: list[str]


def amount_arrays(rows: pd.DataFrame, units: Units) -> tuple[NDArray[Any], NDArray[Any]]:
    """Whether each row is paid, and the log of its amount over the largest one tested."""
    amount = rows.amount.to_numpy(dtype=float)
    return (amount > 0).astype(float), np.log(np.where(amount > 0, amount / units.top, 1.0))


def design_of(cells: Cells, priors: ModelPriors) -> Design:
    table, units = cells.table, units_of(cells)
    terms = sorted(terms_of(cells, priors), key=lambda term: not term.pooled)
    rate = (table.completes.sum() + 1) / (table.trials.sum() + 2)
    precision = table.trials.to_numpy() * rate * (1 - rate)
    levels, found, start = [], [], 0
    for place, term in enumerate(terms):
        own, touched = _lay_out(term, table, units, precision)
        levels.append(own.assign(term=place, closing=own.closing + start))
        slot = touched.row + TARGETS.index(term.target) * len(table)
        found.append(touched.assign(slot=slot, coefficient=touched.coefficient + start))
        start += len(own)
    every, entry = pd.concat(levels, ignore_index=True), pd.concat(found)
    entry = entry[(every.members > 1).to_numpy()[entry.coefficient] | (entry.level == "slope")]
    free = every[every.free]
    paid, log_amount = amount_arrays(table, units)
    midpoint = np.log(units.typical / units.top)
    p = priors
    columns = Arrays(
        prior_mean=np.array([p.baseline_mean, p.effect_mean, midpoint, p.jump_mean, 0]),
        prior_sd=np.array([p.baseline_sd, p.effect_sd, p.midpoint_sd, p.jump_sd, p.steepness_sd]),
        spread_scale=np.array([term.scale for term in terms if term.pooled]),
        fixed_sd=np.array([term.scale for term in terms if not term.pooled]),
        free_term=free.term.to_numpy(np.int64),
        free_block=free.closing.to_numpy(np.int64),
        free_coefficient=free.index.to_numpy(np.int64),
        information=free.information.to_numpy(float),
        closing=every.closing.to_numpy(np.int64),
        balance=every.balance.to_numpy(float),
        entry_slot=entry.slot.to_numpy(np.int64),
        entry_coefficient=entry.coefficient.to_numpy(np.int64),
        entry_weight=entry.weight.to_numpy(float),
        paid=paid,
        log_amount=log_amount,
        trials=table.trials.to_numpy(np.int64),
        completes=table.completes.to_numpy(np.int64),
    )
    return Design(columns, [term.name for term in terms if term.pooled], every.name.tolist())


def _lay_out(
    term: Term, table: pd.DataFrame, units: Units, precision: NDArray[np.float64]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A term's coefficients, and its entries numbered by them.

    A block of n coefficients that sum to zero has n − 1 free values. A Householder reflection
    maps one to the other: each coefficient is its free value (none for the last) plus `balance`
    times the sum of the block's free values.
    """
    touched = entries(term, table, units)
    touched = touched.assign(information=precision[touched.row] * touched.weight**2)
    by_level = touched.groupby(["block", "level"])
    own = by_level.information.sum().reset_index()
    block = own.assign(place=own.index).groupby("block")
    members, closing = block.place.transform("size"), block.place.transform("last")
    is_last, is_slope = own.index == closing, term.across in units.standard
    root = np.sqrt(members)
    own = own.assign(
        name=[coefficient_name(term, *key) for key in zip(own.block, own.level, strict=True)],
        members=members,
        closing=closing,
        free=~is_last | is_slope,
        balance=0.0 if is_slope else np.where(is_last, -1 / root, -1 / (members + root)),
        information=own.information * OWN_INFORMATION[term.target],
    )
    return own, touched.assign(coefficient=by_level.ngroup())
