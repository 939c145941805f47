"""Learn from some draws which coordinates will suit the next ones."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit.wta.model.design import ModelData, Points
from bayesbandit.wta.sampler.collinearity import TradeOffs, none_known, trade_offs_from
from bayesbandit.wta.sampler.compiled import compiled_model, evaluate
from bayesbandit.wta.sampler.knots import Knots
from bayesbandit.wta.sampler.reparameterisation import Coordinates, first_guess

_ROOM_TO_MIX = 64  # in all, though scalars and spreads are always mixed. It costs its square.
_MOST_DRAWS = 200  # of each chain, to learn from
_UNMIXED = pd.DataFrame(dtype=float)
_RIDGE = 0.02  # keeps a covariance from few draws away from zero in any direction


class Bearings(NamedTuple):
    """Where the chains stand, and what they have shown of the `Coordinates`.

    All goes by `ModelData.point_names`, so that they may `suit` a part of the same data too.
    """

    knots: Knots
    last_points: pd.DataFrame  # a row for each chain
    spread_unit: pd.Series
    trade_offs: TradeOffs
    covariance: pd.DataFrame  # of the positions that are worth mixing

    def suit(self, model_data: ModelData) -> bool:
        """Knots are named by their number, so a model with other knots would misread them."""
        return np.array_equal(self.knots.log_amount, model_data.knots.log_amount)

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

        mixed = np.flatnonzero(names.isin(self.covariance.index)).astype(np.uint32)
        root = np.linalg.cholesky(self.covariance.loc[names[mixed], names[mixed]].to_numpy())
        departures = raws[model_data.knots.departures]
        likelihoods, pairs, curve_axes, lift_lines = self.trade_offs
        pairs = pairs[pairs.giving_way.isin(raws) & pairs.rival.isin(raws)]
        lines = lift_lines.reindex(departures, fill_value=0.0).to_numpy()
        return Coordinates(
            mixed=mixed,
            mixing=root.T.ravel(),
            spread_unit=filled(self.spread_unit, spreads, guess.spread_unit),
            information=filled(likelihoods.information, raws, guess.information),
            pull=filled(likelihoods.pull, raws, guess.pull),
            curve_axes=curve_axes,
            lift_slopes=lines[:, :-1].ravel(),
            lift_intercepts=lines[:, -1],
            giving_way=raws.get_indexer([*departures, *pairs.giving_way]).astype(np.uint32),
            rivals=raws.get_indexer(pairs.rival).astype(np.uint32),
            rival_weight=np.array([*departures.isin(likelihoods.index), *pairs.weight], float),
        )


def scattered(model_data: ModelData, chains: int, rng: np.random.Generator) -> Bearings:
    """Starts around the priors' centre, with nothing learned."""
    data, names = model_data.arrays, model_data.point_names
    log_spreads, raws = np.log(first_guess(model_data).spread_unit), np.zeros(len(data.free_term))
    centre = np.concatenate([data.prior_mean, log_spreads, raws])
    starts = centre + rng.uniform(-0.5, 0.5, (chains, len(names)))
    last_points = pd.DataFrame(starts, columns=names)
    return Bearings(
        model_data.knots, last_points, pd.Series(dtype=float), none_known(model_data), _UNMIXED
    )


def bearings_from(draws: Points, model_data: ModelData) -> Bearings:
    """From (chain, draw, place)."""
    names, spreads = pd.Index(model_data.point_names), model_data.spread_places
    every = math.ceil(draws.shape[1] / _MOST_DRAWS)
    points, mixed = draws[:, ::every], _worth_mixing(model_data)
    pooled = np.concatenate(points)  # all chains together
    unmixed = Bearings(
        knots=model_data.knots,
        last_points=pd.DataFrame(draws[:, -1], columns=names),
        spread_unit=pd.Series(_spread_units(pooled, model_data), names[spreads]),
        trade_offs=trade_offs_from(pooled, _raw_gradients(pooled, model_data), mixed, model_data),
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


def _raw_gradients(points: Points, model_data: ModelData) -> Points:
    # Without information, a position is the raw value itself. The baseline still gives way to the
    # curve, as it will when these slopes are put to use.
    coordinates = first_guess(model_data)._replace(information=0 * model_data.information)
    return _with_gradients(points, model_data, coordinates)[1][:, model_data.raw_places]


def _spread_units(points: Points, model_data: ModelData) -> Floats:
    """Each spread's median, as a rule.

    A spread by amount rests on the few amounts that the curve does not account for, so it has a
    long tail. Its unit is kept large, so that it moves by factors there too.
    """
    median = np.exp(np.median(points[:, model_data.spread_places], axis=0))
    by_amount = [term.is_by_amount for term in model_data.terms if term.pooled]
    return np.maximum(median, first_guess(model_data).spread_unit * by_amount)


def _worth_mixing(model_data: ModelData) -> Ints:
    """The places of the scalars and spreads, and of as many whole terms as there is room for.

    Those by amount come first, being tied to the curve. Then the smallest do.
    """
    term, first_raw = model_data.arrays.free_term, model_data.raw_places.start
    sizes = np.bincount(term, minlength=len(model_data.terms))
    order = np.lexsort((sizes, np.array([not own.is_by_amount for own in model_data.terms])))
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
