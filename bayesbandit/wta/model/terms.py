"""The model's terms: what may move the baseline, the effect or the midpoint, and by how much."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.wta.data.cells import Cells, covariate, factor, is_follow_up
from bayesbandit.wta.model.equations import (
    CONTEXT,
    CURVE_POINT,
    EFFECT_PER_BASELINE,
    TARGETS,
    WAVE_AMOUNT,
    Shift,
)
from bayesbandit.wta.model.priors import ModelPriors

MAX_KNOTS = 12
_LARGE_CLUSTER = 5  # in people: smaller ones cannot show a separate effect of money
KNOTS = {"knot": "amount", "prepaid knot": "prepaid"}  # and the part that each stands for


@dataclass(frozen=True)
class Term:
    """A set of exchangeable coefficients.

    The coefficients sum to zero across the levels of `across`, separately for each level of
    `within`. That keeps them from trading off against the terms above them.
    """

    target: str  # one of `equations.TARGETS`
    label: str
    scale: float
    pooled: bool  # whether the data estimate the scale
    across: str
    within: str | None = None

    @property
    def keys(self) -> list[str]:
        """The columns that its levels depend on: any `within`, and `across`."""
        return [key for key in (self.within, self.across) if key]

    @property
    def is_by_amount(self) -> bool:
        """Whether its levels are the knots: the amounts where response may leave the curve."""
        return self.across in KNOTS

    @property
    def name(self) -> str:
        return f"{self.target} by {self.label}"

    @property
    def row_kind(self) -> str:
        """The kind of unique row on which it is constant: context, curve point or wave-amount."""
        if KNOTS.keys() & self.keys:
            return WAVE_AMOUNT if "wave" in self.keys else CURVE_POINT
        return CURVE_POINT if self.target == "midpoint" else CONTEXT

    @property
    def shifts(self) -> list[Shift]:
        """The shifts that its coefficients are added to."""
        shift = (TARGETS[self.target], self.row_kind)
        is_group_baseline = (
            self.target == "baseline" and self.across.startswith("group") and not self.within
        )
        return [shift, (EFFECT_PER_BASELINE, CONTEXT)] if is_group_baseline else [shift]

    def coefficient_name(self, block: str, level: str) -> str:
        labels = [label.replace("|", "||") for label in (block, level) if label]  # no two alike
        return f"{self.name} [{' | '.join(labels)}]"


# Moves each amount along the curve, which lets response step up sharply as at a threshold.
THRESHOLD = Term("midpoint", "amount", scale=0, pooled=True, across="knot")


def choose_terms(cells: Cells, priors: ModelPriors) -> list[Term]:
    """List the terms that these data call for."""
    terms, has_groups = [], len(cells.levels("group")) > 1
    for name in cells.factors:
        column, label = factor(name), f"group column {name}"
        terms += [
            Term("baseline", label, priors.group_spread, True, column),
            Term("effect", label, priors.group_effect_spread, True, column),
            Term("midpoint", label, priors.group_midpoint_spread, True, column),
        ]
    if not cells.factors:
        # These have no coefficients, but give a forecast for a new group its width.
        terms += [
            Term("baseline", "group", priors.group_spread, True, "group"),
            Term("effect", "group", priors.group_effect_spread, True, "group"),
        ]
    for target, scale in [("baseline", priors.wave_spread), ("effect", priors.wave_effect_spread)]:
        terms.append(Term(target, "wave", scale, True, "wave"))
        if len(cells.factors) > 1:
            terms.append(Term(target, "group", priors.interaction_spread, True, "group"))
        if has_groups:
            scale = priors.interaction_spread
            terms.append(Term(target, "group and wave", scale, True, "wave", "group"))
    terms += [
        Term("baseline", "amount", priors.amount_spread, True, "knot"),
        Term("baseline", "amount and wave", priors.arm_spread, True, "wave", "knot"),
    ]
    if priors.shape_spread:
        terms.append(replace(THRESHOLD, scale=priors.shape_spread))
    if has_groups:
        terms.append(Term("baseline", "amount and group", priors.arm_spread, True, "group", "knot"))
    for name in cells.covariates:
        column, label = covariate(name), f"covariate {name}"
        terms += [
            Term("baseline", label, priors.covariate_sd, False, column),
            Term("effect", label, priors.covariate_effect_spread, True, column),
        ]
    if len(cells.levels("timing")) > 1:
        terms.append(Term("effect", "timing", priors.timing_sd, False, "timing"))
    if cells.levels("batch"):
        # Not pooled: shrinking drift would hand part of it to the offers that shifted with it.
        terms.append(Term("baseline", "batch", priors.batch_sd, False, "batch", "wave"))
    if cells.cluster_name:
        terms.append(Term("baseline", "cluster", priors.cluster_spread, True, "cluster", "wave"))
        clusters = cells.table[cells.table.cluster != ""].groupby(["wave", "cluster"]).trials.sum()
        if clusters.mean() >= _LARGE_CLUSTER:
            scale = priors.cluster_effect_spread
            terms.append(Term("effect", "cluster", scale, True, "cluster", "wave"))
    if cells.has_two_parts:
        # Whatever may change the effect of a promise may change that of a gift.
        of_a_promise = [t for t in terms if t.target == "effect" and t.across != "cluster"]
        terms += [replace(term, target="prepaid effect") for term in of_a_promise]
        terms.append(Term("baseline", "prepaid amount", priors.amount_spread, True, "prepaid knot"))
    if cells.has_follow_ups:
        terms.append(Term("second contact", "wave", priors.interaction_spread, True, "wave"))
    return terms


@dataclass(frozen=True)
class Scale:
    """The amounts tested for one part of the offer."""

    top: float
    typical: float
    knots: Floats  # where the response may leave the smooth curve

    @classmethod
    def from_amounts(cls, amounts: pd.Series) -> Self:
        paid = np.unique(amounts[amounts > 0]) if amounts.any() else np.ones(1)
        chosen = np.unique(np.linspace(0, len(paid) - 1, MAX_KNOTS).round().astype(int))
        return cls(float(paid[-1]), float(np.median(paid)), paid[chosen])


@dataclass(frozen=True)
class Units:
    """Units taken from the data, which make the model the same in any currency."""

    scales: dict[str, Scale]  # of "amount", and of "prepaid" if the data have it
    standard: dict[str, tuple[float, float]]  # each numeric covariate's mean and sd

    @classmethod
    def from_cells(cls, cells: Cells) -> Self:
        table, standard = cells.table, {}
        for column in filter(cells.is_numeric, map(covariate, cells.covariates)):
            mean = np.average(table[column], weights=table.trials)
            sd = np.average((table[column] - mean) ** 2, weights=table.trials) ** 0.5
            standard[column] = (float(mean), float(sd) if table[column].nunique() > 1 else 1.0)
        scales = {part: Scale.from_amounts(table[part]) for part in KNOTS.values() if part in table}
        return cls(scales, standard)


class TermDesign(NamedTuple):
    """One term's sparse design matrix at some rows."""

    keys: list[tuple[str, str]]  # per column, in order: its block and level
    row: Ints  # per entry
    column: Ints
    weight: Floats


def build_design(term: Term, rows: pd.DataFrame, units: Units) -> TermDesign:
    """Find the levels of a term that each row touches, for fitting and prediction alike."""
    row, weight = np.arange(len(rows)), np.ones(len(rows))
    labels: dict[str | None, Any] = {None: ""}
    for knot in KNOTS.keys() & term.keys:
        # An amount between two knots takes a share of each; zero has a knot to itself.
        amount, knots = rows[KNOTS[knot]].to_numpy(), units.scales[KNOTS[knot]].knots
        logs = np.log(np.maximum(amount, knots[0]))
        position = np.interp(logs, np.log(knots), np.arange(1.0, len(knots) + 1))
        lower, share = np.divmod(np.where(amount > 0, position.round(9), 0), 1)
        row, weight = np.tile(row, 2), np.concatenate([1 - share, share])
        labels[knot] = np.concatenate([lower, lower + 1]).astype(int).astype(str)
    if term.across in units.standard:
        mean, sd = units.standard[term.across]
        weight = (rows[term.across].to_numpy(dtype=float) - mean) / sd
        labels[term.across] = "slope"
    block, level = (
        labels[key] if key in labels else rows[key].to_numpy()[row]
        for key in (term.within, term.across)
    )
    if term.across == "batch":  # follow-ups drift by themselves: some batches hold nothing else
        block = np.where(is_follow_up(rows), block + ", follow-ups", block)
    used = (level != "") & ((weight != 0) | (term.across in units.standard))
    (in_block, blocks), (in_level, levels) = (
        pd.factorize(np.broadcast_to(label, row.shape)[used], sort=True) for label in (block, level)
    )
    codes, column = np.unique(in_block * len(levels) + in_level, return_inverse=True)
    keys = [(str(blocks[code // len(levels)]), str(levels[code % len(levels)])) for code in codes]
    return TermDesign(keys, row[used], column, weight[used])
