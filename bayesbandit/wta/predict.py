"""Response rates from posterior draws, for rows the data did or did not contain."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from bayesbandit.errors import InputError, fold, listing, number, position
from bayesbandit.tables.values import JOIN
from bayesbandit.wta.cells import Cells, covariate, factor
from bayesbandit.wta.design import SCALARS, amount_arrays
from bayesbandit.wta.equations import log_odds
from bayesbandit.wta.priors import ModelPriors
from bayesbandit.wta.terms import TARGETS, Term, coefficient_name, entries, terms_of, units_of

NEW_WAVE = "\0new"  # no label in a file can be this
MAX_PROFILES = 64
_ROWS_AT_ONCE = 1_000


class Predictor:
    """Evaluates the model at any rows. A level it has not seen is drawn from its term's pool."""

    def __init__(self, posterior: xr.Dataset, cells: Cells, priors: ModelPriors, seed: int) -> None:
        self.cells, self.seed, self.units = cells, seed, units_of(cells)
        self.terms = terms_of(cells, priors)
        self.shape = posterior.baseline.shape
        self.scalars = [posterior[name].values.ravel() for name in SCALARS]
        size = len(self.scalars[0])
        self.spreads = dict(
            zip(posterior.term.values, posterior.spread.values.reshape(size, -1).T, strict=True)
        )
        values = posterior.coefficient.values.reshape(size, -1).T
        self.coefficients = dict(zip(posterior.level.values, values, strict=True))
        self.block_sizes = {
            term: Counter(
                entries(term, cells.table, self.units).drop_duplicates(["block", "level"]).block
            )
            for term in self.terms
        }

    def _coefficient(self, term: Term, block: str, level: str) -> NDArray[np.float64]:
        name = coefficient_name(term, block, level)
        if name in self.coefficients:
            return np.asarray(self.coefficients[name])
        # Seen levels sum to zero, so the pool's own centre is uncertain by sd / √n as well.
        seen = self.block_sizes[term][block]
        sd = self.spreads[term.name] if term.pooled else term.scale
        # Seeding by name keeps draw k the same wave from one call to the next.
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])
        noise = np.random.default_rng([self.seed, key]).standard_normal(len(self.scalars[0]))
        return np.asarray(sd * np.sqrt(1 + (1 / seen if seen else 0)) * noise)

    def rates(self, rows: pd.DataFrame) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Rates as (row, draw), a slice of the rows at a time so that memory stays flat."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            yield part, self._rates(rows.iloc[part])

    def _rates(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        predictors = [np.tile(scalar, (len(rows), 1)) for scalar in self.scalars[:3]]
        for term in self.terms:
            found = entries(term, rows, self.units)
            if len(found):
                level, keys = pd.MultiIndex.from_frame(found[["block", "level"]]).factorize()
                weights = sparse.csr_array(
                    (found.weight, (found.row, level)), (len(rows), len(keys))
                )
                values = np.array([self._coefficient(term, *key) for key in keys])
                predictors[TARGETS.index(term.target)] += weights @ values
        paid, log_amount = (column[:, None] for column in amount_arrays(rows, self.units))
        return np.asarray(expit(log_odds(np, paid, log_amount, *predictors, *self.scalars[3:])))

    def curves(
        self, groups: list[str], amounts: list[float], at: Mapping[str, Any], new_wave: bool
    ) -> xr.DataArray:
        """Each group's rates, averaged over whatever `at` leaves open."""
        fixed = fixed_columns(self.cells, at) | ({"wave": NEW_WAVE} if new_wave else {})
        profiles = [self._profiles(g, fixed).assign(place=n) for n, g in enumerate(groups)]
        menu = pd.DataFrame({"amount": amounts, "step": range(len(amounts))})
        rows = pd.concat(profiles).merge(menu, how="cross")
        rows.loc[rows.amount == 0, "timing"] = ""
        slot, share = (rows.place * len(amounts) + rows.step).to_numpy(), rows.share.to_numpy()
        total = np.zeros((len(groups) * len(amounts), len(self.scalars[0])))
        for part, rates in self.rates(rows):
            slots, within = np.unique(slot[part], return_inverse=True)
            total[slots] += sparse.csr_array((share[part], (within, range(len(rates))))) @ rates
        return xr.DataArray(
            total.T.reshape(*self.shape, len(groups), len(amounts)),
            dims=("chain", "draw", "group", "amount"),
            coords={
                "chain": np.arange(self.shape[0]),
                "draw": np.arange(self.shape[1]),
                "group": groups,
                "amount": amounts,
            },
            name="rate",
        )

    def _profiles(self, group: str, fixed: dict[str, Any]) -> pd.DataFrame:
        """The mix of waves, covariates and timings to average a group over."""
        table = self.cells.table
        own = table[table.group == group]
        columns = ["wave", *map(covariate, self.cells.covariates)]
        people = (own if len(own) else table).assign(**fixed).groupby(columns).trials.sum()
        if len(people) > MAX_PROFILES:
            steps = (np.arange(MAX_PROFILES) + 0.5) / MAX_PROFILES * people.sum()
            picks, counts = np.unique(np.searchsorted(people.cumsum(), steps), return_counts=True)
            people = pd.Series(counts, people.index[picks])
        paid = table[table.amount > 0] if table.amount.any() else table
        timings = paid.assign(**fixed).groupby("timing").trials.sum()
        mix = (people / people.sum()).reset_index(name="share")
        mix = mix.merge((timings / timings.sum()).reset_index(name="part"), how="cross")
        names = list(map(factor, self.cells.factors))
        parts = own[names].iloc[0].to_dict() if len(own) else self._parts(group, names)
        return mix.assign(share=mix.share * mix.part, group=group, batch="", **parts)

    def _parts(self, group: str, names: list[str]) -> dict[str, str]:
        """Split a new group's label, so that it borrows from the groups it shares a part with."""
        parts = group.split(JOIN) if len(names) > 1 else [group] * len(names)
        if len(parts) != len(names):
            raise InputError(
                f"A group is written {JOIN.join(self.cells.factors)!r}, not {group!r}."
            )
        known = {(name, fold(level)): level for name in names for level in self.cells.levels(name)}
        return {n: known.get((n, fold(p)), p) for n, p in zip(names, parts, strict=True)}


def fixed_columns(cells: Cells, at: Mapping[str, Any]) -> dict[str, Any]:
    """Check ``at=`` against the data, and key it by the cells' own columns."""
    names = [*cells.covariates, *(["timing"] if cells.levels("timing") else [])]
    fixed: dict[str, Any] = {}
    for given, value in at.items():
        place = position(given, names, "setting in at=")
        column = covariate(names[place]) if place < len(cells.covariates) else "timing"
        if cells.is_numeric(column):
            fixed[column] = number(value, names[place])
        else:
            levels = cells.levels(column)
            fixed[column] = levels[position(value, levels, f"{names[place]} in these data:")]
    return fixed


def group_labels(cells: Cells, groups: list[str] | None, new_groups: list[str]) -> list[str]:
    """The groups asked for: fitted ones by name, and new ones only when called new."""
    known = cells.levels("group")
    if clash := [group for group in new_groups if fold(group) in map(fold, known)]:
        raise InputError(f"{listing(clash)} is in the data, so it is not a new group.")
    if groups is not None:
        try:
            known = [known[position(group, known, "group")] for group in groups]
        except InputError as error:
            raise InputError(f"{error} To forecast an unseen group, use new_groups.") from None
    if not known + new_groups:
        raise InputError("Ask for at least one group.")
    return list(dict.fromkeys(known + new_groups))
