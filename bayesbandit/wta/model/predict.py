"""Response rates from posterior draws, for rows the data did or did not contain."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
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
from bayesbandit.wta.model.design import Draws, ModelData, Parts, follow_up_priors, parts_of
from bayesbandit.wta.model.equations import (
    CURVE_POINT,
    SETTING,
    TARGETS,
    Shift,
    follow_up_log_odds,
    log_odds,
    rate_of,
)
from bayesbandit.wta.model.patterns import Patterns, kind_for, patterns_of, shifts_by
from bayesbandit.wta.model.terms import Term, coefficient_name, entries
from bayesbandit.wta.model.variables import flattened
from bayesbandit.wta.posterior.questions import fixed_columns

NEW_WAVE = "\0new"  # no label in a file can be this
ALL_CLUSTERS = "\0all"  # in place of a cluster: the population that the clusters were drawn from
_NORMAL_NODES = np.polynomial.hermite_e.hermegauss(11)  # for averaging over them
_MOST_PROFILES = 64
_RATES_AT_ONCE = 400_000  # few enough to stay in the processor's cache


class _Design(NamedTuple):
    """Which coefficients some rows need."""

    patterns: dict[str, Patterns]
    offers: Parts  # per curve point
    # For each shift, sparse (pattern, coefficient) weights on the fitted and on the unseen ones.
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
        self.spreads, self.coefficients = flattened(posterior, model_data)
        self.places = {name: place for place, name in enumerate(model_data.coefficient_names)}
        levels = model_data.levels
        self.block_sizes = {
            term: Counter(levels.block[levels.term == place])
            for place, term in enumerate(self.terms)
        }

    def _unseen(self, term: Term, block: str, level: str) -> Draws:
        name = coefficient_name(term, block, level)
        if level == ALL_CLUSTERS:
            return self._of_the_average_person(term, block, name)
        # Seen levels sum to zero, so the pool's own centre is uncertain by sd / √n as well.
        seen = self.block_sizes[term][block]
        sd = self.spreads[term.name] if term.pooled else term.scale
        return np.asarray(sd * np.sqrt(1 + (1 / seen if seen else 0)) * self._noise(name))

    def _of_the_average_person(self, term: Term, wave: str, name: str) -> Floats:
        """Clusters count by their people, because large ones may respond unlike small ones."""
        cells = self.cells.first_offers
        cells = cells if wave == NEW_WAVE else cells[cells.wave == wave]
        people = cells[cells.cluster != ""].groupby(["wave", "cluster"]).trials.sum()
        shares = people.to_numpy() / max(cells.trials.sum(), 1)
        places = [self.places[coefficient_name(term, *key)] for key in people.index]
        centre = shares @ self.coefficients[places]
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
        own, passed = np.arange(len(rows)), len(rows) + np.cumsum(again) - 1
        at_once = max(_RATES_AT_ONCE // self.draws, 1)
        for start in range(0, len(rows), at_once):
            part = slice(start, start + at_once)
            yield part, self._rates(design, own[part], again[part], passed[part][again[part]])

    def _design(self, rows: pd.DataFrame) -> _Design:
        patterns, fitted = patterns_of(rows), len(self.places)
        found, unseen = defaultdict(list), list[tuple[Term, str, str]]()
        for term in self.terms:
            touched = entries(term, patterns[kind_for(term)].examples, self.units)
            by_level, places = touched.groupby(["block", "level"]), []
            for block, level in by_level.size().index:
                name = coefficient_name(term, block, level)
                places.append(self.places.get(name, fitted + len(unseen)))
                if places[-1] >= fitted:
                    unseen.append((term, block, level))
            columns = np.array(places, int)[by_level.ngroup()]
            for shift in shifts_by(term):
                found[shift].append((touched.weight.to_numpy(), touched.row.to_numpy(), columns))
        weights = {}
        for shift, each in found.items():
            weight, row, column = map(np.concatenate, zip(*each, strict=True))
            shape = (len(patterns[shift[1]].examples), fitted + len(unseen))
            matrix = sparse.csr_array((weight, (row, column)), shape)
            weights[shift] = (matrix[:, :fitted], matrix[:, fitted:])
        over_all_clusters = {
            term: np.asarray(
                (rows.cluster == ALL_CLUSTERS) & rows.wave.isin([NEW_WAVE, *self.block_sizes[term]])
            )
            for term in self.terms
            if term.across == "cluster"
        }
        offers = parts_of(patterns[CURVE_POINT].examples, self.units)
        drawn = np.fromiter(starmap(self._unseen, unseen), (float, self.draws), len(unseen))
        return _Design(patterns, offers, weights, drawn, over_all_clusters)

    def _rates(self, design: _Design, rows: Any, again: Any, passed_rows: Any) -> Draws:
        """For the design's `rows`. Those that are follow-ups (`again`) have `passed_rows`."""
        logit, spread, second_contact = self._as_first_offers(design, rows)
        if not again.any() and not spread.any():
            return np.asarray(rate_of(np, logit))
        if again.any():
            passed, its_spread, _ = self._as_first_offers(design, passed_rows)
            second_contact = second_contact[again] + self.scalars["second_contact"]
        completes = people = 0.0
        for node, weight in zip(*(_NORMAL_NODES if spread.any() else ([0], [1])), strict=True):
            own = logit + node * spread
            if again.any():
                before = passed + node * its_spread
                own[again] = follow_up_log_odds(
                    np, before, own[again], self.scalars["noticing_logit"], second_contact
                )
                # For a follow-up, a cluster counts by how many it leaves silent.
                weight = np.full(own.shape, float(weight))
                weight[again] *= np.maximum(rate_of(np, -before), 1e-300)
            completes, people = completes + weight * rate_of(np, own), people + weight
        return np.asarray(completes / people)

    def _as_first_offers(self, design: _Design, rows: Any) -> tuple[Draws, Draws, Draws]:
        """The rows' log-odds, their spread over the clusters, and the shift of a second contact.

        That spread is 0 unless a row stands for ALL_CLUSTERS.
        """
        needed, pattern = {}, {}
        for kind, patterns in design.patterns.items():
            needed[kind], pattern[kind] = np.unique(patterns.of_row[rows], return_inverse=True)
        # The data may have called for no term that shifts these two.
        shifts = {("second_contact", SETTING): np.zeros((len(needed[SETTING]), 1))}
        shifts["log_midpoint", CURVE_POINT] = np.zeros((len(needed[CURVE_POINT]), 1))
        for (name, kind), (on_fitted, on_unseen) in design.weights.items():
            shifts[name, kind] = on_fitted[needed[kind]] @ self.coefficients
            if on_unseen.nnz:
                shifts[name, kind] += on_unseen[needed[kind]] @ design.unseen
        offers = Parts(
            *(own[needed[CURVE_POINT], None] if len(own) else own for own in design.offers)
        )
        logit = log_odds(np, self.scalars, shifts, offers, pattern)
        variance = np.zeros((len(rows), 1))
        for term, averaged in design.over_all_clusters.items():
            target = TARGETS[term.target]
            one_sd_up = self.scalars | {target: self.scalars[target] + self.spreads[term.name]}
            change = log_odds(np, one_sd_up, shifts, offers, pattern) - logit
            variance = variance + averaged[rows, None] * change**2
        return logit, np.sqrt(variance), shifts["second_contact", SETTING][pattern[SETTING]]

    def curves(
        self,
        groups: list[Group],
        amounts: list[float],
        at: Mapping[str, Any],
        new_wave: bool,
        earlier: float = FIRST_OFFER,
    ) -> xr.DataArray:
        """Each group's rates, averaged over whatever `at` leaves open."""
        fixed = fixed_columns(self.cells, at) | ({"wave": NEW_WAVE} if new_wave else {})
        menu = pd.DataFrame({"amount": amounts, "earlier": earlier, "step": range(len(amounts))})
        rows = self._profiles(groups, fixed).merge(menu, how="cross")
        rows.loc[rows.amount == 0, "timing"] = ""
        # A column that was left in would count as a setting, and keep the rows from sharing work.
        slot = (rows.pop("place") * len(amounts) + rows.pop("step")).to_numpy()
        share = rows.pop("share").to_numpy()
        total = np.zeros((len(groups) * len(amounts), self.draws))
        for part, rates in self.rates(rows):
            slots, within = np.unique(slot[part], return_inverse=True)
            total[slots] += sparse.csr_array((share[part], (within, range(len(rates))))) @ rates
        return xr.DataArray(
            total.T.reshape(*self.shape, len(groups), len(amounts)),
            dims=("chain", "draw", "group", "amount"),
            coords={
                "chain": np.arange(self.shape[0]),
                "draw": np.arange(self.shape[1]),
                "group": list(map(label, groups)),
                "amount": amounts,
            },
            name="rate",
        )

    def _profiles(self, groups: list[Group], fixed: dict[str, Any]) -> pd.DataFrame:
        """The mix of waves, covariates and timings to average each group over, by its `place`."""
        table, firsts = self.cells.table, self.cells.first_offers.assign(**fixed)
        columns = ["wave", *map(covariate, self.cells.covariates)]
        asked = pd.DataFrame({"place": range(len(groups)), "group": list(map(label, groups))})
        for number, name in enumerate(self.cells.factors):
            asked[factor(name)] = [group[number] for group in groups]
        own, everyone = (
            firsts.groupby(keys).trials.sum().reset_index()
            for keys in (["group", *columns], columns)
        )
        new = asked[~asked.group.isin(own.group)]
        mix = pd.concat([asked.merge(own), new.merge(everyone, how="cross")], ignore_index=True)
        mix["share"] = mix.groupby("place").trials.transform(_shares_of_a_few)
        paid = table[table.amount > 0] if table.amount.any() else table
        timings = paid.assign(**fixed).groupby("timing").trials.sum()
        mix = mix[mix.share > 0].merge(
            (timings / timings.sum()).reset_index(name="part"), how="cross"
        )
        mix["share"] *= mix.pop("part")
        return mix.assign(batch="", cluster=ALL_CLUSTERS, prepaid=fixed["prepaid"])


def _shares_of_a_few(people: pd.Series) -> Floats:
    """Each profile's share. If they are many, an even sample of the people stands for all."""
    counts = people.to_numpy()
    if len(counts) > _MOST_PROFILES:
        steps = (np.arange(_MOST_PROFILES) + 0.5) / _MOST_PROFILES * counts.sum()
        counts = np.bincount(np.searchsorted(counts.cumsum(), steps), minlength=len(counts))
    return np.asarray(counts / counts.sum())
