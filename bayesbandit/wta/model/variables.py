"""Give each term of the posterior a separate variable, with named dimensions.

The sampler works on one flat `coefficient` and one flat `spread`. Users get `baseline_by_age` with
the dimension `age`, and its standard deviation `sd_baseline_by_age`.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit._util.arrays import Ints
from bayesbandit.tables.parse.values import natural_order
from bayesbandit.wta.model.design import Draws, ModelData, Params, expand_zero_sum
from bayesbandit.wta.model.terms import KNOTS, Term, Units

SAMPLE_DIMS = ("chain", "draw")
_RESERVED = {*SAMPLE_DIMS, "cell", "wave", "group", "batch", "timing", "cluster", *KNOTS.values()}


class _Variable(NamedTuple):
    name: str
    term: Term
    indices: Ints  # into the flat `coefficient`, in this variable's shape
    coords: dict[str, Any]


def flat_posterior(params: Params, model_data: ModelData) -> xr.Dataset:
    """The PyMC model's variables, from parameters as (chain, draw, parameter)."""
    coefficient = np.empty((*params.shape[:2], len(model_data.levels)))
    for chain, draws in enumerate(params):  # one at a time, to spare the memory
        free = draws[:, model_data.raw_slice] * model_data.prior_sds(draws)
        coefficient[chain] = expand_zero_sum(free, model_data.levels)
    variables: dict[str, Any] = {
        name: (SAMPLE_DIMS, params[..., index].copy())
        for index, name in enumerate(model_data.scalars)
    }
    variables["spread"] = ((*SAMPLE_DIMS, "term"), np.exp(params[..., model_data.spread_slice]))
    variables["coefficient"] = ((*SAMPLE_DIMS, "level"), coefficient)
    coords = dict(zip(SAMPLE_DIMS, map(np.arange, params.shape), strict=False))
    names = {"term": model_data.spread_names, "level": model_data.coefficient_names}
    return xr.Dataset(variables, coords | names)


def name_terms(flat: xr.Dataset, model_data: ModelData) -> xr.Dataset:
    """The posterior as users see it. A term with one level only is always 0, and is left out."""
    posterior = flat[list(model_data.scalars)].copy()
    for name, term, indices, coords in _variables(model_data):
        if indices.size:
            draws = flat.coefficient.values[..., indices]
            posterior[name] = xr.DataArray(draws, dims=["chain", "draw", *coords], coords=coords)
        if term.pooled:
            posterior[f"sd_{name}"] = flat.spread.sel(term=term.name, drop=True)
    return posterior


def flatten_terms(posterior: xr.Dataset, model_data: ModelData) -> tuple[dict[str, Draws], Draws]:
    """The draws of each spread by its name, and of the coefficients as (coefficient, draw)."""
    size = posterior.baseline.size
    spreads, coefficients = {}, np.zeros((len(model_data.coefficient_names), size))
    for name, term, indices, _ in _variables(model_data):
        if indices.size:
            coefficients[indices.ravel()] = posterior[name].values.reshape(size, -1).T
        if term.pooled:
            spreads[term.name] = posterior[f"sd_{name}"].values.ravel()
    return spreads, coefficients


def _variables(model_data: ModelData) -> Iterator[_Variable]:
    units = model_data.units
    taken = {*model_data.scalars, *_RESERVED}
    keys = dict.fromkeys(key for term in model_data.terms for key in term.keys)
    # Users' columns could be called anything, so each gets a name that NetCDF takes, once.
    dimension = {
        key: _unused(key.partition(": ")[2], taken) if ": " in key else KNOTS.get(key, key)
        for key in keys
    }
    by_term, dimensions = dict(list(model_data.levels.groupby("term"))), dict[str, Any]()
    for index, term in enumerate(model_data.terms):
        name = _unused(
            f"{term.target} by {' and '.join(dimension[key] for key in term.keys)}", taken
        )
        levels = by_term.get(index, model_data.levels.iloc[:0])
        if not levels.free.any():
            yield _Variable(name, term, np.zeros(0, np.int64), {})
        elif term.across in units.standard:
            yield _Variable(name, term, levels.index.to_numpy()[0], {})  # a slope
        else:
            labels = pd.DataFrame(index=levels.index)
            if term.within:
                labels[dimension[term.within]] = _labels(term.within, levels.block, units)
            labels[dimension[term.across]] = _labels(term.across, levels.level, units)
            yield _Variable(name, term, *_laid_out(labels, name, dimensions))


def _unused(text: str, taken: set[str]) -> str:
    name = re.sub(r"\W+", "_", text).strip("_")[:60] or "column"
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _labels(key: str, levels: pd.Series, units: Units) -> Any:
    if key in KNOTS:
        return np.append(0, units.scales[KNOTS[key]].knots)[levels.astype(int)]
    return levels.to_numpy()


def _laid_out(
    labels: pd.DataFrame, name: str, dimensions: dict[str, Any]
) -> tuple[Ints, dict[str, Any]]:
    """A dimension for each column of labels or, where they make no full grid, one for both.

    The `dimensions` are those of earlier terms, and new ones are added. A term may share one only
    if it has the very same labels: batches, for one, may be known for some of the waves only.
    """
    coords = {
        key: sorted(set(values), key=natural_order if values.dtype != float else None)
        for key, values in labels.items()
    }
    clash = any(dimensions.get(key, values) != values for key, values in coords.items())
    if clash or np.prod([len(values) for values in coords.values()]) > len(labels):
        joined = labels.astype(str).agg(", ".join, axis=1)
        return labels.index.to_numpy(), {f"{name}_level": joined.tolist()}
    dimensions.update(coords)
    wanted = pd.MultiIndex.from_product(coords.values())
    indices = labels.index.to_numpy()[pd.MultiIndex.from_frame(labels).get_indexer(wanted)]
    return indices.reshape([len(values) for values in coords.values()]), coords
