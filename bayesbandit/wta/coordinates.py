"""The coordinates in which the sampler moves. They change its speed, and never the posterior.

The sampler learns a scale for each coordinate by itself. That serves the thousands of
coefficients of a large panel, which are nearly independent. The few parameters that all cells
share are not, so they are mixed into combinations that are.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.wta.model_data import ModelData

type Points = NDArray[np.float64]  # the last axis runs over `ModelData.point_names`

MOST_MIXED = 80  # mixing costs the square of this at every step
_RIDGE = 0.02  # keeps a covariance from few draws away from zero in any direction


class Coordinates(NamedTuple):
    """How a position of the sampler gives a point of the model.

    First the values at the places `mixed` are multiplied by `mixing`. Then each spread is
    `spread_unit` × log(1 + exp(its value)). Small spreads move by factors, as on the log scale,
    and large ones by steps, which spares the sampler the steep wall of that scale.
    """

    spread_unit: NDArray[np.float64]
    mixed: NDArray[np.int32]
    mixing: NDArray[np.float64]  # a square matrix, flattened

    def to_points(self, positions: Points, spreads: slice) -> Points:
        points = positions.copy()
        points[..., self.mixed] = positions[..., self.mixed] @ self._matrix()
        points[..., spreads] = np.log(self.spread_unit * np.logaddexp(0, points[..., spreads]))
        return points

    def to_positions(self, points: Points, spreads: slice) -> Points:
        positions, relative = points.copy(), np.exp(points[..., spreads]) / self.spread_unit
        positions[..., spreads] = relative + np.log(-np.expm1(-relative))
        positions[..., self.mixed] = positions[..., self.mixed] @ np.linalg.inv(self._matrix())
        return positions

    def _matrix(self) -> NDArray[np.float64]:
        return self.mixing.reshape(len(self.mixed), len(self.mixed))


def unmixed(spread_unit: NDArray[np.float64]) -> Coordinates:
    return Coordinates(spread_unit, np.zeros(0, np.int32), np.zeros(0))


class Bearings(NamedTuple):
    """What earlier draws showed. It goes by names, so it also serves a part of the same data."""

    last_points: pd.DataFrame  # a row for each chain, to go on from
    spread_unit: pd.Series
    covariance: pd.DataFrame  # of the positions that are worth mixing

    def starts(self, model_data: ModelData) -> Points:
        last = self.last_points.reindex(columns=model_data.point_names, fill_value=0.0)
        return np.asarray(last, dtype=float)

    def coordinates(self, model_data: ModelData) -> Coordinates:
        unit = self.spread_unit.reindex(model_data.spread_names).to_numpy()
        unit = np.where(np.isnan(unit), model_data.arrays.spread_scale / 2, unit)
        names = pd.Index(model_data.point_names)
        mixed = np.flatnonzero(names.isin(self.covariance.index))
        covariance = self.covariance.loc[names[mixed], names[mixed]].to_numpy()
        return Coordinates(unit, mixed.astype(np.int32), np.linalg.cholesky(covariance).T.ravel())


def worth_mixing(model_data: ModelData) -> NDArray[np.int64]:
    """The places of the scalars and spreads, and of as many whole terms as fit, smallest first."""
    term, first_raw = model_data.arrays.free_term, model_data.spread_places.stop
    sizes = np.bincount(term)
    order = np.argsort(sizes, kind="stable")
    chosen = order[first_raw + np.cumsum(sizes[order]) <= MOST_MIXED]
    return np.concatenate([np.arange(first_raw), first_raw + np.flatnonzero(np.isin(term, chosen))])


def best_covariance(positions: Points, gradients: Points) -> NDArray[np.float64]:
    """The covariance to mix by, from (chain, draw, place) of each.

    For a normal posterior, the gradients' covariance is the inverse of the draws'. The geometric
    mean of those two estimates is far steadier than either, as in nutpie's own adaptation.
    """
    positions, gradients = (
        (each - each.mean(axis=1, keepdims=True)).reshape(-1, each.shape[-1])
        for each in (positions, gradients)
    )
    scale = np.sqrt((positions.std(axis=0) + 1e-9) / (gradients.std(axis=0) + 1e-9))
    ridge = _RIDGE * np.eye(len(scale))
    of_draws, of_gradients = (
        np.cov(each.T) + ridge for each in (positions / scale, gradients * scale)
    )
    root, inverse_root = _power(of_gradients, 0.5), _power(of_gradients, -0.5)
    mean = inverse_root @ _power(root @ of_draws @ root, 0.5) @ inverse_root
    return np.asarray(mean * np.outer(scale, scale))


def _power(matrix: NDArray[np.float64], exponent: float) -> NDArray[np.float64]:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values**exponent) @ vectors.T)
