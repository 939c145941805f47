"""Response rates from posterior draws, for rows the data did or did not contain."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit.study.groups import Group, label
from bayesbandit.wta.data.cells import (
    FIRST_OFFER,
    covariate,
    factor,
    is_follow_up,
    with_offers_let_pass,
)
from bayesbandit.wta.model.design import (
    Draws,
    ModelData,
    Parts,
    UniqueRows,
    find_unique_rows,
    follow_up_priors,
)
from bayesbandit.wta.model.equations import (
    CONTEXT,
    CURVE_POINT,
    TARGETS,
    Shift,
    follow_up_log_odds,
    inverse_logit,
    log_odds,
)
from bayesbandit.wta.model.terms import Term, build_design
from bayesbandit.wta.model.variables import flatten_terms

NEW_WAVE = "\0new"  # no label in a file can be this
ALL_CLUSTERS = "\0all"  # stands for the population that the clusters were drawn from
_NORMAL_NODES = np.polynomial.hermite_e.hermegauss(11)  # for averaging over clusters
_MOST_PROFILES = 64
_RATES_AT_ONCE = 400_000  # few enough to stay in the processor's cache


class _Design(NamedTuple):
    """Which coefficients some rows need."""

    unique: dict[str, UniqueRows]
    offers: Parts  # per curve point
    # For each shift, sparse (unique row, coefficient) weights on the fitted and the unseen ones.
    weights: dict[Shift, tuple[Any, Any]]
    unseen: Draws  # (coefficient, draw), drawn from their terms' pools
    over_all_clusters: dict[Term, Mask]  # per row, for each term by cluster


class Predictor:
    """Evaluates the model at any rows. A level it has not seen is drawn from its term's pool."""

    def __init__(self, posterior: xr.Dataset, model_data: ModelData, seed: int) -> None:
        self.cells, self.seed = model_data.cells, seed
        self.units, self.terms = model_data.units, model_data.terms
        self.shape, self.draws = posterior.baseline.shape, posterior.baseline.size
        # Without follow-ups in the data, what governs them is left to its prior.
        self.scalars = {
            name: mean + sd * self._noise(name)
            for name, (mean, sd) in follow_up_priors(model_data.priors).items()
        }
        self.scalars |= {name: posterior[name].values.ravel() for name in model_data.scalars}
        self.spreads, self.coefficients = flatten_terms(posterior, model_data)
        self.indices = {name: index for index, name in enumerate(model_data.coefficient_names)}
        levels = model_data.levels
        self.block_sizes = {
            term: Counter(levels.block[levels.term == index])
            for index, term in enumerate(self.terms)
        }

    def _unseen(self, term: Term, block: str, level: str) -> Draws:
        """Draws of a coefficient that the fit does not have."""
        name = term.coefficient_name(block, level)
        if level == ALL_CLUSTERS:
            return self._mean_cluster(term, block, name)
        # Seen levels sum to zero, so the pool's own centre is uncertain by sd / √n as well.
        seen = self.block_sizes[term][block]
        sd = self.spreads[term.name] if term.pooled else term.scale
        return np.asarray(sd * np.sqrt(1 + (1 / seen if seen else 0)) * self._noise(name))

    def _mean_cluster(self, term: Term, wave: str, name: str) -> Floats:
        """The coefficient of the average person's cluster.

        Clusters count by their people, because large ones may respond unlike small ones.
        """
        cells = self.cells.first_offers
        cells = cells if wave == NEW_WAVE else cells[cells.wave == wave]
        people = cells[cells.cluster != ""].groupby(["wave", "cluster"]).trials.sum()
        shares = people.to_numpy() / max(cells.trials.sum(), 1)
        indices = [self.indices[term.coefficient_name(*key)] for key in people.index]
        centre = shares @ self.coefficients[indices]
        # Another sample of clusters would have had another centre.
        error = self.spreads[term.name] * np.linalg.norm(shares)
        return np.asarray(centre + error * self._noise(name))

    def _noise(self, name: str) -> Floats:
        # Seeding by name keeps draw k the same wave from one call to the next.
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])
        return np.asarray(np.random.default_rng([self.seed, key]).standard_normal(self.draws))

    def rates(self, rows: pd.DataFrame) -> Iterator[tuple[slice, Draws]]:
        """Rates as (row, draw), a slice of the rows at a time to spare the memory."""
        design, again = self._design(with_offers_let_pass(rows)), is_follow_up(rows)
        indices, passed = np.arange(len(rows)), len(rows) + np.cumsum(again) - 1
        at_once = max(_RATES_AT_ONCE // self.draws, 1)
        for start in range(0, len(rows), at_once):
            part = slice(start, start + at_once)
            yield part, self._rates(design, indices[part], again[part], passed[part][again[part]])

    def _design(self, rows: pd.DataFrame) -> _Design:
        unique, fitted = find_unique_rows(rows), len(self.indices)
        by_shift, unseen = defaultdict(list), list[tuple[Term, str, str]]()
        for term in self.terms:
            keys, row, column, weight = build_design(term, unique[term.row_kind].rows, self.units)
            indices = []
            for key in keys:
                indices.append(self.indices.get(term.coefficient_name(*key), fitted + len(unseen)))
                if indices[-1] >= fitted:
                    unseen.append((term, *key))
            for shift in term.shifts:
                by_shift[shift].append((weight, row, np.array(indices, int)[column]))
        weights = {}
        for shift, term_entries in by_shift.items():
            weight, row, column = map(np.concatenate, zip(*term_entries, strict=True))
            shape = (len(unique[shift[1]].rows), fitted + len(unseen))
            matrix = sparse.csr_array((weight, (row, column)), shape)
            weights[shift] = (matrix[:, :fitted], matrix[:, fitted:])
        over_all_clusters = {
            term: np.asarray(
                (rows.cluster == ALL_CLUSTERS) & rows.wave.isin([NEW_WAVE, *self.block_sizes[term]])
            )
            for term in self.terms
            if term.across == "cluster"
        }
        offers = Parts.from_rows(unique[CURVE_POINT].rows, self.units)
        drawn = np.fromiter(starmap(self._unseen, unseen), (float, self.draws), len(unseen))
        return _Design(unique, offers, weights, drawn, over_all_clusters)

    def _rates(self, design: _Design, rows: Any, again: Any, passed_rows: Any) -> Draws:
        """Rates for some `rows` of the design. The follow-ups (`again`) had `passed_rows` first."""
        logit, spread, second_contact = self._as_first_offers(design, rows)
        if not again.any() and not spread.any():
            return np.asarray(inverse_logit(np, logit))
        if again.any():
            passed, passed_spread, _ = self._as_first_offers(design, passed_rows)
            second_contact = second_contact[again] + self.scalars["second_contact"]
        completes = people = 0.0
        for node, weight in zip(*(_NORMAL_NODES if spread.any() else ([0], [1])), strict=True):
            at_node = logit + node * spread
            if again.any():
                before = passed + node * passed_spread
                at_node[again] = follow_up_log_odds(
                    np, before, at_node[again], self.scalars["noticing_logit"], second_contact
                )
                # For a follow-up, a cluster counts by how many it leaves silent.
                weight = np.full(at_node.shape, float(weight))
                weight[again] *= np.maximum(inverse_logit(np, -before), 1e-300)
            completes, people = completes + weight * inverse_logit(np, at_node), people + weight
        return np.asarray(completes / people)

    def _as_first_offers(self, design: _Design, rows: Any) -> tuple[Draws, Draws, Draws]:
        """The rows' log-odds, their spread over the clusters, and the shift of a second contact.

        That spread is 0 unless a row stands for ALL_CLUSTERS.
        """
        needed, inverse = {}, {}
        for kind, unique in design.unique.items():
            needed[kind], inverse[kind] = np.unique(unique.inverse[rows], return_inverse=True)
        # The data may have called for no term that shifts these two.
        shifts = {("second_contact", CONTEXT): np.zeros((len(needed[CONTEXT]), 1))}
        shifts["log_midpoint", CURVE_POINT] = np.zeros((len(needed[CURVE_POINT]), 1))
        for (name, kind), (on_fitted, on_unseen) in design.weights.items():
            shifts[name, kind] = on_fitted[needed[kind]] @ self.coefficients
            if on_unseen.nnz:
                shifts[name, kind] += on_unseen[needed[kind]] @ design.unseen
        points = needed[CURVE_POINT]
        offers = Parts(*(part[points, None] if len(part) else part for part in design.offers))
        logit = log_odds(np, self.scalars, shifts, offers, inverse)
        variance = np.zeros((len(rows), 1))
        for term, averaged in design.over_all_clusters.items():
            target = TARGETS[term.target]
            one_sd_up = self.scalars | {target: self.scalars[target] + self.spreads[term.name]}
            change = log_odds(np, one_sd_up, shifts, offers, inverse) - logit
            variance = variance + averaged[rows, None] * change**2
        return logit, np.sqrt(variance), shifts["second_contact", CONTEXT][inverse[CONTEXT]]

    def curves(
        self,
        groups: list[Group],
        amounts: list[float],
        fixed: dict[str, Any],
        new_wave: bool,
        earlier: float = FIRST_OFFER,
    ) -> xr.DataArray:
        """Each group's rates, averaged over the columns of the cells that are not `fixed`."""
        fixed = fixed | ({"wave": NEW_WAVE} if new_wave else {})
        menu = pd.DataFrame({"amount": amounts, "earlier": earlier, "step": range(len(amounts))})
        rows = self._profiles(groups, fixed).merge(menu, how="cross")
        rows.loc[rows.amount == 0, "timing"] = ""
        # A column that was left in would count as context, and keep the rows from sharing work.
        slot = (rows.pop("group_index") * len(amounts) + rows.pop("step")).to_numpy()
        share = rows.pop("share").to_numpy()
        total = np.zeros((len(groups) * len(amounts), self.draws))
        for part, rates in self.rates(rows):
            slots, within = np.unique(slot[part], return_inverse=True)
            total[slots] += sparse.csr_array((share[part], (within, range(len(rates))))) @ rates
        return xr.DataArray(
            total.T.reshape(*self.shape, len(groups), len(amounts)),
            dims=("chain", "draw", "group", "amount"),
            coords=[*map(np.arange, self.shape), list(map(label, groups)), amounts],
            name="rate",
        )

    def _profiles(self, groups: list[Group], fixed: dict[str, Any]) -> pd.DataFrame:
        """The mix of waves, covariates and timings to average each group over, with shares."""
        table, firsts = self.cells.table, self.cells.first_offers.assign(**fixed)
        columns = ["wave", *map(covariate, self.cells.covariates)]
        asked = pd.DataFrame({"group_index": range(len(groups)), "group": list(map(label, groups))})
        for number, name in enumerate(self.cells.factors):
            asked[factor(name)] = [group[number] for group in groups]
        by_group = firsts.groupby(["group", *columns]).trials.sum().reset_index()
        everyone = firsts.groupby(columns).trials.sum().reset_index()
        new = asked[~asked.group.isin(by_group.group)]
        # A group that is not in the data takes everyone's mix.
        mixes = [asked.merge(by_group), new.merge(everyone, how="cross")]
        mix = pd.concat(mixes, ignore_index=True)
        mix["share"] = mix.groupby("group_index").trials.transform(_profile_shares)
        paid = table[table.amount > 0] if table.amount.any() else table
        timings = paid.assign(**fixed).groupby("timing").trials.sum()
        mix = mix[mix.share > 0].merge(
            (timings / timings.sum()).reset_index(name="part"), how="cross"
        )
        mix["share"] *= mix.pop("part")
        return mix.assign(batch="", cluster=ALL_CLUSTERS, prepaid=fixed["prepaid"])


def _profile_shares(people: pd.Series) -> Floats:
    """Each profile's share. If they are many, an even sample of the people stands for all."""
    counts = people.to_numpy()
    if len(counts) > _MOST_PROFILES:
        steps = (np.arange(_MOST_PROFILES) + 0.5) / _MOST_PROFILES * counts.sum()
        counts = np.bincount(np.searchsorted(counts.cumsum(), steps), minlength=len(counts))
    return np.asarray(counts / counts.sum())
