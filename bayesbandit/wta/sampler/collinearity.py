"""Learn from some draws what the data say of each free value, and what it trades off against.

These are the settings of the last three steps of `Coordinates`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Mask, Places
from bayesbandit.wta.model.design import ModelData, Points
from bayesbandit.wta.sampler.reparameterisation import first_guess

_WELL_MEASURED = 0.5  # the data's share of a value's precision, from which on it gives way


class TradeOffs(NamedTuple):
    """Free values go by name here, as in `Bearings`."""

    likelihoods: pd.DataFrame  # each one's `information` and `pull`
    pairs: pd.DataFrame  # one that is `giving_way`, its `rival`, and that rival's `weight`
    curve_axes: Floats
    lift_lines: pd.DataFrame  # for each departure: the slope along each axis, then the intercept


def none_known(model_data: ModelData) -> TradeOffs:
    return TradeOffs(
        pd.DataFrame(columns=["information", "pull"], dtype=float),
        pd.DataFrame(columns=["giving_way", "rival", "weight"]),
        first_guess(model_data).curve_axes,
        pd.DataFrame(columns=range(model_data.curve_size + 1), dtype=float),
    )


def trade_offs_from(
    points: Points, raw_gradients: Floats, mixed: Places, model_data: ModelData
) -> TradeOffs:
    """From (draw, place) of the points, and of the log density's slope in each raw value."""
    names = pd.Index(model_data.point_names[model_data.raw_places])
    departures = model_data.knots.departures
    raw, sd = points[:, model_data.raw_places], model_data.prior_sds(points)
    value, slope = raw * sd, (raw_gradients + raw) / sd  # without the prior's part, which is −raw

    from_data = 1 - 1 / (1 + (sd**2).mean(axis=0) * slope.var(axis=0))
    own, rival = _pairs(model_data, from_data > _WELL_MEASURED)
    weight = _regression(slope[:, rival], slope[:, own])
    # The data see each sum as a whole, and a rival only in what is not made up for.
    value[:, departures] += model_data.knots.lift(np, model_data.scalars_at(points), value)[1]
    np.add.at(value.T, own, (weight * value[:, rival]).T)
    slope[:, rival] -= from_data[own] * weight * slope[:, own]

    # The data say less of a value when other terms may make up for it than when they are held.
    # `others_free` moves the spreads faster and `others_held` diverges less, so take their mean.
    others_free = -_regression(slope, value)
    products = (slope - slope.mean(axis=0)) * (slope * sd - raw) * sd
    others_held = products.sum(axis=0) / (sd**2).sum(axis=0)  # Stein's identity
    information = (others_free.clip(0) + others_held.clip(0)) / 2
    pull = slope.mean(axis=0) + information * value.mean(axis=0)
    likelihoods = pd.DataFrame({"information": information, "pull": pull}, names)

    # A mixed value is too closely tied to others to have a likelihood, unless as part of a sum.
    is_tied = np.isin(np.arange(len(names)) + model_data.raw_places.start, mixed)
    is_tied[np.concatenate([departures, own, rival])] = False
    axes, lines = _curve(points, information[departures], model_data)
    return TradeOffs(
        likelihoods[~is_tied],
        pd.DataFrame({"giving_way": names[own], "rival": names[rival], "weight": weight}),
        axes.ravel(),
        pd.DataFrame(lines, names[departures]),
    )


def _pairs(model_data: ModelData, well_measured: Mask) -> tuple[Places, Places]:
    """Free values of the baseline, and others for the same level: a wave's and its effect's, say.

    The terms by amount are left out, because their rival is the whole curve.
    """
    terms = pd.DataFrame(
        [(term.target, term.across, term.within, term.is_by_amount) for term in model_data.terms],
        columns=["target", "across", "within", "is_by_amount"],
    )
    free = model_data.levels[model_data.levels.free].join(terms, on="term")
    free = free.assign(place=range(len(free)), well_measured=well_measured)[~free.is_by_amount]
    of_baseline = free.target == "baseline"
    pairs = free[of_baseline & free.well_measured].merge(
        free[~of_baseline], on=["across", "within", "block", "level"], suffixes=("", "_of_rival")
    )
    return pairs.place.to_numpy(), pairs.place_of_rival.to_numpy()


def _regression(outcomes: Floats, predictors: Floats) -> Floats:
    """The slope of each column of one on the same column of the other."""
    centred = predictors - predictors.mean(axis=0)
    return np.asarray((outcomes * centred).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-300))


def _curve(points: Points, information: Floats, model_data: ModelData) -> tuple[Floats, Floats]:
    """The curve's axes and its `lift_lines`, given the `information` on each departure.

    Along these axes, the priors and the data both leave the curve's scalars independent.
    """
    knots, data, curve = model_data.knots, model_data.arrays, model_data.curve_places
    sd = model_data.prior_sds(points)
    smooth_lifts = knots.lift(np, model_data.scalars_at(points), free=np.zeros_like(sd))[1]
    standard = (points[:, curve] - data.prior_mean[curve]) / data.prior_sd[curve]
    predictors = np.column_stack([standard, np.ones(len(points))])
    *slopes, intercepts = np.linalg.lstsq(predictors, smooth_lifts)[0]
    typical_sd = np.median(sd, axis=0)[knots.departures]
    precision = information / (1 + typical_sd**2 * information)
    axes = np.linalg.eigh((slopes * precision) @ np.transpose(slopes)).eigenvectors.T
    return axes * data.prior_sd[curve], np.vstack([axes @ slopes, intercepts]).T
