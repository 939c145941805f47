"""Learn from some draws which coordinates will suit the next ones."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.arrays import Floats, Ints
from bayesbandit.wta.compiled import compiled_model, evaluate
from bayesbandit.wta.coordinates import Coordinates, first_guess
from bayesbandit.wta.model_data import ModelData, Points
from bayesbandit.wta.terms import KNOTS

_ROOM_TO_MIX = 64  # in all, though scalars and spreads are always mixed. It costs its square.
_MOST_DRAWS = 200  # of each chain, to learn from
_UNMIXED = pd.DataFrame(dtype=float)
_RIDGE = 0.02  # keeps a covariance from few draws away from zero in any direction


class Bearings(NamedTuple):
    """Where the chains stand, and what they have shown of the `Coordinates`.

    All goes by `ModelData.point_names`, so it also serves a model of a part of the same data.
    """

    last_points: pd.DataFrame  # a row for each chain
    spread_unit: pd.Series
    information: pd.Series
    pull: pd.Series
    covariance: pd.DataFrame  # of the positions that are worth mixing

    def starts(self, model_data: ModelData) -> Points:
        last = self.last_points.reindex(columns=model_data.point_names, fill_value=0.0)
        return np.asarray(last, dtype=float)

    def coordinates(self, model_data: ModelData) -> Coordinates:
        """What has not been learned is left at the `first_guess`."""
        names, guess = pd.Index(model_data.point_names), first_guess(model_data)
        spreads, raws = names[model_data.spread_places], names[model_data.raw_places]

        def filled(learned: pd.Series, wanted: pd.Index, otherwise: Points) -> Points:
            own = learned.reindex(wanted).to_numpy()
            return np.where(np.isnan(own), otherwise, own)

        mixed = np.flatnonzero(names.isin(self.covariance.index)).astype(np.int32)
        root = np.linalg.cholesky(self.covariance.loc[names[mixed], names[mixed]].to_numpy())
        return Coordinates(
            mixed=mixed,
            mixing=root.T.ravel(),
            spread_unit=filled(self.spread_unit, spreads, guess.spread_unit),
            information=filled(self.information, raws, guess.information),
            pull=filled(self.pull, raws, guess.pull),
        )


def scattered(model_data: ModelData, chains: int, rng: np.random.Generator) -> Bearings:
    """Starts around the priors' centre, with nothing learned."""
    data, names = model_data.arrays, model_data.point_names
    log_spreads, raws = np.log(first_guess(model_data).spread_unit), np.zeros(len(data.free_term))
    centre = np.concatenate([data.prior_mean, log_spreads, raws])
    starts = centre + rng.uniform(-0.5, 0.5, (chains, len(names)))
    nothing = pd.Series(dtype=float)
    return Bearings(pd.DataFrame(starts, columns=names), nothing, nothing, nothing, _UNMIXED)


def bearings_from(draws: Points, model_data: ModelData) -> Bearings:
    """From (chain, draw, place)."""
    names, spreads = pd.Index(model_data.point_names), model_data.spread_places
    every = math.ceil(draws.shape[1] / _MOST_DRAWS)
    points, mixed = draws[:, ::every], _worth_mixing(model_data)
    unit = np.exp(np.median(points[..., spreads], axis=(0, 1)))
    # The mixed raw values are too closely tied to others to have a likelihood of their own.
    likelihoods = _likelihoods(points, model_data).drop(names[mixed], errors="ignore")
    unmixed = Bearings(
        last_points=pd.DataFrame(draws[:, -1], columns=names),
        spread_unit=pd.Series(unit, names[spreads]),
        information=likelihoods.information,
        pull=likelihoods.pull,
        covariance=_UNMIXED,
    )

    positions, gradients = _with_gradients(points, model_data, unmixed.coordinates(model_data))
    covariance = _best_covariance(positions[..., mixed], gradients[..., mixed])
    return unmixed._replace(covariance=pd.DataFrame(covariance, names[mixed], names[mixed]))


def _with_gradients(
    points: Points, model_data: ModelData, coordinates: Coordinates
) -> tuple[Points, Points]:
    positions = coordinates.to_positions(points, model_data)
    return positions, evaluate(compiled_model(model_data, coordinates), positions)[1]


def _likelihoods(points: Points, model_data: ModelData) -> pd.DataFrame:
    """Each free value's `information` and `pull`, from how the likelihood's slope varies."""
    places = model_data.raw_places
    # Without information, a position is the raw value itself.
    coordinates = first_guess(model_data)._replace(information=0 * model_data.information)
    gradients = _with_gradients(points, model_data, coordinates)[1]
    raw, gradient, sd = (
        np.concatenate(each)  # all chains together
        for each in (points[..., places], gradients[..., places], model_data.prior_sds(points))
    )
    value, slope = raw * sd, (gradient + raw) / sd  # without the prior's part, which is −raw
    value_off, slope_off = value - value.mean(axis=0), slope - slope.mean(axis=0)
    # The data say less of a value when other terms may make up for it than when they are held.
    # `others_free` moves the spreads faster and `others_held` diverges less, so take their mean.
    others_free = -(slope_off * value_off).sum(axis=0) / ((value_off**2).sum(axis=0) + 1e-300)
    others_held = (slope_off * gradient * sd).sum(axis=0) / (sd**2).sum(axis=0)  # Stein's identity
    information = (others_free.clip(0) + others_held.clip(0)) / 2
    pull = slope.mean(axis=0) + information * value.mean(axis=0)
    return pd.DataFrame({"information": information, "pull": pull}, model_data.point_names[places])


def _worth_mixing(model_data: ModelData) -> Ints:
    """The places of the scalars and spreads, and of as many whole terms as there is room for.

    Those by amount come first, being tied to the curve. Then the smallest do.
    """
    term, first_raw = model_data.arrays.free_term, model_data.raw_places.start
    sizes = np.bincount(term, minlength=len(model_data.terms))
    order = np.lexsort((sizes, np.array([own.across not in KNOTS for own in model_data.terms])))
    chosen = order[first_raw + np.cumsum(sizes[order]) <= _ROOM_TO_MIX]
    return np.concatenate([np.arange(first_raw), first_raw + np.flatnonzero(np.isin(term, chosen))])


def _best_covariance(positions: Points, gradients: Points) -> Floats:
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


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values**exponent) @ vectors.T)
