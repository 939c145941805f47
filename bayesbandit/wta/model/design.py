"""Lay the terms out as flat arrays, so that one compiled model serves every data set.

Coefficients that sum to zero are made from one fewer "free" values. Each of those is a standard
normal "raw" value times its term's standard deviation. A "point" is one value for every unknown.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Indices
from bayesbandit.wta.data.cells import Cells, is_follow_up, with_offers_let_pass
from bayesbandit.wta.model.equations import (
    ARM,
    CURVE,
    CURVE_POINT,
    FOLLOW_UP,
    LINK,
    ONE_PART,
    SETTING,
    TARGETS,
    TWO_PARTS,
    shifts_of,
)
from bayesbandit.wta.model.patterns import kind_for, patterns_of, shifts_by
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.model.terms import Term, Units, coefficient_name, entries, terms_of, units_of
from bayesbandit.wta.sampler.knots import Knots, knots_of

type Draws = Floats  # of all chains together, on the last axis
type Points = Floats  # the last axis runs over `ModelData.point_names`

# The part of a level's Fisher information taken to be its own rather than shared with other
# terms. It is a first guess for the sampler's coordinates, and never shapes the posterior.
_OWN_INFORMATION = dict.fromkeys(TARGETS, 0.05) | {"baseline": 0.3, "midpoint": 0.0}


class Arrays(NamedTuple):
    """The model's data.

    Whole numbers have 32 bits, as in PyMC. Others would be copied at every step of the sampler.
    """

    prior_mean: Floats  # per scalar
    prior_sd: Floats
    effect_df: Floats  # one number
    spread_scale: Floats  # per pooled term
    fixed_sd: Floats  # per other term
    free_term: Indices  # per free value: its place among spreads, then fixed sds
    free_block: Indices  # and the coefficient that closes its zero-sum block
    free_coefficient: Indices
    closing: Indices  # per coefficient: the one that closes its block
    balance: Floats  # and how much of the block's sum it gives back
    shift_sizes: NDArray[np.int32]  # per shift of `shifts_of`: how many patterns it has
    entry_slot: Indices  # per entry: its place among the shifts, laid end to end
    entry_coefficient: Indices
    entry_weight: Floats
    paid: Floats  # per curve point, as in `Parts`
    log_amount: Floats
    prepaid: Floats
    log_prepaid: Floats
    setting: Indices  # per row of `with_offers_let_pass`: its pattern of each kind
    curve_point: Indices
    arm: Indices
    trials: NDArray[np.int32]  # per cell
    completes: NDArray[np.int32]
    follow_ups: Indices  # the places of those cells


@dataclass(frozen=True)
class ModelData:
    """What was asked for, ready for PyMC."""

    cells: Cells
    priors: ModelPriors
    arrays: Arrays
    knots: Knots
    information: Floats  # a guess for each free value, as in `Coordinates`
    scalars: tuple[str, ...]
    spread_names: list[str]
    coefficient_names: list[str]
    units: Units
    terms: list[Term]  # the pooled ones first
    levels: pd.DataFrame  # a row per coefficient: its `term` by place, block, level, and if `free`

    @property
    def point_names(self) -> list[str]:
        """What a point of the model holds: the scalars, the log spreads and the raw values."""
        return [*self.scalars, *self.spread_names, *self.levels.name[self.levels.free]]

    @property
    def curve_size(self) -> int:
        """How many scalars shape the curves of the offer's parts."""
        return len(CURVE) * len(self.units.scales)

    @property
    def curve_places(self) -> slice:
        """Where those are in a point. They follow the baseline."""
        return slice(1, 1 + self.curve_size)

    @property
    def spread_places(self) -> slice:
        """And the log spreads."""
        return slice(len(self.scalars), len(self.scalars) + len(self.spread_names))

    @property
    def raw_places(self) -> slice:
        """And the raw values. Times its `prior_sds`, each is a free value."""
        return slice(self.spread_places.stop, None)

    def scalars_at(self, points: Points) -> dict[str, Floats]:
        """A view of each scalar at these points, with a last axis of length one."""
        return {name: points[..., place, None] for place, name in enumerate(self.scalars)}

    def prior_sds(self, points: Points) -> Floats:
        """The standard deviation of each free value, at these points."""
        fixed = np.broadcast_to(
            self.arrays.fixed_sd, (*points.shape[:-1], len(self.arrays.fixed_sd))
        )
        by_term = np.concatenate([np.exp(points[..., self.spread_places]), fixed], axis=-1)
        return by_term[..., self.arrays.free_term]


class Parts(NamedTuple):
    """Rows' offers, as the model takes them."""

    paid: Floats  # 1 where the amount is above zero
    log_amount: Floats  # over the largest one tested; 0 where it is not paid
    prepaid: Floats  # the same two for the prepaid part; empty if there is none
    log_prepaid: Floats


def parts_of(rows: pd.DataFrame, units: Units) -> Parts:
    arrays = [np.zeros(0)] * 4
    for place, (part, scale) in enumerate(units.scales.items()):
        amount = rows[part].to_numpy(dtype=float)
        arrays[2 * place] = (amount > 0).astype(float)
        arrays[2 * place + 1] = np.log(np.where(amount > 0, amount / scale.top, 1.0))
    return Parts(*arrays)


def follow_up_priors(priors: ModelPriors) -> dict[str, tuple[float, float]]:
    normals = [(priors.noticing_mean, priors.noticing_sd), (0.0, priors.second_contact_sd)]
    return dict(zip(FOLLOW_UP, normals, strict=True))


def _scalar_priors(priors: ModelPriors, units: Units) -> dict[str, tuple[float, float]]:
    """Each scalar's prior mean and standard deviation."""
    normals = [(priors.baseline_mean, priors.baseline_sd)]
    for scale in units.scales.values():
        normals += [
            (priors.effect_mean, priors.effect_sd),
            (np.log(scale.typical / scale.top), priors.midpoint_sd),
            (priors.jump_mean, priors.jump_sd),
            (0.0, priors.steepness_sd),
        ]
    if "prepaid" not in units.scales:
        return dict(zip(ONE_PART, normals, strict=True))
    return dict(zip(TWO_PARTS, [*normals, (priors.overlap_mean, priors.overlap_sd)], strict=True))


def model_data_of(cells: Cells, priors: ModelPriors) -> ModelData:
    table, rows, units = cells.table, with_offers_let_pass(cells.table), units_of(cells)
    scalar_priors = _scalar_priors(priors, units)
    scalar_priors |= follow_up_priors(priors) if cells.has_follow_ups else {}
    scalar_priors |= {LINK: (0.0, priors.link_sd)} if priors.link_sd else {}
    patterns = patterns_of(rows)
    sizes = {shift: len(patterns[shift[1]].examples) for shift in shifts_of(scalar_priors)}
    first_slot = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    terms = sorted(terms_of(cells, priors), key=lambda term: not term.pooled)
    rate = (table.completes.sum() + 1) / (table.trials.sum() + 2)
    precision = np.pad(table.trials.to_numpy() * rate * (1 - rate), (0, len(rows) - len(table)))
    levels, found, start = [], [], 0
    for place, term in enumerate(terms):
        examples, of_row = patterns[kind_for(term)]
        own, touched = _lay_out(term, examples, units, np.bincount(of_row, precision))
        levels.append(own.assign(term=place, closing=own.closing + start))
        found += [
            touched.assign(
                slot=touched.row + first_slot[shift], coefficient=touched.coefficient + start
            )
            for shift in shifts_by(term)
            if shift in sizes
        ]
        start += len(own)
    every, entry = pd.concat(levels, ignore_index=True), pd.concat(found)
    entry = entry[(every.members > 1).to_numpy()[entry.coefficient] | (entry.level == "slope")]
    free = every[every.free]
    arrays = Arrays(
        prior_mean=np.array([mean for mean, _ in scalar_priors.values()]),
        prior_sd=np.array([sd for _, sd in scalar_priors.values()]),
        effect_df=np.array([priors.effect_df]),
        spread_scale=np.array([term.scale for term in terms if term.pooled]),
        fixed_sd=np.array([term.scale for term in terms if not term.pooled]),
        free_term=free.term.to_numpy(np.uint32),
        free_block=free.closing.to_numpy(np.uint32),
        free_coefficient=free.index.to_numpy(np.uint32),
        closing=every.closing.to_numpy(np.uint32),
        balance=every.balance.to_numpy(float),
        shift_sizes=np.array(list(sizes.values()), np.int32),
        entry_slot=entry.slot.to_numpy(np.uint32),
        entry_coefficient=entry.coefficient.to_numpy(np.uint32),
        entry_weight=entry.weight.to_numpy(float),
        **parts_of(patterns[CURVE_POINT].examples, units)._asdict(),
        setting=patterns[SETTING].of_row,
        curve_point=patterns[CURVE_POINT].of_row,
        arm=patterns[ARM].of_row,
        trials=table.trials.to_numpy(np.int32),
        completes=table.completes.to_numpy(np.int32),
        follow_ups=np.flatnonzero(is_follow_up(table)).astype(np.uint32),
    )
    spread_names = [term.name for term in terms if term.pooled]
    return ModelData(
        cells,
        priors,
        arrays,
        knots_of(terms, every, units),
        free.information.to_numpy(float),
        tuple(scalar_priors),
        spread_names,
        every.name.tolist(),
        units,
        terms,
        every,
    )


def _lay_out(
    term: Term, table: pd.DataFrame, units: Units, precision: Floats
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
        information=own.information * _OWN_INFORMATION[term.target],
    )
    return own, touched.assign(coefficient=by_level.ngroup())
