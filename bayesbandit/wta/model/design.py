"""Lay the terms out as flat arrays, so that one compiled model serves every data set.

Coefficients that sum to zero are made from one fewer "free" values. Each of those is a standard
normal "raw" value times its term's standard deviation, or "spread" if the data estimate it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayesbandit._util.arrays import Floats, Indices
from bayesbandit.wta.data.cells import Cells, is_follow_up, with_offers_let_pass
from bayesbandit.wta.model.equations import (
    CONTEXT,
    CURVE_POINT,
    EFFECT_PER_BASELINE,
    FOLLOW_UP,
    WAVE_AMOUNT,
    list_shifts,
)
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.model.terms import Term, Units, build_design, choose_terms

type Draws = Floats  # of all chains together, on the last axis
type Params = Floats  # the last axis runs over `ModelData.param_names`

_OFFER_AND_COUNTS = ["amount", "prepaid", "earlier", "trials", "completes"]


class Arrays(NamedTuple):
    """The model's data.

    Whole numbers have 32 bits, as in PyMC. Others would be copied at every step of the sampler.
    """

    prior_mean: Floats  # per scalar
    prior_sd: Floats
    effect_df: Floats  # one number
    spread_scale: Floats  # per pooled term
    fixed_sd: Floats  # per other term
    free_term: Indices  # per free value: its index among spreads, then fixed sds
    free_block: Indices  # and the last coefficient of its zero-sum block
    free_coefficient: Indices
    block_end: Indices  # per coefficient: the last one of its block
    reflection: Floats  # and its weight on the sum of the block's free values
    shift_sizes: NDArray[np.int32]  # per shift of `list_shifts`: how many unique rows it has
    entry_slot: Indices  # per entry of the design matrix: its row, with the shifts end to end
    entry_coefficient: Indices
    entry_weight: Floats
    paid: Floats  # per curve point, as in `Parts`
    log_amount: Floats
    prepaid: Floats
    log_prepaid: Floats
    context: Indices  # per row of `with_offers_let_pass`: its unique row of each kind
    curve_point: Indices
    wave_amount: Indices
    trials: NDArray[np.int32]  # per cell
    completes: NDArray[np.int32]
    follow_ups: Indices  # the cells that are follow-ups


@dataclass(frozen=True)
class ModelData:
    """Cells and priors, laid out for the PyMC model."""

    cells: Cells
    priors: ModelPriors
    arrays: Arrays
    scalars: tuple[str, ...]
    units: Units
    terms: list[Term]  # the pooled ones first
    levels: pd.DataFrame  # a row per coefficient: its `term` by index, and `_zero_sum_layout`

    @property
    def spread_names(self) -> list[str]:
        return [term.name for term in self.terms if term.pooled]

    @property
    def coefficient_names(self) -> list[str]:
        return list(self.levels.name)

    @property
    def param_names(self) -> list[str]:
        """The flat vector of parameters: the scalars, the log spreads and the raw values."""
        return [*self.scalars, *self.spread_names, *self.levels.name[self.levels.free]]

    @property
    def spread_slice(self) -> slice:
        """Where the log spreads are among the parameters."""
        return slice(len(self.scalars), len(self.scalars) + len(self.arrays.spread_scale))

    @property
    def raw_slice(self) -> slice:
        """Where the raw values are among the parameters."""
        return slice(self.spread_slice.stop, None)

    def prior_sds(self, params: Params) -> Floats:
        """The prior standard deviation of each free value, given the spreads in `params`."""
        fixed_sd = self.arrays.fixed_sd
        fixed = np.broadcast_to(fixed_sd, (*params.shape[:-1], len(fixed_sd)))
        by_term = np.concatenate([np.exp(params[..., self.spread_slice]), fixed], axis=-1)
        return by_term[..., self.arrays.free_term]

    def without_outcomes(self) -> Self:
        """The same model with nobody invited, whose posterior is the prior."""
        nobody = np.zeros_like(self.arrays.trials)
        arrays = self.arrays._replace(trials=nobody, completes=nobody)
        return replace(self, arrays=arrays, levels=self.levels.assign(information=0.0))


class Parts(NamedTuple):
    """The promised and prepaid parts of some rows' offers, as `equations.log_odds` takes them."""

    paid: Floats  # 1 where the amount is above zero
    log_amount: Floats  # over the largest one tested; 0 where it is not paid
    prepaid: Floats  # the same two for the prepaid part; empty if there is none
    log_prepaid: Floats

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, units: Units) -> Self:
        arrays = [np.zeros(0)] * 4
        for index, (part, scale) in enumerate(units.scales.items()):
            amount = rows[part].to_numpy(dtype=float)
            arrays[2 * index] = (amount > 0).astype(float)
            arrays[2 * index + 1] = np.log(np.where(amount > 0, amount / scale.top, 1.0))
        return cls(*arrays)


class UniqueRows(NamedTuple):
    """One row for each set of rows that agree on some columns."""

    rows: pd.DataFrame
    inverse: Indices  # for each of the original rows, its index among the unique ones


def find_unique_rows(rows: pd.DataFrame) -> dict[str, UniqueRows]:
    """The unique contexts, curve points and wave-amounts, so that each is worked out only once.

    A panel of 100 groups, 20 waves and 8 amounts has 16,000 cells, but only 800 curve points.
    """
    context = rows.drop(columns=_OFFER_AND_COUNTS, errors="ignore")
    keys = {
        CONTEXT: context.assign(again=is_follow_up(rows)),
        CURVE_POINT: rows.filter(["group", "amount", "prepaid"]),
        WAVE_AMOUNT: rows[["wave", "amount"]],
    }
    found = {}
    for kind, columns in keys.items():
        inverse = columns.groupby(list(columns), sort=False, dropna=False).ngroup()
        first = np.unique(inverse, return_index=True)[1]
        found[kind] = UniqueRows(
            rows.iloc[first].reset_index(drop=True), inverse.to_numpy(np.uint32)
        )
    return found


def follow_up_priors(priors: ModelPriors) -> dict[str, tuple[float, float]]:
    """The prior mean and standard deviation of each scalar that governs follow-ups."""
    normals = [(priors.noticing_mean, priors.noticing_sd), (0.0, priors.second_contact_sd)]
    return dict(zip(FOLLOW_UP, normals, strict=True))


def _scalar_priors(
    cells: Cells, priors: ModelPriors, units: Units
) -> dict[str, tuple[float, float]]:
    """The prior mean and standard deviation of each scalar that these data call for."""
    normals = {"baseline": (priors.baseline_mean, priors.baseline_sd)}
    for prefix, scale in zip(["", "prepaid_"], units.scales.values(), strict=False):
        normals[f"{prefix}effect"] = (priors.effect_mean, priors.effect_sd)
        normals[f"{prefix}log_midpoint"] = (np.log(scale.typical / scale.top), priors.midpoint_sd)
        normals[f"{prefix}jump_logit"] = (priors.jump_mean, priors.jump_sd)
        normals[f"{prefix}log_steepness"] = (0.0, priors.steepness_sd)
    if cells.has_two_parts:
        normals["overlap"] = (priors.overlap_mean, priors.overlap_sd)
    if cells.has_follow_ups:
        normals |= follow_up_priors(priors)
    if priors.link_sd:
        normals[EFFECT_PER_BASELINE] = (0.0, priors.link_sd)
    return normals


def lay_out_model(cells: Cells, priors: ModelPriors) -> ModelData:
    """Choose the model's terms for these cells, and build its arrays."""
    table, rows, units = cells.table, with_offers_let_pass(cells.table), Units.from_cells(cells)
    scalar_priors, unique = _scalar_priors(cells, priors, units), find_unique_rows(rows)
    sizes = {shift: len(unique[shift[1]].rows) for shift in list_shifts(scalar_priors)}
    first_slot = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    terms = sorted(choose_terms(cells, priors), key=lambda term: not term.pooled)
    rate = (table.completes.sum() + 1) / (table.trials.sum() + 2)
    precision = np.pad(table.trials.to_numpy() * rate * (1 - rate), (0, len(rows) - len(table)))

    term_levels, term_entries, start = [], [], 0
    for index, term in enumerate(terms):
        unique_rows, inverse = unique[term.row_kind]
        keys, row, column, weight = build_design(term, unique_rows, units)
        levels = pd.DataFrame(keys, columns=["block", "level"], dtype=str)
        levels["name"] = [term.coefficient_name(*key) for key in keys]
        information = np.bincount(inverse, precision)[row] * weight**2
        levels["information"] = pd.Series(information).groupby(column).sum()
        levels = _zero_sum_layout(levels, is_slope=term.across in units.standard)
        term_levels.append(levels.assign(term=index, block_end=levels.block_end + start))
        entries = {"coefficient": column + start, "weight": weight}
        term_entries += [
            pd.DataFrame(entries | {"slot": row + first_slot[shift]})
            for shift in term.shifts
            if shift in sizes
        ]
        start += len(levels)
    levels, entry = pd.concat(term_levels, ignore_index=True), pd.concat(term_entries)
    # A lone level sums to zero by itself, so it adds nothing.
    entry = entry[((levels.members > 1) | (levels.level == "slope")).to_numpy()[entry.coefficient]]
    free = levels[levels.free]
    arrays = Arrays(
        prior_mean=np.array([mean for mean, _ in scalar_priors.values()]),
        prior_sd=np.array([sd for _, sd in scalar_priors.values()]),
        effect_df=np.array([priors.effect_df]),
        spread_scale=np.array([term.scale for term in terms if term.pooled]),
        fixed_sd=np.array([term.scale for term in terms if not term.pooled]),
        free_term=free.term.to_numpy(np.uint32),
        free_block=free.block_end.to_numpy(np.uint32),
        free_coefficient=free.index.to_numpy(np.uint32),
        block_end=levels.block_end.to_numpy(np.uint32),
        reflection=levels.reflection.to_numpy(float),
        shift_sizes=np.array(list(sizes.values()), np.int32),
        entry_slot=entry.slot.to_numpy(np.uint32),
        entry_coefficient=entry.coefficient.to_numpy(np.uint32),
        entry_weight=entry.weight.to_numpy(float),
        **Parts.from_rows(unique[CURVE_POINT].rows, units)._asdict(),
        context=unique[CONTEXT].inverse,
        curve_point=unique[CURVE_POINT].inverse,
        wave_amount=unique[WAVE_AMOUNT].inverse,
        trials=table.trials.to_numpy(np.int32),
        completes=table.completes.to_numpy(np.int32),
        follow_ups=np.flatnonzero(is_follow_up(table)).astype(np.uint32),
    )
    return ModelData(cells, priors, arrays, tuple(scalar_priors), units, terms, levels)


def _zero_sum_layout(levels: pd.DataFrame, is_slope: bool) -> pd.DataFrame:
    """Add to one term's levels the columns that make each block sum to zero.

    A block of n `members` has n − 1 `free` values. A Householder reflection maps those to its
    coefficients: each is its free value (none for the `block_end`) plus `reflection` times the sum
    of the block's free values. A slope is not constrained.
    """
    by_block = levels.index.to_series().groupby(levels.block)
    members, block_end = by_block.transform("size"), by_block.transform("last")
    is_last, root = levels.index == block_end, np.sqrt(members)
    return levels.assign(
        members=members,
        block_end=block_end,
        free=~is_last | is_slope,
        reflection=0.0 if is_slope else np.where(is_last, -1 / root, -1 / (members + root)),
    )


def expand_zero_sum(free: Floats, levels: pd.DataFrame) -> Floats:
    """Map (row, free value) to (row, coefficient), for whole blocks of `ModelData.levels`."""
    block, is_free = pd.factorize(levels.block_end)[0], levels.free.to_numpy(bool)
    in_block = sparse.eye_array(len(levels), format="csr")[block[is_free]]
    coefficients = levels.reflection.to_numpy(float) * (free @ in_block)[:, block]
    coefficients[:, is_free] += free
    return np.asarray(coefficients)
