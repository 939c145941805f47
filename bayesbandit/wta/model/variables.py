"""Give each term of the posterior a variable of its own, with real dimensions.

The sampler works on one flat `coefficient` and one flat `spread`. Users get `baseline_by_age` with
the dimension `age`, and its standard deviation `sd_baseline_by_age`.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesbandit._util.arrays import Ints
from bayesbandit.tables.parse.values import natural_order
from bayesbandit.wta.model.design import Draws, ModelData, Points
from bayesbandit.wta.model.terms import KNOTS, Term, Units

_OWN_DIMENSIONS = {
    "chain",
    "draw",
    "cell",
    "wave",
    "group",
    "batch",
    "timing",
    "cluster",
    *KNOTS.values(),
}


class _Variable(NamedTuple):
    name: str
    term: Term
    places: Ints  # of its coefficients in the flat one, in the variable's own shape
    coords: dict[str, Any]


def flat_posterior(points: Points, model_data: ModelData) -> xr.Dataset:
    """The model's variables, from its points as (chain, draw, place)."""
    data, spreads = model_data.arrays, model_data.spread_places
    spread = np.exp(points[..., spreads])
    coefficient = np.zeros((*points.shape[:2], len(data.balance)))
    places = np.arange(len(data.free_block))
    in_block = sparse.csr_array(
        (np.ones(len(places)), (places, data.free_block)), (len(places), len(data.balance))
    )
    for chain, values in enumerate(coefficient):
        free = points[chain, :, model_data.raw_places] * model_data.prior_sds(points[chain])
        values += data.balance * (free @ in_block)[:, data.closing]
        values[:, data.free_coefficient] += free
    sample_dims = ("chain", "draw")
    return xr.Dataset(
        {
            **{
                name: (sample_dims, points[..., at].copy())
                for at, name in enumerate(model_data.scalars)
            },
            "spread": ((*sample_dims, "term"), spread),
            "coefficient": ((*sample_dims, "level"), coefficient),
        },
        coords={
            "chain": np.arange(points.shape[0]),
            "draw": np.arange(points.shape[1]),
            "term": model_data.spread_names,
            "level": model_data.coefficient_names,
        },
    )


def named(flat: xr.Dataset, model_data: ModelData) -> xr.Dataset:
    """The posterior as users see it. A term with one level only is always 0, and is left out."""
    posterior = flat[list(model_data.scalars)].copy()
    for name, term, places, coords in _variables(model_data):
        if places.size:
            draws = flat.coefficient.values[..., places]
            posterior[name] = xr.DataArray(draws, dims=["chain", "draw", *coords], coords=coords)
        if term.pooled:
            posterior[f"sd_{name}"] = flat.spread.sel(term=term.name, drop=True)
    return posterior


def flattened(posterior: xr.Dataset, model_data: ModelData) -> tuple[dict[str, Draws], Draws]:
    """The draws of each spread by its name, and of the coefficients as (coefficient, draw)."""
    size = posterior.baseline.size
    spreads, coefficients = {}, np.zeros((len(model_data.coefficient_names), size))
    for name, term, places, _ in _variables(model_data):
        if places.size:
            coefficients[places.ravel()] = posterior[name].values.reshape(size, -1).T
        if term.pooled:
            spreads[term.name] = posterior[f"sd_{name}"].values.ravel()
    return spreads, coefficients


def _variables(model_data: ModelData) -> Iterator[_Variable]:
    units = model_data.units
    taken = {*model_data.scalars, *_OWN_DIMENSIONS}
    keys = dict.fromkeys(
        key for term in model_data.terms for key in (term.within, term.across) if key
    )
    # Users' columns could be called anything, so each gets a name that NetCDF takes, once.
    dimension = {
        key: _unused(key.partition(": ")[2], taken) if ": " in key else KNOTS.get(key, key)
        for key in keys
    }
    by_term, dimensions = dict(list(model_data.levels.groupby("term"))), dict[str, Any]()
    for place, term in enumerate(model_data.terms):
        own = [key for key in (term.within, term.across) if key]
        name = _unused(f"{term.target} by {' and '.join(dimension[key] for key in own)}", taken)
        levels = by_term.get(place, model_data.levels.iloc[:0])
        if not levels.free.any():
            yield _Variable(name, term, np.zeros(0, np.int64), {})
        elif term.across in units.standard:
            yield _Variable(name, term, levels.index.to_numpy()[0], {})  # a slope
        else:
            columns = zip(own, ["block", "level"][-len(own) :], strict=True)
            labels = {
                dimension[key]: _labels(key, levels[column], units) for key, column in columns
            }
            yield _Variable(
                name, term, *_laid_out(pd.DataFrame(labels, levels.index), name, dimensions)
            )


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
        key: sorted(set(own), key=natural_order if own.dtype != float else None)
        for key, own in labels.items()
    }
    clash = any(dimensions.get(key, own) != own for key, own in coords.items())
    if clash or np.prod([len(own) for own in coords.values()]) > len(labels):
        joined = labels.astype(str).agg(", ".join, axis=1)
        return labels.index.to_numpy(), {f"{name}_level": joined.tolist()}
    dimensions.update(coords)
    wanted = pd.MultiIndex.from_product(coords.values())
    places = labels.index.to_numpy()[pd.MultiIndex.from_frame(labels).get_indexer(wanted)]
    return places.reshape([len(own) for own in coords.values()]), coords
